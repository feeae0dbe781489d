"""Adds layers to a graph, for parsers, rewrites and composite layers alike."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import LayerError
from ..graph import Node, Origin, Tensor
from ..layer import Layer
from ..sizes import is_open, same, surely_at_least, whole
from ..tensor import INT64, DType, Encoding, Shape
from .checks import positive_axis
from .elementwise import (
    BinaryOperation,
    Cast,
    Comparison,
    ComparisonOperation,
    Dequantize,
    ElementwiseBinary,
    ElementwiseUnary,
    Quantize,
    Select,
    UnaryOperation,
)
from .movement import BroadcastTo, Concat, Reshape, Slice, Transpose
from .reduction import Reduce, ReduceOperation
from .sizes import Positions, Sizes

MAX_STORED_POSITIONS = 2**27
"""More are left to a layer, so that the limits refuse them before anything is allocated."""


@dataclass(frozen=True)
class Builder:
    """Marks all that it adds with one origin. Its shorthands take negative axes, and add no idle layer."""

    origin: Origin = field(default_factory=Origin)

    def add(self, layer: Layer, *inputs: Tensor, into: Encoding | None = None) -> Tensor:
        """The layer's output, stored as `into` if that is given and else like the first input."""
        return Node(layer, inputs, into, self.origin).output

    def add_many(self, layer: Layer, *inputs: Tensor) -> tuple[Tensor, ...]:
        return Node(layer, inputs, origin=self.origin).outputs

    def sizes(self, values: Iterable[int], dtype: DType = INT64) -> Tensor:
        """A vector of numbers, any of which may be an open size."""
        numbers = tuple(values)
        if is_open(*numbers):
            return self.convert(self.add(Sizes(numbers)), Encoding(dtype))
        return Tensor.constant(np.array(numbers, INT64).astype(dtype))

    def positions(self, count: int, dtype: DType = INT64) -> Tensor:
        """0, 1, 2, ... up to below a count, which may be an open size."""
        if is_open(count) or count > MAX_STORED_POSITIONS:
            return self.convert(self.add(Positions(count)), Encoding(dtype))
        return Tensor.constant(np.arange(count).astype(dtype))

    def unary(self, operation: UnaryOperation, x: Tensor) -> Tensor:
        return self.add(ElementwiseUnary(operation), x)

    def binary(self, operation: BinaryOperation, x: Tensor | float, y: Tensor | float) -> Tensor:
        """One operand may be a number, which takes the type of the other; that one is not quantized."""
        return self.add(ElementwiseBinary(operation), *self._tensors(x, y))

    def compare(self, operation: ComparisonOperation, x: Tensor, y: Tensor | float) -> Tensor:
        return self.add(Comparison(operation), *self._tensors(x, y))

    def select(self, condition: Tensor, x: Tensor, y: Tensor | float) -> Tensor:
        return self.add(Select(), condition, *self._tensors(x, y))

    def clamp(self, x: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
        """Unlike the activation, this takes plain integers, and bounds that are computed."""
        return self.binary(BinaryOperation.MINIMUM, self.binary(BinaryOperation.MAXIMUM, x, low), high)

    def reduce(self, operation: ReduceOperation, x: Tensor, axes: Iterable[int], keep_dims: bool = True) -> Tensor:
        axes = sorted({positive_axis(axis, x.info.rank) for axis in axes})
        return self.add(Reduce(operation, tuple(axes), keep_dims), x)

    def convert(self, x: Tensor, to: Encoding) -> Tensor:
        """The same values in another encoding."""
        if x.info.encoding == to:
            return x
        if to.quantization:
            return self.add(Quantize(to), x)
        return self.add(Dequantize(to.dtype) if x.info.quantization else Cast(to), x)

    def reshape(self, x: Tensor, shape: Iterable[int]) -> Tensor:
        """One size may be -1, for whatever is left."""
        sizes = [whole(size) for size in shape]
        left = [axis for axis, size in enumerate(sizes) if size == -1]
        if len(left) == 1:
            known = math.prod(size for axis, size in enumerate(sizes) if axis != left[0])
            if known > 0 and x.info.size % known == 0:
                sizes[left[0]] = x.info.size // known
        return x if same(tuple(sizes), x.shape) else self.add(Reshape(tuple(sizes)), x)

    def broadcast_to(self, x: Tensor, shape: Shape) -> Tensor:
        return x if same(x.shape, tuple(shape)) else self.add(BroadcastTo(shape), x)

    def transpose(self, x: Tensor, permutation: Iterable[int]) -> Tensor:
        order = tuple(positive_axis(axis, x.info.rank) for axis in permutation)
        return x if order == tuple(range(x.info.rank)) else self.add(Transpose(order), x)

    def slice(self, x: Tensor, ranges: dict[int, slice]) -> Tensor:
        """Python's slices, by axis."""
        by_axis = {positive_axis(axis, x.info.rank): cut for axis, cut in ranges.items()}
        if any(cut.step == 0 for cut in by_axis.values()):
            raise LayerError("a slice's step must not be 0")
        kept = [_kept(size, by_axis.get(axis, slice(None))) for axis, size in enumerate(x.shape)]
        if all(same(each, (0, size, 1)) for each, size in zip(kept, x.shape, strict=True)):
            return x
        if (numbers := _sizes_held(x)) and not is_open(*kept[0]):
            start, count, step = kept[0]  # The fixed sizes of a shape that is partly open are constants.
            return self.sizes((numbers[start + index * step] for index in range(count)), x.info.dtype)
        return self.add(Slice(*zip(*kept, strict=True)), x)

    def split(self, x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
        if any(size < 0 for size in sizes) or sum(sizes) != x.shape[positive_axis(axis, x.info.rank)]:
            raise LayerError(f"axis {axis} of {list(x.shape)} does not split into {list(sizes)}")
        ends = itertools.accumulate(sizes)
        return [self.slice(x, {axis: slice(end - size, end)}) for size, end in zip(sizes, ends, strict=True)]

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        if not parts:
            raise LayerError("there is nothing to join")
        axis = positive_axis(axis, parts[0].info.rank)
        return parts[0] if len(parts) == 1 else self.add(Concat(axis), *parts)

    def stack(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        places = [positive_axis(axis, x.info.rank + 1) for x in parts]
        wider = [self.reshape(x, (*x.shape[:at], 1, *x.shape[at:])) for x, at in zip(parts, places, strict=True)]
        return self.concat(wider, axis)

    def _tensors(self, *operands: Tensor | float) -> list[Tensor]:
        dtype = next(operand.info.dtype for operand in operands if isinstance(operand, Tensor))
        return [x if isinstance(x, Tensor) else self._number(x, dtype) for x in operands]

    def _number(self, number: float, dtype: DType) -> Tensor:
        if is_open(number):
            return self.reshape(self.sizes([whole(number)], dtype), ())
        with np.errstate(over="ignore"):  # A parameter beyond a float type's range is infinite in it.
            return Tensor.constant(np.array(number).astype(dtype))


def _sizes_held(x: Tensor) -> Shape:
    """What `Builder.sizes` made this tensor of, if it did."""
    node = x.producer
    if node and isinstance(node.layer, Cast) and x.info.is_plain_integer:
        node = node.inputs[0].producer
    return node.layer.values if node and isinstance(node.layer, Sizes) else ()


def _kept(size: int, cut: slice) -> tuple[int, int, int]:
    """The start, count and step of a Python slice, which `range` would give for fixed sizes alone."""
    step = int(cut.step or 1)
    first, last = (0, size) if step > 0 else (-1, size - 1)

    def clamped(index: int | None, default: int) -> int:
        if index is None:
            return default
        index = whole(index)
        if index < 0:
            return index + size if index + size >= first else first
        return last if surely_at_least(index, last) or index > last else index

    start, stop = clamped(cut.start, first if step > 0 else last), clamped(cut.stop, last if step > 0 else first)
    length = stop - start if step > 0 else start - stop
    count = -(-length // abs(step)) if length >= 0 else 0
    return 0 if same(count, 0) else start, count, 1 if same(count, 0) or same(count, 1) else step
