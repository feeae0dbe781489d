"""Follows a model's arithmetic on shapes with open sizes as the values, in NumPy arrays of objects.

An element of a float tensor is a Ratio, or None if it is not known.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph import Node, Tensor
from ..layers import (
    BinaryOperation,
    BroadcastTo,
    Cast,
    Comparison,
    ComparisonOperation,
    Concat,
    ElementwiseBinary,
    ElementwiseUnary,
    Gather,
    LogicalBinary,
    LogicalOperation,
    Reduce,
    ReduceOperation,
    Reshape,
    Select,
    Sizes,
    Slice,
    Tile,
    Transpose,
    UnaryOperation,
)
from ..tensor import BOOL, FLOAT32, FLOAT64, Array, Shape
from .folding import computed, value_of
from .ratios import FLOAT_FUNCTIONS, ratio, ratio_of

MAX_ELEMENTS_FOLLOWED = 64


def _truncated_quotient(a: int, b: int) -> int:
    return 0 if b == 0 else a // b if (a >= 0) == (b > 0) else -(-a // b)


_FUNCTIONS: dict[object, Callable[..., int]] = {
    BinaryOperation.ADD: operator.add,
    BinaryOperation.SUB: operator.sub,
    BinaryOperation.MUL: operator.mul,
    BinaryOperation.DIV: _truncated_quotient,
    BinaryOperation.FLOOR_DIV: lambda a, b: a // b if b else 0,
    BinaryOperation.FLOOR_MOD: lambda a, b: a % b if b else 0,
    BinaryOperation.TRUNCATE_MOD: lambda a, b: a - _truncated_quotient(a, b) * b if b else 0,
    BinaryOperation.MAXIMUM: lambda a, b: a if a >= b else b,
    BinaryOperation.MINIMUM: lambda a, b: a if a <= b else b,
    ComparisonOperation.EQUAL: lambda a, b: int(a == b),
    ComparisonOperation.NOT_EQUAL: lambda a, b: int(a != b),
    ComparisonOperation.GREATER: lambda a, b: int(a > b),
    ComparisonOperation.GREATER_OR_EQUAL: lambda a, b: int(a >= b),
    ComparisonOperation.LESS: lambda a, b: int(a < b),
    ComparisonOperation.LESS_OR_EQUAL: lambda a, b: int(a <= b),
    LogicalOperation.AND: lambda a, b: int(bool(a and b)),
    LogicalOperation.OR: lambda a, b: int(bool(a or b)),
    UnaryOperation.NEG: operator.neg,
    UnaryOperation.ABS: abs,
    UnaryOperation.LOGICAL_NOT: lambda a: int(not a),
    ReduceOperation.SUM: operator.add,
    ReduceOperation.PROD: operator.mul,
    ReduceOperation.MAX: lambda a, b: a if a >= b else b,
    ReduceOperation.MIN: lambda a, b: a if a <= b else b,
}
_MOVERS = (BroadcastTo, Concat, Gather, Reshape, Slice, Tile, Transpose)
_ARITHMETIC = (Comparison, ElementwiseBinary, ElementwiseUnary, LogicalBinary, Reduce)


def objects(values: Sequence[object], shape: Shape) -> Array:
    """NumPy's own constructor would ask each open size for its value."""
    return np.fromiter(values, object, len(values)).reshape(shape)


def ratios_in(tensor: Tensor) -> Array:
    """Of a float tensor that has not been followed."""
    size = tensor.info.size
    values = map(ratio_of, value_of(tensor).ravel().tolist()) if tensor.is_static else [None] * size
    return objects(list(values), tensor.shape)


def can_follow(tensor: Tensor) -> bool:
    """Whether its producer is simple arithmetic on a few numbers."""
    node = tensor.producer
    if node is None or not all(map(_is_few_numbers, (*node.inputs, tensor))):
        return False
    layer = node.layer
    if isinstance(layer, Gather):
        return node.inputs[1].is_static
    if isinstance(layer, Reduce) and not node.inputs[0].follows_from_shapes:
        return False  # Its one result is less to measure than all its inputs.
    if isinstance(layer, _ARITHMETIC):
        return layer.operation in (FLOAT_FUNCTIONS if node.inputs[0].info.is_float else _FUNCTIONS)
    return isinstance(layer, Sizes) or (isinstance(layer, (Cast, Select, *_MOVERS)) and not layer.is_open)


def followed(node: Node, operands: Sequence[Array]) -> Array | None:
    """The node's output. None if it is not known or would wrap around in its type, and so is left to the run."""
    values = _values(node, operands)
    info = node.output.info
    if not info.is_float and any(value is None for value in values):
        return None
    if info.is_plain_integer:
        limits = np.iinfo(info.dtype)
        if not all(int(limits.min) <= value <= int(limits.max) for value in values):
            return None
    return objects(values, info.shape)


def _is_few_numbers(tensor: Tensor) -> bool:
    info = tensor.info
    is_number = info.is_plain_integer or info.dtype in (BOOL, FLOAT32, FLOAT64)
    return is_number and not info.is_open and info.size <= MAX_ELEMENTS_FOLLOWED


def _values(node: Node, operands: Sequence[Array]) -> list[Any]:
    layer = node.layer
    if isinstance(layer, Sizes):
        return list(layer.values)
    if isinstance(layer, _MOVERS):
        return _moved(node, operands)
    if isinstance(layer, Reduce):
        (x,), count = operands, layer.count(node.inputs[0].info)
        lines = np.moveaxis(x, layer.axes, range(-len(layer.axes), 0)).reshape(node.output.info.size, count)
        return [functools.reduce(_FUNCTIONS[layer.operation], line) if count else _of_nothing(node) for line in lines]
    columns = zip(*(np.broadcast_to(x, node.output.shape).flat for x in operands), strict=True)
    if isinstance(layer, Select):
        return [x if condition else y for condition, x, y in columns]
    if not isinstance(layer, _ARITHMETIC):
        return [_cast(node, value) for (value,) in columns]
    function = (FLOAT_FUNCTIONS if node.inputs[0].info.is_float else _FUNCTIONS)[layer.operation]
    return [None if any(value is None for value in each) else function(*each) for each in columns]


def _cast(node: Node, value: Any) -> Any:
    source = node.inputs[0].info
    target = node.output.info
    if value is None:
        return None
    if target.is_float:
        return ratio(value.top, value.bottom) if source.is_float else ratio(value)
    if target.dtype == BOOL:
        return int(bool(value.top if source.is_float else value))
    if not source.is_float:
        return value
    return value.top if value.bottom == 1 else _truncated_quotient(value.top, value.bottom)


def _of_nothing(node: Node) -> int:
    return int(computed(node, [np.zeros(node.inputs[0].shape, node.inputs[0].info.dtype)])[0].flat[0])


def _moved(node: Node, operands: Sequence[Array]) -> list[int]:
    """CpuRef moves the elements' numbers, which says where each went."""
    moving = operands[:1] if isinstance(node.layer, Gather) else operands
    elements: list[int] = []
    numbered = []
    for x in moving:
        numbered.append(np.arange(len(elements), len(elements) + math.prod(x.shape)).reshape(x.shape))
        elements += x.flat
    numbered += [indices.astype(np.int64) for indices in operands[len(moving) :]]
    (places,) = computed(Node(node.layer, map(Tensor.constant, numbered), origin=node.origin), numbered)
    return [elements[place] for place in places.flat]
