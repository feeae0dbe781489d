"""Pooling in two and three dimensions."""

import numpy as np

from ...arithmetic import centred, decode, encode, mean_multipliers, round_steps
from ...graph import Node
from ...layers import Pooling, Pooling2d, Pooling3d, PoolingAlgorithm
from ...tensor import FLOAT32, INT64, Array, Shape
from .interpreter import on_stored_values
from .windows import axis_taps


@on_stored_values(Pooling2d, Pooling3d)
def pooling(layer: Pooling, node: Node, x: Array) -> Array:
    source, output = node.inputs[0].info, node.output.info
    if layer.algorithm is PoolingAlgorithm.MAX:
        real = decode(x, source)
        lowest = -np.inf if source.is_real else real.min(initial=0)
        largest = _pooled(layer, np.maximum, real, output.shape, lowest)
        return encode(np.where(layer.counts(x.shape[1:-1], with_padding=False)[..., None], largest, 0), output)
    counts = np.maximum(layer.counts(x.shape[1:-1], layer.count_padding), 1)[..., None]
    if layer.algorithm is PoolingAlgorithm.L2:
        return encode(np.sqrt(_pooled(layer, np.add, np.square(decode(x, source)), output.shape) / counts), output)
    if source.quantization and output.quantization:
        sums = _pooled(layer, np.add, centred(x, source).astype(INT64), output.shape)
        return round_steps(sums.astype(FLOAT32) * mean_multipliers(source, output, counts), output)
    return encode(_pooled(layer, np.add, decode(x, source), output.shape) / counts, output)


def _pooled(layer: Pooling, operation: np.ufunc, x: Array, shape: Shape, identity: float = 0) -> Array:
    """Combines each window one axis at a time, first along the axes that shrink most."""
    for axis in sorted(range(layer.dimensions), key=lambda axis: shape[axis + 1] - x.shape[axis + 1]):
        pixels = np.moveaxis(x, axis + 1, 0)
        result = np.full((shape[axis + 1], *pixels.shape[1:]), identity, x.dtype)
        # The loop runs over taps or over positions, whichever are fewer.
        if layer.window[axis] <= len(result):
            for _, met, places in axis_taps(layer, axis, len(pixels), layer.window[axis], len(result)):
                operation(result[places], pixels[met], out=result[places])
        else:
            for place in range(len(result)):
                result[place] = operation.reduce(pixels[_window(layer, axis, place)], initial=identity)
        x = np.moveaxis(result, 0, axis + 1)
    return x


def _window(layer: Pooling, axis: int, place: int) -> slice:
    start, gap = place * layer.stride[axis] - layer.padding[axis][0], layer.dilation[axis]
    return slice(max(start, start % gap), max(0, start + layer.window[axis] * gap), gap)
