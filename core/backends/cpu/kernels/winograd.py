"""The transforms around Winograd's 3x3 convolution, which trades most multiplications for additions.

An output tile of size x size pixels takes (size + 2)**2 products for each pair of channels, not 9 * size**2.
The matrices interpolate at 0, 1, -1 and infinity, and for the larger tile also at 2 and -2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ....tensor import Shape
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from ..codegen.values import Value, joined
from .epilogue import Epilogue, Rescale
from .kernel import Axis, Index, Kernel, advanced, counts

Matrix: TypeAlias = Sequence[Sequence[float]]

FOR_INPUTS: dict[int, Matrix] = {
    2: ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, -1, 0, 1)),
    4: (
        (4, 0, -5, 0, 1, 0),
        (0, -4, -4, 1, 1, 0),
        (0, 4, -4, -1, 1, 0),
        (0, -2, -1, 2, 1, 0),
        (0, 2, -1, -2, 1, 0),
        (0, 4, 0, -5, 0, 1),
    ),
}
FOR_WEIGHTS: dict[int, Matrix] = {
    2: ((1, 0, 0), (1 / 2, 1 / 2, 1 / 2), (1 / 2, -1 / 2, 1 / 2), (0, 0, 1)),
    4: (
        (1 / 4, 0, 0),
        (-1 / 6, -1 / 6, -1 / 6),
        (-1 / 6, 1 / 6, -1 / 6),
        (1 / 24, 1 / 12, 1 / 6),
        (1 / 24, -1 / 12, 1 / 6),
        (0, 0, 1),
    ),
}
FOR_OUTPUTS: dict[int, Matrix] = {
    2: ((1, 1, 1, 0), (0, 1, -1, 1)),
    4: ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1)),
}

INTEGER_BITS = 2
"""The smaller tile's weights are whole numbers if shifted this far, so integer layers stay exact."""


@dataclass(frozen=True)
class _Transform(Kernel):
    """A cell is a row of tiles. Vectors run across channels."""

    size: int
    axes: tuple[Axis, ...]
    """The batch, and the rows and columns of tiles."""
    pixels: tuple[Axis, ...]
    """The image's rows and columns."""
    pitch: int
    """From one of a tile's transformed points to the next."""
    channels: int
    lanes: int

    @property
    def grid(self) -> Shape:
        return counts(self.axes[:2])

    def _point(self, points: Pointer, row: int, column: int) -> Pointer:
        return points + (row * (self.size + 2) + column) * self.pitch


@dataclass(frozen=True)
class WinogradInput(_Transform):
    """Operands: the input, padded to whole tiles, and its transformed points."""

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        matrix, span = FOR_INPUTS[self.size], range(self.size + 2)
        with code.loop(self.axes[2].count) as tile:
            for channel, count in code.overlapping_chunks(self.channels, self.lanes):
                x, points = (pointer + channel for pointer in advanced(operands, self.axes, [*cell, tile]))
                columns = ([advanced([x], self.pixels, [row, column])[0] for row in span] for column in span)
                halfway = [_times(matrix, [pixel.load(self.lanes, count) for pixel in column]) for column in columns]
                for row, values in enumerate(zip(*halfway, strict=True)):
                    for column, value in enumerate(_times(matrix, values)):
                        self._point(points, row, column).store(value, count)


@dataclass(frozen=True)
class WinogradOutput(_Transform):
    """Operands: the summed points, bias, multipliers, then the epilogue's, which `pixels` has the strides of."""

    rescale: Rescale
    epilogue: Epilogue

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        matrix, span, (height, width) = FOR_OUTPUTS[self.size], range(self.size + 2), counts(self.pixels)
        for left, columns in code.chunks(width, self.size):
            points, bias, multipliers, *corner = advanced(operands, self.axes, [*cell, left // self.size])
            for channel, count in code.overlapping_chunks(self.channels, self.lanes):
                sums = ([self._point(points + channel, row, column) for row in span] for column in span)
                halfway = [_times(matrix, [point.load(self.lanes, count) for point in column]) for column in sums]
                start, factors = (
                    joined([(values + channel).load(self.lanes, count)] * columns) for values in (bias, multipliers)
                )
                first = advanced(corner, [Axis(self.channels, self.epilogue.strides)], [channel])
                for row, values in enumerate(zip(*halfway, strict=True)):
                    always = row <= (height - 1) % self.size
                    with code.when(always or code.index(cell[1] * self.size + row) < height):
                        totals = joined(_times(matrix[:columns], values))
                        totals = totals if totals.is_float else totals >> INTEGER_BITS
                        results = self.rescale.apply(code, totals + start, factors)
                        places = [advanced(first, self.pixels, [row, column]) for column in range(columns)]
                        self.epilogue.finish(code, results, places, count)


def _times(matrix: Matrix, vector: Sequence[Value]) -> list[Value]:
    """Every row of the matrices has a 1, so each sum starts from that term."""
    results = []
    for row in matrix:
        total = vector[first := row.index(1)]
        for index, factor in enumerate(row):
            if index != first and factor:
                x = vector[index]
                total = total + x if factor == 1 else total - x if factor == -1 else x.multiply_add(factor, total)
        results.append(total)
    return results
