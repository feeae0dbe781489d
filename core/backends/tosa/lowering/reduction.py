"""Reductions and softmax."""

import numpy as np

from ....arithmetic import exponential_table
from ....graph import Node
from ....layers import ArgMinMax, Reduce, ReduceOperation, Softmax
from ....tensor import Shape, TensorInfo
from ..program import Value, apply, cast, constant, elementwise, reshape
from .activations import exp, reciprocal
from .binary import divide_reals
from .driver import lowers
from .encodings import centred, convert, decode, encode, is_fixed_point, requantize
from .shapes import gather, resized

# An 8-bit softmax works in steps of 2 ** -15, which leaves room to sum as many terms.
SOFTMAX_BITS = 15
EXTREMES = {ReduceOperation.MAX: ("REDUCE_MAX", "REDUCE_ANY"), ReduceOperation.MIN: ("REDUCE_MIN", "REDUCE_ALL")}
"""The operator for numbers, and the one for booleans."""


@lowers(Reduce)
def reduce(layer: Reduce, node: Node, x: Value) -> Value:
    source, output = node.inputs[0].info, node.output.info

    def reduced(operator: str, x: Value) -> Value:
        return reshape(_along(operator, x, layer.axes), output.shape)

    if layer.operation in EXTREMES:
        extremes = reduced(EXTREMES[layer.operation][x.type == "bool"], x)
        return convert(extremes, source.with_shape(output.shape), output)
    if layer.operation is ReduceOperation.PROD:
        return encode(reduced("REDUCE_PRODUCT", decode(x, source)), output)
    count = layer.count(source) if layer.operation is ReduceOperation.MEAN else 1
    if is_fixed_point(source, output) and layer.count(source) * 256**source.dtype.itemsize <= 2**31:
        return requantize(reduced("REDUCE_SUM", centred(x, source)), source.scale / count, output)
    sums = reduced("REDUCE_SUM", decode(x, source))
    return encode(_over(sums, count) if count > 1 else sums, output)


def _over(sums: Value, count: int) -> Value:
    if not sums.is_float:
        return elementwise("INTDIV", sums, count)
    if count.bit_count() == 1:
        return sums * (1 / count)
    return divide_reals(sums, constant(np.full((1,) * sums.rank, count), sums.type))


@lowers(ArgMinMax)
def arg_min_max(layer: ArgMinMax, node: Node, x: Value) -> Value:
    if x.type == "bool":
        x = cast(x, "int8")
    if not layer.largest:
        x = -x if x.is_float else ~x
    type = "int64" if x.type in ("int32", "int64") else "int32"
    return cast(apply("ARGMAX", x, shape=node.output.shape, type=type, axis=layer.axis), layer.dtype.name)


@lowers(Softmax)
def softmax(layer: Softmax, node: Node, x: Value) -> Value:
    source, output = node.inputs[0].info, node.output.info
    is_coarse = (
        is_fixed_point(source, output) and source.dtype.itemsize == 1 and output.scale >= 2 ** (3 - SOFTMAX_BITS)
    )
    if is_coarse and x.shape[layer.axis] <= 2**SOFTMAX_BITS:
        return _integer_softmax(layer, cast(x, "int32"), source, output)
    x = decode(x, source)
    powers = exp((x - _along("REDUCE_MAX", x, (layer.axis,))) * layer.beta)
    return encode(powers * reciprocal(_along("REDUCE_SUM", powers, (layer.axis,))), output)


def _integer_softmax(layer: Softmax, x: Value, source: TensorInfo, output: TensorInfo) -> Value:
    distances = _along("REDUCE_MAX", x, (layer.axis,)) - x
    powers = gather(constant(exponential_table(source, layer.beta), "int32"), 0, distances)
    # The powers have 30 bits. Their halves are summed apart, so that nothing overflows and small ones still count.
    halves = powers >> SOFTMAX_BITS, powers & (2**SOFTMAX_BITS - 1)
    high, low = (_along("REDUCE_SUM", half, (layer.axis,)) for half in halves)
    return requantize(elementwise("INTDIV", powers, high + (low >> SOFTMAX_BITS)), 2**-SOFTMAX_BITS, output)


def _along(operator: str, x: Value, axes: Shape) -> Value:
    """TOSA reduces one axis at a time, and keeps it."""
    for axis in axes:
        x = apply(operator, x, shape=resized(x.shape, axis, 1), axis=axis)
    return x
