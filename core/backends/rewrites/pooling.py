"""Pooling that is better done, or only done, by another layer."""

import functools
import itertools
import math
from dataclasses import replace

import numpy as np

from ...arithmetic import mean_multipliers
from ...graph import Node, Tensor
from ...layers import (
    BinaryOperation,
    Builder,
    Convolution3d,
    Pad,
    Pooling,
    Pooling2d,
    Pooling3d,
    PoolingAlgorithm,
    Reduce,
    ReduceOperation,
)
from ...optimizer.driver import Replacement, Rewriter, rewrite
from ...optimizer.windows import sees_input_everywhere
from ...sizes import is_open, same
from ...tensor import FLOAT32, INT8, INT32, Array, Encoding, Shape, TensorInfo
from .encodings import cast, round_steps, widened

_REDUCTIONS = {PoolingAlgorithm.AVERAGE: ReduceOperation.MEAN, PoolingAlgorithm.MAX: ReduceOperation.MAX}


def whole_image_reduction(layer: Pooling2d, node: Node) -> Reduce | None:
    """The same as this pooling, if its one window is the whole image."""
    is_whole = same(layer.window, node.inputs[0].shape[1:3]) and layer.is_unpadded
    operation = _REDUCTIONS.get(layer.algorithm)
    return (
        Reduce(operation, (1, 2), True)
        if operation and is_whole and layer.spans(layer.window) == layer.window
        else None
    )


def touching_windows(layer: Pooling, x: TensorInfo) -> list[Array]:
    """For each spatial axis, the positions at which the window holds more than padding."""
    counts = layer.counts(x.shape[1:-1], with_padding=False)
    return [
        np.flatnonzero(np.moveaxis(counts, axis, 0).reshape(size, -1).any(1)) for axis, size in enumerate(counts.shape)
    ]


def window_counts(build: Builder, layer: Pooling, x: TensorInfo) -> Tensor:
    """What a mean divides each window by, in float32, with an axis for the channels. The sizes may be open."""
    sizes = x.shape[1:-1]
    if not layer.ceil and (layer.count_padding or layer.is_unpadded):
        return Tensor.constant(np.array([math.prod(layer.window)], FLOAT32))
    if not is_open(*sizes, *itertools.chain(*layer.padding)):
        return Tensor.constant(layer.counts(sizes, layer.count_padding)[..., None].astype(FLOAT32))
    lines = (_counts_along(build, layer, sizes, axis) for axis in range(len(sizes)))
    return cast(build, functools.reduce(functools.partial(build.binary, BinaryOperation.MUL), lines), FLOAT32)


def _counts_along(build: Builder, layer: Pooling, sizes: Shape, axis: int) -> Tensor:
    """As `Pooling.counts`, in layers."""
    (before, after), gap = layer.padding[axis], layer.dilation[axis]
    count = layer.positions(sizes, layer.window, layer.ceil)[axis]
    starts = build.binary(BinaryOperation.MUL, build.positions(count), layer.stride[axis])

    def taps_before(edge: int) -> Tensor:
        distances = build.binary(BinaryOperation.SUB, edge + gap - 1, starts)
        return build.clamp(build.binary(BinaryOperation.DIV, distances, gap), 0, layer.window[axis])

    low, high = (0, before + sizes[axis] + after) if layer.count_padding else (before, before + sizes[axis])
    counts = build.binary(BinaryOperation.SUB, taps_before(high), taps_before(low))
    return build.reshape(counts, (count, *[1] * (len(sizes) - axis)))


def mean_factors(build: Builder, layer: Pooling, x: TensorInfo, output: TensorInfo) -> Tensor:
    """What turns the exact sum of each quantized window into steps of the output."""
    return build.binary(BinaryOperation.DIV, float(mean_multipliers(x, output, 1)), window_counts(build, layer, x))


@rewrite(Pooling)
def pad_after_pooling(layer: Pooling, node: Node, build: Rewriter) -> Replacement:
    """Windows at the edges that hold only padding -> a border of zeros around the others."""
    (x,), output = node.inputs, node.output.info
    if sees_input_everywhere(layer, x.shape):
        return None
    touching = zip(touching_windows(layer, x.info), output.shape[1:-1], strict=True)
    border = [(int(places[0]), count - 1 - int(places[-1])) for places, count in touching]
    padding, kept = [], {}
    for axis, ((first, dropped), span, stride, (before, after)) in enumerate(
        zip(border, layer.spans(layer.window), layer.stride, layer.padding, strict=True), 1
    ):
        start, end = first * stride - before, (output.shape[axis] - 1 - dropped) * stride + span - before
        padding.append((max(0, -start), min(after, max(0, end - x.shape[axis]))))
        kept[axis] = slice(max(0, start), None)
    pooled = build.like(node, replace(layer, padding=tuple(padding)), build.slice(x, kept))
    return build.add(Pad(((0, 0), *border, (0, 0)), output.zero_point), pooled)


@rewrite(Pooling2d)
def pool_whole_image_as_reduce(layer: Pooling2d, node: Node, build: Rewriter) -> Replacement:
    reduction = whole_image_reduction(layer, node)
    return build.like(node, reduction, *node.inputs) if reduction else None


@rewrite(Pooling3d)
def average_volume_by_convolving(layer: Pooling3d, node: Node, build: Rewriter) -> Replacement:
    """A quantized mean is one exact sum, which a convolution of each channel with ones gives."""
    (x,), output = node.inputs, node.output.info
    if layer.algorithm is not PoolingAlgorithm.AVERAGE or not (x.info.quantization and output.quantization):
        return None
    *sizes, channels = x.shape[1:]
    axes = zip(sizes, output.shape[1:4], layer.spans(layer.window), layer.stride, layer.padding, strict=True)
    padding = tuple(
        (before, max(0, (count - 1) * stride + span - before - size)) for size, count, span, stride, (before, _) in axes
    )
    convolution = Convolution3d(stride=layer.stride, dilation=layer.dilation, padding=padding, groups=channels)
    sums = build.add(convolution, x, Tensor.constant(np.ones((channels, *layer.window, 1), INT8)), into=Encoding(INT32))
    steps = build.binary(BinaryOperation.MUL, cast(build, sums, FLOAT32), mean_factors(build, layer, x.info, output))
    return round_steps(build, steps, output)


@rewrite(Pooling3d)
def pool_planes_then_depth(layer: Pooling3d, node: Node, build: Rewriter) -> Replacement:
    x, output = node.inputs[0], node.output.info
    batch, depth, height, width, channels = x.shape
    planes = Pooling2d(
        layer.algorithm,
        layer.window[1:],
        layer.count_padding,
        layer.ceil,
        stride=layer.stride[1:],
        dilation=layer.dilation[1:],
        padding=layer.padding[1:],
    )
    across = replace(
        planes,
        window=(layer.window[0], 1),
        stride=(layer.stride[0], 1),
        dilation=(layer.dilation[0], 1),
        padding=(layer.padding[0], (0, 0)),
    )
    x = x if layer.algorithm is PoolingAlgorithm.MAX else widened(build, x)
    x = build.add(planes, build.reshape(x, (batch * depth, height, width, channels)))
    x = build.reshape(x, (batch, depth, x.shape[1] * x.shape[2], channels))
    return build.reshape(build.add(across, x, into=output.encoding), output.shape)


REWRITES = (pad_after_pooling, pool_whole_image_as_reduce, average_volume_by_convolving, pool_planes_then_depth)
