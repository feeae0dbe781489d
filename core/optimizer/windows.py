"""Folds padding and dilation that a model spells out into the layers that slide windows."""

from dataclasses import replace

import numpy as np

from ..graph import Node, Tensor
from ..layers import (
    BatchToSpaceNd,
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
    Pad,
    Padding,
    PaddingMode,
    Pooling,
    PoolingAlgorithm,
    Sliding,
    SpaceToBatchNd,
)
from ..tensor import MAX_ELEMENTS, Shape
from .clamps import UNBOUNDED, bounds_of, stored
from .driver import Replacement, Rewriter, producer, rewrite


@rewrite(Convolution2d, Convolution3d, DepthwiseConvolution2d)
def fold_pad_into_convolution(layer: Sliding, node: Node, build: Rewriter) -> Replacement:
    """Convolution(Pad(x)) -> Convolution(x) with wider padding."""
    if not (found := _spatial_pad(node.inputs[0], layer)):
        return None
    source, pad, padding = found
    # A convolution pads with real zero, which a quantized tensor stores as its zero point.
    if pad.value != source.output.info.zero_point:
        return None
    return build.absorbing(node, source).like(node, replace(layer, padding=padding), *source.inputs, *node.inputs[1:])


@rewrite(Pooling)
def fold_pad_into_pooling(layer: Pooling, node: Node, build: Rewriter) -> Replacement:
    """Pooling(Pad(x)) -> Pooling(x), where the padding cannot win a maximum, or is zeros that count in a mean."""
    if not (found := _spatial_pad(node.inputs[0], layer)):
        return None
    source, pad, padding = found
    (x,), wider = source.inputs, replace(layer, padding=padding, count_padding=True)
    if layer.algorithm is PoolingAlgorithm.MAX:
        wider = replace(layer, padding=padding)
        is_sound = _never_exceeds(pad.value, x) and sees_input_everywhere(wider, x.shape)
    else:
        is_sound = pad.value == x.info.zero_point and (layer.count_padding or layer.is_unpadded)
    if not is_sound:
        return None
    pooled = build.absorbing(node, source).like(node, wider, x)
    # When rounding up, a last window may start in a Pad, but not in the pooling's own padding.
    return pooled if pooled.shape == node.output.shape else None


def sees_input_everywhere(layer: Pooling, shape: Shape) -> bool:
    """Whether no window lies wholly in the padding."""
    sizes = shape[1:-1]
    counts = layer.positions(sizes, layer.window, layer.ceil)
    axes = zip(sizes, counts, layer.spans(layer.window), layer.stride, layer.dilation, layer.padding, strict=True)
    # The usual case needs no table, which open sizes would not allow.
    is_plain = all(
        size >= gap and before < span and (count - 1) * stride < before + size
        for size, count, span, stride, gap, (before, _) in axes
    )
    return is_plain or bool(layer.counts(sizes, with_padding=False).all())


def _spatial_pad(x: Tensor, layer: Sliding) -> tuple[Node, Pad, Padding] | None:
    """The constant Pad of rows and columns that makes x, and its widths together with the layer's own."""
    node = producer(x, Pad)
    if not (node and isinstance(node.layer, Pad)) or node.layer.mode is not PaddingMode.CONSTANT:
        return None
    batch, *widths, channels = node.layer.widths
    padding = tuple((a + b, c + d) for (a, c), (b, d) in zip(layer.padding, widths, strict=True))
    if any(batch + channels) or not node.inputs[0].info.size or any(sum(pair) > MAX_ELEMENTS for pair in padding):
        return None
    return node, node.layer, padding


def _never_exceeds(value: float, x: Tensor) -> bool:
    if x.info.is_real:
        return value <= float(stored(bounds_of(x) or UNBOUNDED, x.info)[0])
    return x.info.is_plain_integer and value == np.iinfo(x.info.dtype).min


@rewrite(BatchToSpaceNd)
def fold_blocks_into_dilation(layer: BatchToSpaceNd, node: Node, build: Rewriter) -> Replacement:
    """BatchToSpaceNd(Convolution(SpaceToBatchNd(x))) -> a dilated Convolution(x), which TensorFlow writes that way."""
    middle = build.sole_producer(node.inputs[0], Convolution2d, DepthwiseConvolution2d)
    first = middle and producer(middle.inputs[0], SpaceToBatchNd)
    if not (middle and first and isinstance(middle.layer, Sliding) and isinstance(first.layer, SpaceToBatchNd)):
        return None
    if first.layer.block != layer.block or len(layer.block) != 2 or {*middle.layer.stride} != {1}:
        return None
    axes = zip(layer.block, first.layer.padding, middle.layer.padding, layer.crops, strict=True)
    padding = tuple(
        (outer[0] + block * inner[0] - crop[0], outer[1] + block * inner[1] - crop[1])
        for block, outer, inner, crop in axes
    )
    if any(width < 0 for pair in padding for width in pair):
        return None
    dilation = tuple(block * gap for block, gap in zip(layer.block, middle.layer.dilation, strict=True))
    dilated = replace(middle.layer, dilation=dilation, padding=padding)
    return build.absorbing(middle, first).like(node, dilated, *first.inputs, *middle.inputs[1:])


REWRITES = (fold_pad_into_convolution, fold_pad_into_pooling, fold_blocks_into_dilation)
