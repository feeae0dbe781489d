"""The transforms around Winograd's 3x3 convolution, which trades most multiplications for additions.

An output tile of size x size pixels takes (size + 2)**2 products for each pair of channels, not 9 * size**2.
The smaller tile's matrices interpolate at 0, 1, -1 and infinity. The larger's take 5/8 and 3/2, with either sign, in
place of 1, which rounds less than half as much as whole numbers do.

Every pixel of a tile leaves its rounding in every output, even in those whose window it is not in. So a float output
that is too small to stand clear of that noise, or that shares its tile with a NaN or an infinity, is summed directly.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ....sizes import surely_at_least
from ....tensor import FLOAT32, INT32, Shape
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from ..codegen.values import Value, joined
from .epilogue import Epilogue, Rescale
from .kernel import Axis, Each, Index, Kernel, Operands, advanced, counts
from .reduce import across_lanes

Matrix: TypeAlias = Sequence[Sequence[float]]

_A, _B = 5 / 8, 3 / 2
_SPREAD = 2 * (_B**2 - _A**2)

FOR_INPUTS: dict[int, Matrix] = {
    2: ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, -1, 0, 1)),
    4: (
        (_A**2 * _B**2, 0, -(_A**2) - _B**2, 0, 1, 0),
        *((0, -point * _B**2, -(_B**2), point, 1, 0) for point in (_A, -_A)),
        *((0, -point * _A**2, -(_A**2), point, 1, 0) for point in (_B, -_B)),
        (0, _A**2 * _B**2, 0, -(_A**2) - _B**2, 0, 1),
    ),
}
FOR_WEIGHTS: dict[int, Matrix] = {
    2: ((1, 0, 0), (1 / 2, 1 / 2, 1 / 2), (1 / 2, -1 / 2, 1 / 2), (0, 0, 1)),
    4: (
        (1 / (_A * _B) ** 2, 0, 0),
        *([-(point**power) / (_A * _SPREAD) for power in range(3)] for point in (_A, -_A)),
        *([point**power / _SPREAD for power in range(3)] for point in (_B, -_B)),
        (0, 0, 1),
    ),
}
FOR_OUTPUTS: dict[int, Matrix] = {
    2: ((1, 1, 1, 0), (0, 1, -1, 1)),
    4: (
        (1, 1 / _A, 1 / _A, 1 / _B**2, 1 / _B**2, 0),
        (0, 1, -1, 1 / _B, -1 / _B, 0),
        (0, _A, _A, 1, 1, 0),
        (0, _A**2, -(_A**2), _B, -_B, 1),
    ),
}

# Both are shares of a tile's magnitude: the sum of its points' sizes. An ordinary output is about 2**-5 of that, and
# its noise about 2**-25, at worst 2**-20.
LOST = 2**-17
"""An output below this may be noise alone. In an ordinary network, one in some thousands is."""
FAINT = 2**-10
"""An output below this has lost digits. Some do by chance, but a whole pixel does only beside a far larger one."""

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
class WinogradOperands(Operands[Each]):
    points: Each
    x: Each
    """The padded input, which with the plain `weights` gives a direct sum."""
    weights: Each
    bias: Each
    multipliers: Each
    finishing: Sequence[Each]


@dataclass(frozen=True)
class WinogradOutput(_Transform):
    """`pixels` has the strides of the input and of the epilogue's operands."""

    depth: int
    """How many channels the input has."""
    rescale: Rescale
    epilogue: Epilogue

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        for left, columns in code.unrolled_chunks(self.pixels[1].count, self.size):
            tile = advanced(operands, self.axes, [*cell, left // self.size])
            strides = WinogradOperands(
                points=1, x=0, weights=9 * self.depth, bias=1, multipliers=1, finishing=self.epilogue.strides
            )
            for channel, count in code.overlapping_chunks(self.channels, self.lanes):
                at = WinogradOperands.of(advanced(tile, [Axis(self.channels, tuple(strides))], [channel]))
                self._emit_tile(code, cell[1] * self.size, columns, count, at)

    def _emit_tile(self, code: Emitter, top: Index, columns: int, count: int, at: WinogradOperands[Pointer]) -> None:
        matrix, height = FOR_OUTPUTS[self.size], self.pixels[0].count
        halfway, magnitude = self._down_the_columns(at.points, count)
        start, factors = (joined([values.load(self.lanes, count)] * columns) for values in (at.bias, at.multipliers))
        for row, values in enumerate(zip(*halfway, strict=True)):
            always = surely_at_least((height - 1) % self.size, row) or row == 0
            with code.when(always or code.index(top + row) < height):
                totals = joined(_times(matrix[:columns], values))
                line = [advanced([at.x, *at.finishing], self.pixels, [row, column]) for column in range(columns)]
                if magnitude:
                    doubtful = _doubtful(totals, joined([magnitude] * columns), count)
                    direct_sum = functools.partial(self._direct_sum, code, line[0][0], at.weights)
                    totals = _with_lanes_replaced(code, totals, doubtful, direct_sum)
                else:
                    totals >>= INTEGER_BITS
                results = self.rescale.apply(code, totals + start, factors)
                self.epilogue.finish(code, results, [places[1:] for places in line], count)

    def _down_the_columns(self, points: Pointer, count: int) -> tuple[list[list[Value]], Value | None]:
        """The first half of the transform, and for floats the tile's magnitude, which is NaN unless all is finite."""
        span = range(self.size + 2)
        halfway, sizes = [], []
        for column in span:
            values = [self._point(points, row, column).load(self.lanes, count) for row in span]
            halfway.append(_times(FOR_OUTPUTS[self.size], values))
            if points.dtype == FLOAT32:
                sizes.append(functools.reduce(operator.add, map(abs, values)))
        if not sizes:
            return halfway, None
        magnitude = functools.reduce(operator.add, sizes)
        return halfway, magnitude.multiply_add(0, magnitude)

    def _direct_sum(self, code: Emitter, x: Pointer, weights: Pointer, lane: Value) -> Value:
        """The output in this lane of a row of the tile. Vectors run along the rows of its window."""
        row_pitch, pixel_pitch = (axis.strides[0] for axis in self.pixels)
        run, width = 3 * self.depth, 2 * self.lanes
        x += lane // self.lanes * pixel_pitch
        weights += (lane & self.lanes - 1) * (3 * run)
        total = code.variable(code.constant(0, FLOAT32, width))
        with code.loop(3) as row:
            for start, count in code.chunks(run, width):
                inputs = (x + row * row_pitch + start).load(width, count)
                total.value = inputs.multiply_add((weights + row * run + start).load(width, count), total.value)
        return across_lanes(operator.add, total.value).lane(0)


def _doubtful(totals: Value, magnitude: Value, channels: int) -> Value:
    """A bit for each lane that cannot be trusted. NaN fails both comparisons, and a tile of zeros passes them."""
    lost, faint = ((~(abs(totals) >= magnitude * share)).bits() for share in (LOST, FAINT))
    most_of_a_pixel = channels - channels // 5
    return (faint.intrinsic("ctpop") >= most_of_a_pixel).select(faint, lost)


def _with_lanes_replaced(code: Emitter, vector: Value, bits: Value, scalar_for: Callable[[Value], Value]) -> Value:
    result, left = code.variable(vector), code.variable(bits)
    numbers = code.constant(0, INT32, vector.lanes).listing(range(vector.lanes))
    with code.when(bits.compare("!=", 0)), code.repeat() as again:
        lane = (~left.value & left.value - 1).intrinsic("ctpop")
        scalar = scalar_for(lane)
        result.value = numbers.compare("==", lane.astype(INT32)).select(scalar.broadcast(vector.lanes), result.value)
        left.value &= left.value - 1
        again.append(left.value.compare("!=", 0))
    return result.value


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
