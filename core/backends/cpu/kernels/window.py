"""A window that slides over an image: vectors run across channels, and neighbouring pixels share their loads."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from ....tensor import INT64, UINT32, Shape
from ..codegen.emitter import Emitter, Variable
from ..codegen.memory import Pointer
from ..codegen.values import Value, joined
from .epilogue import Epilogue, Rescale
from .kernel import Axis, Index, Kernel, advanced, counts


@dataclass(frozen=True)
class Slide:
    """The window along one axis of the input, whose elements lie `pitch` apart."""

    size: int
    pitch: int
    taps: int
    stride: int
    dilation: int
    before: int

    def span(self, pixels: int) -> int:
        """How many elements the windows of this many pixels cover."""
        return (pixels - 1) * self.stride + (self.taps - 1) * self.dilation + 1


@dataclass(frozen=True)
class Strip:
    """The sums of some neighbouring pixels, for `count` channels."""

    sums: list[Variable]
    count: int
    inside: range
    """Which of the columns that their windows cover are not padding."""


@dataclass(frozen=True)
class Sweep:
    """How the window goes over the image, whatever is done with what it covers."""

    axes: tuple[Axis, ...]
    """The output's batch, rows, columns and channels."""
    down: Slide
    across: Slide
    columns: int
    """How many output pixels are in registers at once."""
    lanes: int
    depth: int
    """How many rows of the window are taken at once."""
    padding: float

    @property
    def channels(self) -> int:
        return self.axes[3].count

    def uses(self, strip: Strip) -> Iterator[tuple[int, list[tuple[Variable, int]]]]:
        """For each column from left to right: the sums that it is part of, each with the tap that it is to them."""
        slide, pixels = self.across, range(len(strip.sums))
        uses = sorted((p * slide.stride + tap * slide.dilation, p, tap) for p in pixels for tap in range(slide.taps))
        for column, users in itertools.groupby(uses, lambda use: use[0]):
            yield column, [(strip.sums[pixel], tap) for _, pixel, tap in users]

    def load(self, row: Pointer, column: int, count: int) -> Value:
        return (row + (column - self.across.before) * self.across.pitch).load(self.lanes, count)

    def reach(self, column: int) -> tuple[int, range]:
        """How many pixels the strip at this column has, and its `inside`."""
        width, slide = min(self.columns, self.axes[2].count - column), self.across
        left = column * slide.stride - slide.before
        return width, range(max(0, -left), min(slide.span(width), slide.size - left))


@dataclass(frozen=True)
class Window(Kernel):
    """Operands: input, a row of padding, weights, bias, multipliers, then the epilogue's. A cell is an output row."""

    sweep: Sweep
    rescale: Rescale
    epilogue: Epilogue
    ring: int = field(default=0, kw_only=True)

    @abstractmethod
    def add_rows(self, code: Emitter, strip: Strip, rows: list[Pointer], weights: Pointer, top: Index) -> None:
        """Takes in the rows of the window from `top` on."""

    @abstractmethod
    def results(self, code: Emitter, totals: Value, bias: Value, multipliers: list[Pointer], count: int) -> Value:
        """From the totals of some pixels, end to end, and the multipliers of each."""

    def start(self, code: Emitter, bias: Value) -> Value:
        return bias

    def rows_read(self, row: int) -> range:
        top = row * self.sweep.down.stride - self.sweep.down.before
        return range(top, top + self.sweep.down.span(1))

    def on_ring(self, size: int) -> Self:
        return replace(self, ring=size)

    @property
    def grid(self) -> Shape:
        return counts(self.sweep.axes[:2])

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        sweep, line = self.sweep, advanced(operands, self.sweep.axes[:2], cell)
        # Strips that meet the border alike share their code, so none tests for it while running.
        for (width, inside), run in itertools.groupby(range(0, sweep.axes[2].count, sweep.columns), sweep.reach):
            starts = list(run)
            with code.loop(starts[-1] + 1, starts[0], sweep.columns) as column:
                for channel, count in code.overlapping_chunks(sweep.channels, sweep.lanes):
                    here = advanced(line, sweep.axes[2:], [column, channel])
                    x, padding, weights, biases, multipliers, *place = here
                    bias = biases.load(sweep.lanes, count)
                    strip = Strip([code.variable(self.start(code, bias)) for _ in range(width)], count, inside)
                    for top, taps in code.chunks(sweep.down.taps, sweep.depth):
                        rows = [self._row(code, x, padding, cell[1], top + tap) for tap in range(taps)]
                        self.add_rows(code, strip, rows, weights, top)
                    self._finish(code, strip, bias, multipliers, place)

    def _row(self, code: Emitter, x: Pointer, padding: Pointer, pixel: Index, tap: Index) -> Pointer:
        down = self.sweep.down
        row = code.index(pixel * down.stride - down.before + tap * down.dilation)
        place = (row.astype(UINT32) % self.ring).astype(INT64) if self.ring else row
        return (x + place * down.pitch).unless((row < 0) | (row >= down.size), padding)

    def _finish(self, code: Emitter, strip: Strip, bias: Value, multipliers: Pointer, place: list[Pointer]) -> None:
        pixels = Axis(len(strip.sums), self.sweep.axes[2].strides[-len(place) - 1 :])
        for first in range(0, pixels.count, 4):  # Four registers of sums narrow to one of bytes.
            group = range(pixels.count)[first : first + 4]
            places = [advanced([multipliers, *place], [pixels], [pixel]) for pixel in group]
            totals = joined([strip.sums[pixel].value for pixel in group])
            results = self.results(code, totals, bias, [each[0] for each in places], strip.count)
            self.epilogue.finish(code, results, [each[1:] for each in places], strip.count)
