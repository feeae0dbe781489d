"""Convolutions and matrix multiplications."""

import math
from dataclasses import replace
from typing import Any

from ....errors import UnsupportedError
from ....graph import Node
from ....layers import (
    BatchMatMul,
    Convolution,
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
    FullyConnected,
    Sliding,
    TransposeConvolution2d,
)
from ....tensor import Shape
from ..program import Value, reshape
from .products import Factors, lowers_sums
from .shapes import broadcast_to, concat, split, transpose
from .windows import fitted


@lowers_sums(Convolution2d, Convolution3d)
def convolution(layer: Convolution, node: Node, factors: Factors) -> Value:
    window, shape = factors.weights.shape[1:-1], node.output.shape
    if layer.dimensions == 2 and layer.groups > 1 and factors.weights.shape[-1] == 1:
        return _depthwise(layer, shape, replace(factors, weights=transpose(factors.weights, (3, 1, 2, 0))))
    x, padding = fitted(factors.x, layer, window, shape[1:-1])
    geometry = {"pad": padding, "stride": layer.stride, "dilation": layer.dilation}
    return _grouped(f"CONV{layer.dimensions}D", layer.groups, shape, replace(factors, x=x), geometry)


@lowers_sums(TransposeConvolution2d)
def transpose_convolution(layer: TransposeConvolution2d, node: Node, factors: Factors) -> Value:
    window = factors.weights.shape[1:3]
    if layer.spans(window) != window:
        raise UnsupportedError(f"it is a transposed convolution with a dilation of {list(layer.dilation)}")
    geometry = {"out_pad": [-width for pair in layer.padding for width in pair], "stride": layer.stride}
    return _grouped("TRANSPOSE_CONV2D", layer.groups, node.output.shape, factors, geometry)


@lowers_sums(DepthwiseConvolution2d)
def depthwise(layer: DepthwiseConvolution2d, node: Node, factors: Factors) -> Value:
    return _depthwise(layer, node.output.shape, factors)


@lowers_sums(FullyConnected)
def fully_connected(layer: FullyConnected, node: Node, factors: Factors) -> Value:
    """TOSA has none, so each row becomes an image of one pixel."""
    rows, (units, depth) = math.prod(factors.x.shape[:-1]), factors.weights.shape
    x, weights = reshape(factors.x, (rows, 1, 1, depth)), reshape(factors.weights, (units, 1, 1, depth))
    geometry = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1)}
    sums = _convolve("CONV2D", (rows, 1, 1, units), replace(factors, x=x, weights=weights), geometry)
    return reshape(sums, node.output.shape)


@lowers_sums(BatchMatMul)
def batch_matmul(layer: BatchMatMul, node: Node, factors: Factors) -> Value:
    """MATMUL has one batch axis, which does not broadcast."""
    x, y, shape = factors.x, factors.weights, node.output.shape
    if math.prod(y.shape[:-2]) == 1:
        x, y = reshape(x, (1, math.prod(x.shape[:-1]), x.shape[-1])), reshape(y, (1, *y.shape[-2:]))
    else:
        batch = shape[:-2]
        x, y = (reshape(broadcast_to(v, batch + v.shape[-2:]), (math.prod(batch), *v.shape[-2:])) for v in (x, y))
    return reshape(factors.sums("MATMUL", (x, y), (*x.shape[:2], shape[-1])), shape)


def _depthwise(layer: Sliding, shape: Shape, factors: Factors) -> Value:
    window, channels = factors.weights.shape[1:3], factors.x.shape[3]
    x, padding = fitted(factors.x, layer, window, shape[1:3])
    weights = reshape(factors.weights, (*window, channels, shape[3] // channels))
    geometry = {"pad": padding, "stride": layer.stride, "dilation": layer.dilation}
    return _convolve("DEPTHWISE_CONV2D", shape, replace(factors, x=x, weights=weights), geometry)


def _grouped(operator: str, groups: int, shape: Shape, factors: Factors, geometry: dict[str, Any]) -> Value:
    """TOSA has no groups, so each is a convolution of its own."""
    last = len(shape) - 1
    parts = split(factors.x, last, groups), split(factors.weights, 0, groups), split(factors.bias, 0, groups)
    each = (replace(factors, x=x, weights=weights, bias=bias) for x, weights, bias in zip(*parts, strict=True))
    return concat([_convolve(operator, (*shape[:-1], shape[-1] // groups), part, geometry) for part in each], last)


def _convolve(operator: str, shape: Shape, factors: Factors, geometry: dict[str, Any]) -> Value:
    accumulator = "float32" if factors.bias.is_float else factors.bias.type
    return factors.sums(operator, (factors.x, factors.weights, factors.bias), shape, acc_type=accumulator, **geometry)
