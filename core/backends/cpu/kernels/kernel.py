"""What every kernel is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ....tensor import Shape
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
