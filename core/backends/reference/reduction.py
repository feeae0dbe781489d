"""Reductions and softmax."""

import numpy as np

from ...arithmetic import centred, decode, encode, exponential_table, mean_multipliers, round_steps
from ...graph import Node
from ...layers import ArgMinMax, Reduce, ReduceOperation, Softmax
from ...tensor import BOOL, FLOAT32, FLOAT64, INT64, INTEGERS, Array, DType
from .elementwise import divide
from .interpreter import on_real_values, on_stored_values


@on_stored_values(Reduce)
def reduce(layer: Reduce, node: Node, x: Array) -> Array:
    source, output = node.inputs[0].info, node.output.info
    count = layer.count(source) if layer.operation is ReduceOperation.MEAN else 1
    if layer.operation in (ReduceOperation.SUM, ReduceOperation.MEAN) and source.quantization and output.quantization:
        sums = centred(x, source).sum(layer.axes, INT64, keepdims=layer.keep_dims)
        return round_steps(sums.astype(FLOAT32) * mean_multipliers(source, output, count), output)
    x = decode(x, source)
    lowest, highest = _limits(x.dtype)
    match layer.operation:
        case ReduceOperation.SUM | ReduceOperation.MEAN:
            sums = np.asarray(x.sum(layer.axes, FLOAT64 if source.is_real else None, keepdims=layer.keep_dims))
            result = divide(sums, np.array(count, sums.dtype))
        case ReduceOperation.PROD:
            result = x.prod(layer.axes, keepdims=layer.keep_dims)
        case ReduceOperation.MAX:
            result = x.max(layer.axes, keepdims=layer.keep_dims, initial=lowest)
        case ReduceOperation.MIN:
            result = x.min(layer.axes, keepdims=layer.keep_dims, initial=highest)
    return encode(np.asarray(result), output)


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype in INTEGERS:
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype == BOOL else (-np.inf, np.inf)


@on_real_values(ArgMinMax)
def arg_min_max(layer: ArgMinMax, x: Array) -> Array:
    return np.asarray(x.argmax(layer.axis) if layer.largest else x.argmin(layer.axis))


@on_stored_values(Softmax)
def softmax(layer: Softmax, node: Node, x: Array) -> Array:
    source, output = node.inputs[0].info, node.output.info
    if source.dtype.itemsize == 1:
        distances = x.max(layer.axis, keepdims=True).astype(INT64) - x
        powers = exponential_table(source, layer.beta)[distances]
        sums = powers.sum(layer.axis, INT64, keepdims=True)
        return encode(powers.astype(FLOAT32) * (1 / sums.astype(FLOAT32)), output)
    x = decode(x, source)
    powers = np.exp((x - x.max(layer.axis, keepdims=True)) * layer.beta)
    return encode(powers / powers.sum(layer.axis, keepdims=True), output)
