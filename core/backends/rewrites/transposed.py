"""Transposed convolution as a plain one."""

import math

import numpy as np

from ...graph import Node, Tensor
from ...layers import Convolution2d, Slice, TransposeConvolution2d
from ...optimizer.driver import Replacement, Rewriter, rewrite
from ...optimizer.folding import value_of
from ...tensor import Quantization, Shape


@rewrite(TransposeConvolution2d)
def transpose_convolution_by_phases(layer: TransposeConvolution2d, node: Node, build: Rewriter) -> Replacement:
    """Output pixels that lie a stride apart use the same taps, so each such phase is a plain convolution.

    One convolution computes all phases as extra channels, which are then moved to their pixels.
    """
    (x, weights, *bias), output, groups = node.inputs, node.output.info, layer.groups
    filters, phases = weights.shape[0], math.prod(layer.stride)
    convolution, window, crops = _by_phases(layer, node)
    # The new channels run over groups, then phases, then the filters of a group.
    order = np.broadcast_to(np.arange(filters).reshape(groups, 1, -1), (groups, phases, filters // groups)).ravel()
    constants = [
        _phase_weights(layer, weights, window, order),
        *(Tensor.constant(value_of(b)[order], b.info.quantization) for b in bias),
    ]
    y = build.add(convolution, x, *constants, into=output.encoding)
    batch, height, width, _ = y.shape
    y = build.transpose(build.reshape(y, (batch, height, width, groups, *layer.stride, -1)), (0, 1, 4, 2, 5, 3, 6))
    y = build.reshape(y, (batch, height * layer.stride[0], width * layer.stride[1], filters))
    return build.add(Slice((0, *crops, 0), output.shape, (1, 1, 1, 1)), y)


def elements_added_by_phases(layer: TransposeConvolution2d, node: Node) -> int:
    """Gaps between the taps become weights of zero, and pixels that the padding crops are computed all the same."""
    (x, weights, *_), (convolution, window, _) = node.inputs, _by_phases(layer, node)
    axes = zip(x.shape[1:3], convolution.padding, window, strict=True)
    pixels = x.shape[0] * math.prod(size + sum(padding) - taps + 1 for size, padding, taps in axes)
    channels = weights.shape[0] * math.prod(layer.stride)
    return channels * (math.prod(window) * weights.shape[3] + pixels) - weights.info.size - node.output.info.size


def _by_phases(layer: TransposeConvolution2d, node: Node) -> tuple[Convolution2d, Shape, Shape]:
    """The plain convolution, its window, and how many rows and columns come before the wanted ones."""
    x, weights, *_ = node.inputs
    window, padding, crops = [], [], []
    for size, span, stride, (before, _), wanted in zip(
        x.shape[1:3], layer.spans(weights.shape[1:3]), layer.stride, layer.padding, node.output.shape[1:3], strict=True
    ):
        first, taps = min(0, before // stride), -(-span // stride)
        window.append(taps)
        padding.append((taps - 1 - first, max(0, -(-(before + wanted) // stride) - size)))
        crops.append(before - first * stride)
    return Convolution2d(padding=tuple(padding), groups=layer.groups), tuple(window), tuple(crops)


def _phase_weights(layer: TransposeConvolution2d, weights: Tensor, window: Shape, order: np.ndarray) -> Tensor:
    (rows, columns), (down, across), quantization = window, layer.stride, weights.info.quantization
    filters, height, width, depth = weights.shape
    spread = np.empty((filters, rows * down, columns * across, depth), weights.info.dtype)
    spread[...] = quantization.along(4)[1] if quantization else 0
    spread[:, :: layer.dilation[0], :: layer.dilation[1]][:, :height, :width] = value_of(weights)
    by_phase = spread.reshape(layer.groups, -1, rows, down, columns, across, depth).transpose(0, 3, 5, 1, 2, 4, 6)
    if quantization and weights.info.is_per_axis:
        scales, zero_points = quantization.along(4)
        quantization = Quantization.of(scales[order], zero_points[order], axis=0)
    return Tensor.constant(by_phase[..., ::-1, ::-1, :].reshape(-1, rows, columns, depth), quantization)


REWRITES = (transpose_convolution_by_phases,)
