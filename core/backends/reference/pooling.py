"""Pooling in two and three dimensions."""

import numpy as np

from ...arithmetic import centred, decode, encode, mean_multipliers, round_steps
from ...graph import Node
from ...layers import Pooling, Pooling2d, Pooling3d, PoolingAlgorithm
from ...tensor import FLOAT32, INT64, Array, Shape
from .interpreter import on_stored_values
from .windows import taps


@on_stored_values(Pooling2d, Pooling3d)
def pooling(layer: Pooling, node: Node, x: Array) -> Array:
    source, output = node.inputs[0].info, node.output.info
    if layer.algorithm is PoolingAlgorithm.MAX:
        real = decode(x, source)
        lowest = -np.inf if source.is_real else real.min(initial=0)
        largest = _combine(layer, np.maximum, real, np.full(output.shape, lowest, real.dtype))
        return encode(np.where(layer.counts(x.shape[1:-1], with_padding=False)[..., None], largest, 0), output)
    counts = np.maximum(layer.counts(x.shape[1:-1], layer.count_padding), 1)[..., None]
    if layer.algorithm is PoolingAlgorithm.L2:
        return encode(np.sqrt(_sums(layer, np.square(decode(x, source)), output.shape) / counts), output)
    if source.quantization and output.quantization:
        sums = _sums(layer, centred(x, source).astype(INT64), output.shape)
        return round_steps(sums.astype(FLOAT32) * mean_multipliers(source, output, counts), output)
    return encode(_sums(layer, decode(x, source), output.shape) / counts, output)


def _sums(layer: Pooling, x: Array, shape: Shape) -> Array:
    return _combine(layer, np.add, x, np.zeros(shape, x.dtype))


def _combine(layer: Pooling, operation: np.ufunc, x: Array, result: Array) -> Array:
    for _, pixels, places in taps(layer, x.shape[1:-1], layer.window, result.shape[1:-1]):
        operation(result[places], x[pixels], out=result[places])
    return result
