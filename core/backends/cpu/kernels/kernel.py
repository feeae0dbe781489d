"""What every kernel is."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from ....tensor import DType, Shape
from ..codegen.memory import Pointer
from ..codegen.values import Value

Index: TypeAlias = Value | int


@dataclass(frozen=True)
class Kernel(ABC):
    """Its work is a grid of cells that do not depend on each other, so any range of them can go to any thread."""

    @property
    @abstractmethod
    def grid(self) -> Shape: ...

    @property
    def name(self) -> str:
        """What a profile calls it."""
        return type(self).__name__

    @abstractmethod
    def emit(self, *args: Any, **kwargs: Any) -> None:
        """Takes an Emitter, a cell's coordinates and one Pointer for each operand, and emits that cell's work."""

    def rows_read(self, row: int) -> range:
        """For a kernel that goes row by row: which rows of its first operand one row takes."""
        return range(row, row + 1)

    def on_ring(self, size: int) -> Self | None:
        """A kernel that finds row r of its first operand at r % size. None if it reads only the row that it makes."""
        return None


@dataclass(frozen=True)
class Routine:
    """A kernel for operands of these types: one function of machine code."""

    kernel: Kernel
    dtypes: tuple[DType, ...]

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        """Kept, since a kernel is a deep structure and is looked up for each of its calls."""
        return hash((self.kernel, self.dtypes))


@dataclass(frozen=True)
class Axis:
    """A loop, and how many elements each operand moves in one of its steps."""

    count: int
    strides: Shape


def counts(axes: Sequence[Axis]) -> Shape:
    return tuple(axis.count for axis in axes)


def advanced(pointers: Sequence[Pointer], axes: Sequence[Axis], indices: Sequence[Index]) -> list[Pointer]:
    """The operands at these indices along these axes."""
    moved = list(pointers)
    for axis, index in zip(axes, indices, strict=True):
        moved = [p + index * stride if stride else p for p, stride in zip(moved, axis.strides, strict=True)]
    return moved
