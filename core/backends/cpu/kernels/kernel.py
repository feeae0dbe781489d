"""What every kernel is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from typing import Any, Generic, Self, TypeAlias, TypeVar

from ....locks import cached_property
from ....sizes import is_open, same
from ....tensor import DType, Shape
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from ..codegen.values import Value

Index: TypeAlias = Value | int
Cell: TypeAlias = list[Index]
Each = TypeVar("Each")


@dataclass(frozen=True)
class Operands(Generic[Each]):
    """Something for each operand of a kernel, by name: its view, its stride along an axis, or its pointer.

    The last field of a subclass is `finishing`, for the epilogue's operands: the output, and what its steps read.
    """

    @classmethod
    def of(cls, values: Iterable[Each]) -> Self:
        """From the order in which they are iterated."""
        ordered, named = list(values), len(fields(cls)) - 1
        return cls(*ordered[:named], *[ordered[named:]])

    def __iter__(self) -> Iterator[Each]:
        *named, finishing = (getattr(self, field.name) for field in fields(self))
        return iter((*named, *finishing))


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

    def cells(
        self, code: Emitter, begin: Value, end: Value, operands: Sequence[Pointer]
    ) -> AbstractContextManager[Cell]:
        """The loop over a range of its cells, which may take them in any order."""
        return code.walk(self.grid, begin, end)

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
    offsets: Shape
    """The operands' offsets that are open sizes, and so cannot be in the table; 0 for the others."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Kept, since a kernel is a deep structure and is looked up for each of its calls."""
        return hash((self.kernel, self.dtypes, self.offsets))


@dataclass(frozen=True)
class Axis:
    """A loop, and how many elements each operand moves in one of its steps."""

    count: int
    strides: Shape


def counts(axes: Sequence[Axis]) -> Shape:
    return tuple(axis.count for axis in axes)


def has_open_strides(axes: Sequence[Axis]) -> bool:
    return any(is_open(*axis.strides) for axis in axes)


def advanced(pointers: Iterable[Pointer], axes: Sequence[Axis], indices: Sequence[Index]) -> list[Pointer]:
    """The operands at these indices along these axes."""
    moved = list(pointers)
    for axis, index in zip(axes, indices, strict=True):
        moved = [p if same(stride, 0) else p + index * stride for p, stride in zip(moved, axis.strides, strict=True)]
    return moved
