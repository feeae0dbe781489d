"""Recognises the activations, softmaxes and layer normalizations that exporters spell out in arithmetic."""

import math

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
from ..sizes import is_open, same
from ..tensor import FLOAT32, FLOAT64
from .driver import Replacement, Rewriter, rewrite
from .folding import scalar_value
from .patterns import Bindings, Pattern, applied, binary, in_any_shape, made_by, named, number, product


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
    """One value for each row. Converters drop and restore axes of size 1 around it as they please."""

    def reduces_rows(node: Node) -> bool:
        if not (isinstance(layer := node.layer, Reduce) and layer.operation is operation):
            return False
        x = node.inputs[0].info
        return x.rank - 1 in layer.axes and same(layer.count(x), x.shape[-1])

    return in_any_shape(made_by(reduces_rows, operand))


def _column(values: Pattern) -> Pattern:
    """Values of rows, shaped so that each meets its own row of x."""

    def fits(tensor: Tensor, known: Bindings) -> bool:
        x = known["x"].info
        return same((1,) * (x.rank - tensor.info.rank) + tensor.shape, (*x.shape[:-1], 1))

    return values.where(fits)


def _softmax_pattern() -> Pattern:
    x = named("x")
    powers = applied(ElementwiseUnary(UnaryOperation.EXP), x - _column(_of_rows(ReduceOperation.MAX, x)))
    return powers / _column(_of_rows(ReduceOperation.SUM, powers))


def _normalization_pattern() -> Pattern:
    x, gamma, beta = named("x"), named("gamma"), named("beta")
    mean = _of_rows(ReduceOperation.MEAN, x)
    centred = x - _column(mean)
    squares = centred * centred | binary(BinaryOperation.SQUARED_DIFFERENCE, x, _column(mean), commutes=True)
    variance = in_any_shape(_of_rows(ReduceOperation.MEAN, squares) + named("epsilon"))
    deviation = in_any_shape(applied(ElementwiseUnary(UnaryOperation.SQRT), variance))
    factor = in_any_shape(applied(ElementwiseUnary(UnaryOperation.RSQRT), variance) | number(1) / deviation)
    shift, scale = in_any_shape(number(0) - mean * factor), _column(factor) * gamma
    # PyTorch's gamma and beta come after these, and are folded in as after any layer. TensorFlow's are woven in.
    bare = centred / _column(deviation) | centred * _column(factor) | x * _column(factor) + _column(shift)
    return bare | x * scale + (beta - _column(mean) * scale)


_ACTIVATIONS = _activation_patterns()
_SOFTMAX = _softmax_pattern()
_NORMALIZATION = _normalization_pattern()


@rewrite(ElementwiseBinary)
def square_to_product(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """x ** 2 -> x * x."""
    x, exponent = node.inputs
    if (
        layer.operation is not BinaryOperation.POWER
        or scalar_value(exponent) != 2
        or not same(x.shape, node.output.shape)
    ):
        return None
    return build.like(node, ElementwiseBinary(BinaryOperation.MUL), x, x)


@rewrite(ElementwiseBinary)
def recognise_activation(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """x * gate(x) -> SiLU, GELU or hard-swish."""
    if layer.operation not in (BinaryOperation.MUL, BinaryOperation.DIV):
        return None
    for function, pattern in _ACTIVATIONS.items():
        if (found := pattern.match(node.output)) and found["x"].info.is_same_as(node.output.info):
            return build.add(Activation(function), found["x"])
    return None


@rewrite(ElementwiseBinary)
def recognise_softmax(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """exp(x - max) / its sum along the last axis -> Softmax."""
    found = _SOFTMAX.match(node.output)
    if not found or not found["x"].info.is_same_as(node.output.info):
        return None
    return build.add(Softmax(node.output.info.rank - 1), found["x"])


@rewrite(ElementwiseBinary)
def recognise_layer_normalization(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """(x - mean) / sqrt(variance + epsilon) along the last axis -> LayerNormalization."""
    info = node.output.info
    found = _NORMALIZATION.match(node.output) if info.dtype in (FLOAT32, FLOAT64) else None
    if not found or not found["x"].info.is_same_as(info) or (epsilon := scalar_value(found["epsilon"])) is None:
        return None
    channels = info.shape[-1:]
    if is_open(*channels):  # Gamma and beta would have to be as long.
        return None
    gamma = found.get("gamma") or Tensor.constant(np.ones(channels, info.dtype))
    beta = found.get("beta") or Tensor.constant(np.zeros(channels, info.dtype))
    if not 0 <= epsilon < math.inf or any(not (p.info.size,) == p.shape[-1:] == channels for p in (gamma, beta)):
        return None
    parameters = (build.reshape(parameter, channels) for parameter in (gamma, beta))
    return build.add(LayerNormalization(epsilon), found["x"], *parameters)


REWRITES = (square_to_product, recognise_activation, recognise_softmax, recognise_layer_normalization)
