"""Recognises the activations, softmaxes and layer normalizations that exporters spell out in arithmetic."""

import math
from functools import partial

import numpy as np

from ..graph import Node, Tensor
from ..layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    ElementwiseBinary,
    ElementwiseUnary,
    LayerNormalization,
    Reduce,
    ReduceOperation,
    Softmax,
    UnaryOperation,
)
from ..tensor import FLOAT32, FLOAT64
from .driver import Replacement, Rewriter, rewrite
from .folding import scalar_value
from .patterns import Pattern, applied, binary, made_by, named, number, product


def _activation_patterns() -> dict[ActivationFunction, Pattern]:
    def linear(operand: Pattern, a: float, b: float) -> Pattern:
        return operand * a + b | applied(Activation(ActivationFunction.LINEAR, a, b), operand)

    def gated(gate: Pattern) -> Pattern:
        return product(x, gate + 1, 0.5) | x * linear(gate, 0.5, 0.5)

    x, slope, bend = named("x"), math.sqrt(2 / math.pi), 0.044715
    cube = binary(BinaryOperation.POWER, x, 3) | x * x * x
    cubic = (x + (cube * bend | product(x, x, bend) * x | (x * x) * (x * bend))) * slope
    factored = product(x, product(x, x, bend) + 1, slope)
    relu6, unit = Activation.clamp(0, 6), Activation.clamp(0, 1)
    return {
        ActivationFunction.SILU: x * applied(Activation(ActivationFunction.SIGMOID), x),
        ActivationFunction.GELU: gated(applied(ElementwiseUnary(UnaryOperation.ERF), x * math.sqrt(0.5))),
        ActivationFunction.GELU_TANH: gated(applied(Activation(ActivationFunction.TANH), cubic | factored)),
        ActivationFunction.HARD_SWISH: product(x, applied(relu6, x + 3), 1 / 6)
        | x * applied(unit, linear(x, 1 / 6, 0.5)),
    }


def _of_rows(operation: ReduceOperation, operand: Pattern) -> Pattern:
    return made_by(lambda node: node.layer == Reduce(operation, (node.output.info.rank - 1,), True), operand)


def _softmax_pattern() -> Pattern:
    x = named("x")
    powers = applied(ElementwiseUnary(UnaryOperation.EXP), x - _of_rows(ReduceOperation.MAX, x))
    return powers / _of_rows(ReduceOperation.SUM, powers)


def _normalization_pattern() -> Pattern:
    mean = partial(_of_rows, ReduceOperation.MEAN)
    x, gamma, beta = named("x"), named("gamma"), named("beta")
    centred = x - mean(x)
    squares = centred * centred | binary(BinaryOperation.SQUARED_DIFFERENCE, x, mean(x), commutes=True)
    variance = mean(squares) + named("epsilon")
    deviation = applied(ElementwiseUnary(UnaryOperation.SQRT), variance)
    factor = applied(ElementwiseUnary(UnaryOperation.RSQRT), variance) | number(1) / deviation
    # PyTorch's gamma and beta come after this, and are folded in as after any layer. TensorFlow's are woven in.
    return centred / deviation | centred * factor | x * (factor * gamma) + (beta - mean(x) * (factor * gamma))


_ACTIVATIONS = _activation_patterns()
_SOFTMAX = _softmax_pattern()
_NORMALIZATION = _normalization_pattern()


@rewrite(ElementwiseBinary)
def square_to_product(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """x ** 2 -> x * x."""
    x, exponent = node.inputs
    if layer.operation is not BinaryOperation.POWER or x.shape != node.output.shape or scalar_value(exponent) != 2:
        return None
    return build.like(node, ElementwiseBinary(BinaryOperation.MUL), x, x)


@rewrite(ElementwiseBinary)
def recognise_activation(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """x * gate(x) -> SiLU, GELU or hard-swish."""
    if layer.operation not in (BinaryOperation.MUL, BinaryOperation.DIV):
        return None
    for function, pattern in _ACTIVATIONS.items():
        if (found := pattern.match(node.output)) and found["x"].info == node.output.info:
            return build.add(Activation(function), found["x"])
    return None


@rewrite(ElementwiseBinary)
def recognise_softmax(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """exp(x - max) / its sum along the last axis -> Softmax."""
    found = _SOFTMAX.match(node.output)
    if not found or found["x"].info != node.output.info:
        return None
    return build.add(Softmax(node.output.info.rank - 1), found["x"])


@rewrite(ElementwiseBinary)
def recognise_layer_normalization(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """(x - mean) / sqrt(variance + epsilon) along the last axis -> LayerNormalization."""
    info = node.output.info
    found = _NORMALIZATION.match(node.output) if info.dtype in (FLOAT32, FLOAT64) else None
    if not found or found["x"].info != info or (epsilon := scalar_value(found["epsilon"])) is None:
        return None
    channels = info.shape[-1:]
    gamma = found.get("gamma") or Tensor.constant(np.ones(channels, info.dtype))
    beta = found.get("beta") or Tensor.constant(np.zeros(channels, info.dtype))
    if not 0 <= epsilon < math.inf or any(not (p.info.size,) == p.shape[-1:] == channels for p in (gamma, beta)):
        return None
    parameters = (build.reshape(parameter, channels) for parameter in (gamma, beta))
    return build.add(LayerNormalization(epsilon), found["x"], *parameters)


REWRITES = (square_to_product, recognise_activation, recognise_softmax, recognise_layer_normalization)
