"""Register-tiled matrix multiplication. A convolution is the same kernel with several taps, and no im2col."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ....tensor import INT8, INT32, Shape
from ..codegen.dots import Dot
from ..codegen.emitter import Emitter, Variable, unravel
from ..codegen.memory import Pointer
from ..codegen.values import Value, joined
from .epilogue import Epilogue, Rescale
from .kernel import Axis, Index, Kernel, advanced, counts


@dataclass(frozen=True)
class Tile:
    """The sums that stay in registers: `rows` pixels by `vectors` registers of `lanes` channels."""

    rows: int
    vectors: int
    lanes: int

    @property
    def channels(self) -> int:
        return self.vectors * self.lanes


@dataclass(frozen=True)
class Gemm(Kernel):
    """Operands: input, weights, bias, multipliers, the three arrays of excess weights, then the epilogue's.

    A cell is one tile. The cells go through a block of tiles for each panel of channels in turn, so that
    the block's inputs and the panel's weights are both reused from cache.
    """

    dot: Dot
    tile: Tile
    axes: tuple[Axis, ...]
    """The output's axes but for its channels. Tiles run along the last."""
    channels: int
    taps: tuple[Axis, ...]
    """The loops of one sum, with strides for the input alone. The last takes `dot.depth` elements a step."""
    block: int
    weight_stride: int | None
    """From step to step of a plain matrix; None for weights packed into panels."""
    has_excess: bool
    prefetch: int
    """How many bytes of the next panel to fetch in each step."""
    rescale: Rescale
    epilogue: Epilogue

    @property
    def _tiles(self) -> Shape:
        return (*counts(self.axes[:-1]), -(-self.axes[-1].count // self.tile.rows))

    @property
    def _steps(self) -> int:
        return math.prod(counts(self.taps))

    @property
    def grid(self) -> Shape:
        return -(-math.prod(self._tiles) // self.block), -(-self.channels // self.tile.channels), self.block

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        block, panel, turn = cell
        number, total = block * self.block + turn, math.prod(self._tiles)
        with code.when(total % self.block == 0 or code.index(number) < total):
            *outer, along = unravel(number, self._tiles)
            # The last tile of a line steps back to end with it, which costs less than a second copy of the code.
            pixel = (code.index(along) * self.tile.rows).at_most(self.axes[-1].count - self.tile.rows)
            x, weights, bias, multipliers, *others = advanced(operands, self.axes, [*outer, pixel])
            channel = panel * self.tile.channels
            weights += channel * (1 if self.weight_stride is not None else self._steps * self.dot.depth)
            place = [p + channel * stride for p, stride in zip(others[3:], self.epilogue.strides, strict=True)]
            for count in code.chunk(panel, self.channels, self.tile.channels):
                vectors = -(-count // self.tile.lanes)
                start = (bias + channel).load(vectors * self.tile.lanes, count).split(self.tile.lanes)
                sums = [[code.variable(vector) for vector in start] for _ in range(self.tile.rows)]
                self._accumulate(code, sums, x, weights, count, turn)
                if self.has_excess:
                    self._add_excess(code, sums, x, others[0] + panel * self.tile.vectors, *others[1:3])
                self._finish(code, sums, (multipliers + channel).load(vectors * self.tile.lanes, count), place, count)

    def _accumulate(
        self, code: Emitter, sums: list[list[Variable]], x: Pointer, weights: Pointer, count: int, turn: Index
    ) -> None:
        width = self.tile.lanes * self.dot.depth
        row_size = len(sums[0]) * width
        ahead = (weights + self._steps * row_size).view(INT8) + turn * (self._steps * self.prefetch)
        with code.loops(counts(self.taps)) as indices:
            step: Index = 0
            for tap, index in zip(self.taps, indices, strict=True):
                step = step * tap.count + index
            if self.weight_stride is None:
                vectors = [(weights + step * row_size + start).load(width) for start in range(0, row_size, width)]
            else:
                vectors = (weights + step * self.weight_stride).load(row_size, count).split(width)
            for start in range(0, self.prefetch, 64):
                (ahead + step * self.prefetch + start).prefetch(level=2)
            (inputs,) = advanced([x], self.taps, indices)
            for row, totals in enumerate(sums):
                spread = self._spread(inputs, row)
                for total, vector in zip(totals, vectors, strict=True):
                    total.value = self.dot.add(total.value, spread, vector)

    def _add_excess(
        self, code: Emitter, sums: list[list[Variable]], x: Pointer, bounds: Pointer, offsets: Pointer, weights: Pointer
    ) -> None:
        """Further steps for what did not fit the dot product: each vector of channels has its own short list."""
        width = self.tile.lanes * self.dot.depth
        for vector, totals in enumerate(zip(*sums, strict=True)):
            first, end = (bounds + vector).load(), (bounds + vector + 1).load()
            with code.when(first < end), code.loop(end, first) as entry:
                inputs, excess = x + (offsets + entry).load(), (weights + entry * width).load(width)
                for row, total in enumerate(totals):
                    total.value = self.dot.add(total.value, self._spread(inputs, row), excess)

    def _spread(self, inputs: Pointer, row: int) -> Value:
        """One step's inputs of one pixel, in every lane."""
        pixel = inputs + row * self.axes[-1].strides[0]
        if self.dot.depth == 1:
            return pixel.load().broadcast(self.tile.lanes)
        return pixel.view(INT32).load().broadcast(self.tile.lanes).view(self.dot.inputs)

    def _finish(
        self, code: Emitter, sums: list[list[Variable]], multipliers: Value, place: Sequence[Pointer], count: int
    ) -> None:
        pixels = Axis(self.tile.rows, self.axes[-1].strides[-len(place) :])
        together = max(1, 4 // len(sums[0]))  # Four registers of sums narrow to one of bytes.
        for first in range(0, self.tile.rows, together):
            rows = range(self.tile.rows)[first : first + together]
            totals = joined([total.value for row in rows for total in sums[row]])
            results = self.rescale.apply(code, totals, joined([multipliers] * len(rows)))
            self.epilogue.finish(code, results, [advanced(place, [pixels], [row]) for row in rows], count)
