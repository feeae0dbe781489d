"""A copy whose source and destination are contiguous along different axes: tiles are turned in registers."""

from dataclasses import dataclass

import numpy as np

from ....tensor import DType, Shape
from ..codegen.conversions import held_as
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from ..codegen.values import Value, joined
from .kernel import Axis, Index, Kernel, advanced, counts


@dataclass(frozen=True)
class Transposition(Kernel):
    """Operands: source and destination. The source is contiguous along the last axis but one. A cell is a tile."""

    axes: tuple[Axis, ...]
    tile: tuple[int, int]
    dtype: DType

    @property
    def grid(self) -> Shape:
        tiles = (-(-axis.count // size) for axis, size in zip(self.axes[-2:], self.tile, strict=True))
        return (*counts(self.axes[:-2]), *tiles)

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        (height, width), (down, across) = self.tile, self.axes[-2:]
        # The last tile along each axis steps back to end with it.
        sides = zip(cell[-2:], self.tile, (down, across), strict=True)
        corner = [code.index(index * size).at_most(axis.count - size) for index, size, axis in sides]
        source, destination = advanced(operands, self.axes, [*cell[:-2], *corner])
        if across.strides[0] == height:
            columns = source.load(height * width)
        else:
            columns = joined([(source + column * across.strides[0]).load(height) for column in range(width)])
        rows = _turned(held_as(code.target, columns, self.dtype), width)
        rows = held_as(code.target, rows, destination.dtype)
        for number, part in enumerate([rows] if down.strides[1] == width else rows.split(width)):
            (destination + number * down.strides[1]).store(part)


def _turned(matrix: Value, rows: int) -> Value:
    """In rounds that each zip two halves, since the instructions for that are cheap, and LLVM would not find them."""
    while rows > 1:
        parts = rows if rows % 2 else 2
        matrix, rows = matrix.shuffle(np.arange(matrix.lanes).reshape(parts, -1).T.ravel().tolist()), rows // parts
    return matrix
