"""Where tensors live. Slicing, transposing and broadcasting a view moves no data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..tensor import Array, DType, Shape


@dataclass(eq=False)
class Buffer:
    """A constant, one of the caller's arrays, or, with neither, working memory."""

    nbytes: int
    value: Array | None = None
    is_external: bool = False
    is_cold: bool = False
    """Whether it is read so seldom that it needs no room in the cache."""


@dataclass(frozen=True)
class View:
    """Offsets and strides count elements. `dtype` may differ from the tensor's, to suit the kernel that reads it."""

    buffer: Buffer
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    def new(cls, shape: Shape, dtype: DType, value: Array | None = None, is_external: bool = False) -> View:
        return cls(Buffer(math.prod(shape) * dtype.itemsize, value, is_external), dtype, shape, dense_strides(shape))

    @classmethod
    def constant(cls, value: Array) -> View:
        return cls.new(value.shape, value.dtype, value)

    @classmethod
    def cold_constant(cls, value: Array) -> View:
        return replace(cls.constant(value), buffer=Buffer(value.nbytes, value, is_cold=True))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Of the elements that it reaches, each counted once."""
        sizes = (size for size, stride in zip(self.shape, self.strides, strict=True) if stride)
        return math.prod(sizes) * self.dtype.itemsize

    @property
    def is_dense(self) -> bool:
        return all(
            size == 1 or a == b for size, a, b in zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        )

    @property
    def has_rows(self) -> bool:
        """Whether the last axis is contiguous, and no axis runs backwards."""
        return not self.shape or ((self.shape[-1] == 1 or self.strides[-1] == 1) and min(self.strides) >= 0)

    def part(self, start: Sequence[int], size: Shape, step: Shape | None = None) -> View:
        offset = self.offset + sum(index * stride for index, stride in zip(start, self.strides, strict=True))
        strides = tuple(a * b for a, b in zip(self.strides, step, strict=True)) if step else self.strides
        return replace(self, shape=size, strides=strides, offset=offset)

    def along(self, axis: int, start: int, size: int) -> View:
        shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
        return replace(self, shape=shape, offset=self.offset + start * self.strides[axis])

    def transposed(self, permutation: Sequence[int]) -> View:
        shape, strides = (tuple(values[axis] for axis in permutation) for values in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def broadcast(self, shape: Shape) -> View:
        own = (0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=shape, strides=(*[0] * (len(shape) - len(self.shape)), *own))

    def reshaped(self, shape: Shape) -> View | None:
        """None if the elements would have to move, since a new axis would span two runs."""
        if self.is_dense or 0 in shape:
            return replace(self, shape=shape, strides=dense_strides(shape))
        runs = self._runs()
        strides: list[int] = []
        left = stride = 1
        for size in reversed(shape):
            if left == 1 and size != 1:
                left, stride = runs.pop()
            if left % size:
                return None
            strides.insert(0, stride)
            left //= size
            stride *= size
        return replace(self, shape=shape, strides=tuple(strides))

    def _runs(self) -> list[tuple[int, int]]:
        """The sizes and strides of its axes, with neighbours merged wherever one stride reaches all their elements."""
        runs: list[tuple[int, int]] = []
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size != 1:
                outer = runs.pop()[0] if runs and runs[-1][1] == size * stride else 1
                runs.append((outer * size, stride))
        return runs


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
