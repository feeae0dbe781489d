"""Depthwise convolution and pooling: vectors run across channels, and neighbouring pixels share their loads."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

from ....layers import PoolingAlgorithm
from ....tensor import INT32, INT64, UINT32, DType, Encoding, Shape
from ..codegen.conversions import cast, decode, encode
from ..codegen.emitter import Emitter, Variable
from ..codegen.memory import Pointer
from ..codegen.values import Value, joined
from .epilogue import Epilogue, Rescale
from .kernel import Axis, Index, Kernel, advanced, counts
from .operations import maximum


@dataclass(frozen=True)
class Slide:
    """The window along one axis of the input, whose elements lie `pitch` apart."""

    size: int
    pitch: int
    taps: int
    stride: int
    dilation: int
    before: int


@dataclass(frozen=True)
class Window(Kernel):
    """Operands: input, a row of padding, weights, bias, multipliers, then the epilogue's. A cell is an output row."""

    algorithm: PoolingAlgorithm | None
    """None for a weighted sum."""
    axes: tuple[Axis, Axis, Axis]
    """The output's batch, rows and columns."""
    down: Slide
    across: Slide
    channels: int
    columns: int
    """How many output pixels are in registers at once."""
    lanes: int
    source: Encoding
    decodes: bool
    """Whether it works on real values rather than stored ones."""
    dtype: DType
    """The type of the sums."""
    padding: float
    adds_bias_last: bool
    """For an integer bias too large to start a float32 sum exactly."""
    rescale: Rescale
    epilogue: Epilogue
    ring: int = 0

    @property
    def name(self) -> str:
        return f"{self.algorithm.value if self.algorithm else 'Depthwise'} {self.down.taps}x{self.across.taps}"

    def rows_read(self, row: int) -> range:
        top = row * self.down.stride - self.down.before
        return range(top, top + (self.down.taps - 1) * self.down.dilation + 1)

    def on_ring(self, size: int) -> Self:
        return replace(self, ring=size)

    @property
    def grid(self) -> Shape:
        return counts(self.axes[:2])

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        line = advanced(operands, self.axes[:2], cell)
        top = cell[1] * self.down.stride - self.down.before
        # Tiles that meet the border alike share their code, so no tile tests for it while running.
        for (width, inside), run in itertools.groupby(range(0, self.axes[2].count, self.columns), self._reach):
            starts = list(run)
            with code.loop(starts[-1] + 1, starts[0], self.columns) as column:
                x, padding, weights, bias, multipliers, *place = advanced(line, self.axes[2:], [column])
                left = (column * self.across.stride - self.across.before) * self.across.pitch
                for channel, count in code.chunks(self.channels, self.lanes):
                    start = (bias + channel).load(self.lanes, count)
                    sums = [code.variable(self._first(code, start)) for _ in range(width)]
                    with code.loop(self.down.taps) as tap:
                        row = self._row(code, x, padding, top + tap * self.down.dilation) + left + channel
                        self._add_row(
                            code, sums, row, weights + tap * self.across.taps * self.channels + channel, inside, count
                        )
                    here = [p + channel * stride for p, stride in zip(place, self.epilogue.strides, strict=True)]
                    self._finish(code, sums, start, multipliers + channel * (self.algorithm is None), here, count)

    def _reach(self, column: int) -> tuple[int, range]:
        """How many pixels a tile has, and which of the columns that it spans are not padding."""
        width, slide = min(self.columns, self.axes[2].count - column), self.across
        left, span = (
            column * slide.stride - slide.before,
            (width - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1,
        )
        return width, range(max(0, -left), min(span, slide.size - left))

    def _row(self, code: Emitter, x: Pointer, padding: Pointer, index: Index) -> Pointer:
        row = code.index(index)
        place = (row.astype(UINT32) % self.ring).astype(INT64) if self.ring else row
        return (x + place * self.down.pitch).unless((row < 0) | (row >= self.down.size), padding)

    def _first(self, code: Emitter, bias: Value) -> Value:
        return code.constant(0, self.dtype, self.lanes) if self.adds_bias_last else bias

    def _add_row(
        self, code: Emitter, sums: list[Variable], row: Pointer, weights: Pointer, inside: range, count: int
    ) -> None:
        slide, weighted = self.across, self.algorithm is None
        factors = [(weights + tap * self.channels).load(self.lanes, count) for tap in range(slide.taps * weighted)]
        uses = sorted(
            (pixel * slide.stride + tap * slide.dilation, pixel, tap)
            for pixel in range(len(sums))
            for tap in range(slide.taps)
        )
        for column, users in itertools.groupby(uses, lambda use: use[0]):
            if column in inside:
                x = self._operand(code, (row + column * slide.pitch).load(self.lanes, count))
            elif self.padding == 0 or self.decodes or self.algorithm is PoolingAlgorithm.MAX:
                continue
            else:
                x = code.constant(self.padding, self.dtype, self.lanes)
            for _, pixel, tap in users:
                total = sums[pixel].value
                sums[pixel].value = x.multiply_add(factors[tap], total) if weighted else self._pool(total, x)

    def _operand(self, code: Emitter, stored: Value) -> Value:
        return cast(code.target, decode(code.target, stored, self.source) if self.decodes else stored, self.dtype)

    def _pool(self, total: Value, x: Value) -> Value:
        if self.algorithm is PoolingAlgorithm.MAX:
            return maximum(total, x)
        return x.multiply_add(x, total) if self.algorithm is PoolingAlgorithm.L2 else total + x

    def _finish(
        self, code: Emitter, sums: list[Variable], bias: Value, multipliers: Pointer, place: list[Pointer], count: int
    ) -> None:
        strides = self.axes[2].strides
        pixels = Axis(len(sums), strides[-len(place) :])
        for first in range(0, len(sums), 4):  # Four registers of sums narrow to one of bytes.
            group = range(len(sums))[first : first + 4]
            totals = joined([sums[pixel].value for pixel in group])
            if self.adds_bias_last:
                totals = totals.astype(INT32) + joined([bias] * len(group))
            factors = [(multipliers + p * strides[4]).load(self.lanes, count, self.algorithm is None) for p in group]
            results = self._results(code, totals, joined(factors))
            self.epilogue.finish(code, results, [advanced(place, [pixels], [pixel]) for pixel in group], count)

    def _results(self, code: Emitter, totals: Value, multipliers: Value) -> Value:
        output = self.rescale.output
        if self.algorithm is None or self.rescale.multiplies:
            return self.rescale.apply(code, totals, multipliers)
        if self.algorithm is not PoolingAlgorithm.MAX:
            means = totals / multipliers.astype(totals.dtype)  # Real values are divided by their count.
            return encode(
                code.target, means.intrinsic("sqrt") if self.algorithm is PoolingAlgorithm.L2 else means, output
            )
        if output == self.source and not self.decodes:
            return totals
        return encode(code.target, totals if self.decodes else decode(code.target, totals, self.source), output)
