"""Channels that are the same at every pixel, as a segmenter's pooled context is, are multiplied only once."""

from dataclasses import replace

from ....graph import Node, Tensor
from ....layers import BinaryOperation, BroadcastTo, Concat, Convolution2d, Resize
from ....optimizer.driver import Replacement, Rewriter, producer, rewrite
from ....tensor import FLOAT32


@rewrite(Convolution2d)
def convolve_uniform_channels_once(layer: Convolution2d, node: Node, build: Rewriter) -> Replacement:
    """Pointwise(Concat(x, Stretch(pixel))) -> Pointwise(x) + Pointwise(pixel)."""
    (x, weights, *bias), concat = node.inputs, build.sole_producer(node.inputs[0], Concat)
    is_pointwise = weights.shape[1:] == (1, 1, x.shape[3]) and layer.is_unpadded
    is_float32 = all(tensor.info.dtype == FLOAT32 for tensor in (*node.inputs, node.output))
    if not (concat and concat.layer == Concat(3) and is_pointwise and is_float32 and weights.is_static):
        return None
    start = 0
    for number, part in enumerate(concat.inputs):
        others, end = concat.inputs[:number] + concat.inputs[number + 1 :], start + part.shape[3]
        if (pixel := _stretched_pixel(part)) and 0 < part.shape[3] < x.shape[3]:
            own, *rest = (build.slice(weights, {3: s}) for s in (slice(start, end), slice(start), slice(end, None)))
            sums = build.add(layer, build.add(concat.layer, *others), build.add(concat.layer, *rest), *bias)
            return build.binary(BinaryOperation.ADD, sums, build.add(replace(layer, stride=(1, 1)), pixel, own))
        start = end
    return None


def _stretched_pixel(x: Tensor) -> Tensor | None:
    stretch = producer(x, Resize, BroadcastTo)
    pixel = stretch.inputs[0] if stretch else None
    return pixel if pixel and pixel.info.is_same_as(x.info.with_shape((x.shape[0], 1, 1, x.shape[3]))) else None


REWRITES = (convolve_uniform_channels_once,)
