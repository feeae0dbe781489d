"""Folds a scale and a shift for each channel into the parameters of the float layer before them."""

from typing import TypeAlias

import numpy as np

from ..graph import Node, Tensor
from ..layers import (
    Activation,
    ActivationFunction,
    BatchNormalization,
    BinaryOperation,
    Convolution,
    DepthwiseConvolution2d,
    ElementwiseBinary,
    FullyConnected,
    LayerNormalization,
    Weighted,
)
from ..sizes import same
from ..tensor import FLOAT32, FLOAT64, Array
from .driver import Replacement, Rewriter, producer, rewrite
from .exactness import are_powers_of_two, has_exact_filter
from .folding import constant_value

PerChannel: TypeAlias = Array | float

# The second input of each multiplies every channel, and the third is added to it.
_TARGETS = (Convolution, DepthwiseConvolution2d, FullyConnected, LayerNormalization)

LARGEST_SHIFT = 2**16
"""A larger one rounds the sum, and may be meant to: (x + 1.5 * 2**23) - 1.5 * 2**23 is x's nearest whole number."""


@rewrite(BatchNormalization)
def fold_batch_normalization(layer: BatchNormalization, node: Node, build: Rewriter) -> Replacement:
    """BatchNormalization(Convolution(x)) -> Convolution(x) with other weights and bias."""
    mean, variance, beta, gamma = (_per_channel(parameter) for parameter in node.inputs[1:])
    if mean is None or variance is None or beta is None or gamma is None:
        return None
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + layer.epsilon)
        return _fold(node, node.inputs[0], scale, beta - mean * scale, build)


@rewrite(ElementwiseBinary)
def fold_arithmetic(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """Convolution(x) plus, minus, times or over a constant for each channel -> Convolution(x)."""
    is_first = bool(build.sole_producer(node.inputs[0], *_TARGETS))
    x, y = node.inputs if is_first else node.inputs[::-1]
    if (values := _per_channel(y)) is None:
        return None
    match layer.operation:
        case BinaryOperation.ADD:
            return _fold(node, x, 1, values, build)
        case BinaryOperation.SUB:
            return _fold(node, x, 1, -values, build) if is_first else _fold(node, x, -1, values, build)
        case BinaryOperation.MUL if _may_scale(x, values):
            return _fold(node, x, values, 0, build)
        case BinaryOperation.DIV if is_first and are_powers_of_two(values):  # Other reciprocals round: 164 / 41 is 4.
            return _fold(node, x, 1 / values, 0, build)
    return None


@rewrite(Activation)
def fold_linear(layer: Activation, node: Node, build: Rewriter) -> Replacement:
    """a * Convolution(x) + b -> Convolution(x)."""
    (x,) = node.inputs
    is_foldable = layer.function is ActivationFunction.LINEAR and _may_scale(x, layer.a)
    return _fold(node, x, layer.a, layer.b, build) if is_foldable else None


def _may_scale(x: Tensor, scale: PerChannel) -> bool:
    """An exact sum must be rounded once, after its scale, and not in each of its terms."""
    node = producer(x, *_TARGETS)
    if are_powers_of_two(scale) or not (node and isinstance(node.layer, Weighted)):
        return True
    weights = node.inputs[1].value
    if weights is None or not weights.size or not node.inputs[1].info.is_float:
        return False
    return not has_exact_filter(np.moveaxis(weights, node.layer.channel_axis, 0).reshape(x.shape[-1], -1))


def _per_channel(tensor: Tensor) -> Array | None:
    """The values of a float constant that varies along the last axis at most."""
    if not tensor.info.is_float or not all(same(size, 1) for size in tensor.shape[:-1]):
        return None
    value = constant_value(tensor)
    return None if value is None else value.astype(FLOAT64).ravel()


def _fold(node: Node, x: Tensor, scale: PerChannel, shift: PerChannel, build: Rewriter) -> Tensor | None:
    """x * scale + shift, from the layer that makes x. Narrow floats are left alone: they would lose small weights."""
    target, dtype = build.sole_producer(x, *_TARGETS), x.info.dtype
    if not target or not x.info.is_same_as(node.output.info) or dtype not in (FLOAT32, FLOAT64):
        return None
    data, weights, *rest = target.inputs
    bias = _per_channel(rest[0]) if rest else np.zeros(x.shape[-1])
    if bias is None or not weights.info.is_float or np.any(np.abs(shift) > LARGEST_SHIFT):
        return None
    axis = target.layer.channel_axis if isinstance(target.layer, Weighted) else 0
    with np.errstate(all="ignore"):
        scaled, bias = _scaled(weights, scale, axis), (bias * scale + shift).astype(dtype)
    if scaled is None or not np.isfinite(bias).all():
        return None
    return build.absorbing(target).like(node, target.layer, data, scaled, Tensor.constant(bias))


def _scaled(weights: Tensor, scale: PerChannel, axis: int) -> Tensor | None:
    if np.all(scale == 1):
        return weights
    if weights.value is None or weights.info.dtype not in (FLOAT32, FLOAT64):
        return None
    factors = np.asarray(scale, weights.info.dtype).reshape(-1, *[1] * (weights.info.rank - 1 - axis))
    product = np.multiply(weights.value, factors, order="C")
    return Tensor.constant(product) if np.isfinite(product).all() else None


REWRITES = (fold_batch_normalization, fold_arithmetic, fold_linear)
