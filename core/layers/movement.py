"""Layers that move stored values to places known in advance, and keep their encoding."""

import math
from dataclasses import dataclass
from enum import Enum

from ..errors import LayerError
from ..layer import Layer
from ..tensor import Shape, TensorInfo
from .checks import broadcast, check_axes, check_fits, check_same_encoding
from .window import Padding


@dataclass(frozen=True)
class Reshape(Layer):
    """The same elements in the same order."""

    shape: Shape

    def infer(self, x: TensorInfo) -> TensorInfo:
        if math.prod(self.shape) != x.size:
            raise LayerError(f"the shape {list(x.shape)} cannot become {list(self.shape)}")
        return x.with_shape(self.shape)


@dataclass(frozen=True)
class Transpose(Layer):
    """Output axis i is input axis permutation[i], as in NumPy."""

    permutation: Shape

    def infer(self, x: TensorInfo) -> TensorInfo:
        if sorted(self.permutation) != list(range(x.rank)):
            raise LayerError(f"{list(self.permutation)} does not permute the axes of {list(x.shape)}")
        return x.with_shape(tuple(x.shape[axis] for axis in self.permutation))


@dataclass(frozen=True)
class Slice(Layer):
    """Along each axis, `size` elements from `start`, `step` apart. A negative step runs backwards."""

    start: Shape
    size: Shape
    step: Shape

    def infer(self, x: TensorInfo) -> TensorInfo:
        if not len(self.start) == len(self.size) == len(self.step) == x.rank:
            raise LayerError(f"a slice of {list(x.shape)} needs {x.rank} starts, sizes and steps")
        for extent, start, size, step in zip(x.shape, self.start, self.size, self.step, strict=True):
            if step == 0 or not (_lies_within(extent, start, size, step) or size == 0):
                raise LayerError(f"{size} elements from {start} in steps of {step} do not lie in a size of {extent}")
        return x.with_shape(self.size)


def _lies_within(extent: int, start: int, size: int, step: int) -> bool:
    """Its ends are taken half open, so that an open size of 0 is no special case."""
    last = start + (size - 1) * step
    return (start >= 0 and last < extent) if step > 0 else (start < extent and last >= 0)


@dataclass(frozen=True)
class Concat(Layer):
    """Joins tensors along an axis."""

    axis: int

    def infer(self, first: TensorInfo, *others: TensorInfo) -> TensorInfo:
        check_axes([self.axis], first)
        check_same_encoding(first, *others)
        before, after = first.shape[: self.axis], first.shape[self.axis + 1 :]
        for x in others:
            if x.rank != first.rank or (x.shape[: self.axis], x.shape[self.axis + 1 :]) != (before, after):
                raise LayerError(f"{list(first.shape)} and {list(x.shape)} cannot be joined along axis {self.axis}")
        return first.with_shape((*before, sum(x.shape[self.axis] for x in (first, *others)), *after))


class PaddingMode(Enum):
    CONSTANT = "Constant"
    REFLECT = "Reflect"
    """A mirror that does not repeat the border."""
    SYMMETRIC = "Symmetric"
    """A mirror that repeats the border."""
    EDGE = "Edge"
    WRAP = "Wrap"


@dataclass(frozen=True)
class Pad(Layer):
    """Widens each axis. `value` is a stored value, so real zero is a quantized tensor's zero point."""

    widths: Padding
    value: float = 0
    mode: PaddingMode = PaddingMode.CONSTANT

    def infer(self, x: TensorInfo) -> TensorInfo:
        if len(self.widths) != x.rank or any(width < 0 for pair in self.widths for width in pair):
            raise LayerError(f"{self.widths} is not a padding for the shape {list(x.shape)}")
        is_bare = (not size and any(pair) for size, pair in zip(x.shape, self.widths, strict=True))
        if self.mode is not PaddingMode.CONSTANT and any(is_bare):
            raise LayerError(f"an empty axis has nothing to pad with in {self.mode.value} mode")
        check_fits(self.value, x.dtype)
        return x.with_shape(tuple(size + sum(pair) for size, pair in zip(x.shape, self.widths, strict=True)))


@dataclass(frozen=True)
class BroadcastTo(Layer):
    """Repeats a tensor along new leading axes and those of size 1."""

    shape: Shape

    def infer(self, x: TensorInfo) -> TensorInfo:
        if broadcast(x.shape, self.shape) != self.shape:
            raise LayerError(f"the shape {list(x.shape)} does not broadcast to {list(self.shape)}")
        return x.with_shape(self.shape)


@dataclass(frozen=True)
class Tile(Layer):
    """Repeats a whole tensor along each axis."""

    repeats: Shape

    def infer(self, x: TensorInfo) -> TensorInfo:
        if len(self.repeats) != x.rank or any(count < 0 for count in self.repeats):
            raise LayerError(f"the shape {list(x.shape)} cannot be repeated {list(self.repeats)} times")
        return x.with_shape(tuple(size * count for size, count in zip(x.shape, self.repeats, strict=True)))
