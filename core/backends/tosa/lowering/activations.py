"""Functions of one value."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .... import arithmetic
from ....errors import UnsupportedError
from ....graph import Node, Tensor
from ....layers import Activation, ActivationFunction, ElementwiseUnary, UnaryOperation
from ....tensor import TensorInfo
from ...reference import evaluate
from ..program import Value, apply, cast, elementwise, select
from .driver import lowers
from .encodings import decode, encode, held, held_constant, is_fixed_point

absolute, erf, exp, log = (partial(apply, operator) for operator in ("ABS", "ERF", "EXP", "LOG"))
reciprocal, sigmoid, tanh = (partial(apply, operator) for operator in ("RECIPROCAL", "SIGMOID", "TANH"))


def clamp(x: Value, low: float, high: float) -> Value:
    with np.errstate(over="ignore"):
        bounds = np.array([min(low, high), high]).astype(x.type)
    return apply("CLAMP", x, min_val=bounds[0], max_val=bounds[1])


def square_root(x: Value) -> Value:
    return reciprocal(apply("RSQRT", x))


def _sign(x: Value) -> Value:
    return select(x > 0, 1, select(x < 0, -1, x))


def round_to_even(x: Value) -> Value:
    """From 2 ** 23 on, every float32 is whole."""
    return select(absolute(x) < 2**23, cast(cast(x, "int32"), x.type), x)


ACTIVATIONS: dict[ActivationFunction, Callable[[Value, float, float], Value]] = {
    ActivationFunction.BOUNDED_RELU: lambda x, a, b: clamp(x, b, a),
    ActivationFunction.LINEAR: lambda x, a, b: x * a + b,
    ActivationFunction.LEAKY_RELU: lambda x, a, b: select(x < 0, x * a, x),
    ActivationFunction.ELU: lambda x, a, b: select(x < 0, (exp(x) - 1) * a, x),
    ActivationFunction.SIGMOID: lambda x, a, b: sigmoid(x),
    ActivationFunction.TANH: lambda x, a, b: tanh(x),
    ActivationFunction.SOFT_RELU: lambda x, a, b: elementwise("MAXIMUM", x, 0) + log(exp(-absolute(x)) + 1),
    ActivationFunction.HARD_SWISH: lambda x, a, b: x * clamp(x + 3, 0, 6) * (1 / 6),
    ActivationFunction.GELU: lambda x, a, b: x * 0.5 * (erf(x * math.sqrt(1 / 2)) + 1),
    ActivationFunction.GELU_TANH: lambda x, a, b: (
        x * 0.5 * (tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    ),
    ActivationFunction.SILU: lambda x, a, b: x * sigmoid(x),
}

UNARY: dict[UnaryOperation, Callable[[Value], Value]] = {
    **{
        UnaryOperation[name]: partial(apply, name)
        for name in ("ABS", "CEIL", "COS", "ERF", "EXP", "FLOOR", "LOG", "LOGICAL_NOT", "RSQRT", "SIN")
    },
    UnaryOperation.NEG: lambda x: -x,
    UnaryOperation.SIGN: _sign,
    UnaryOperation.ROUND: round_to_even,
    UnaryOperation.SQRT: square_root,
    UnaryOperation.TAN: lambda x: apply("SIN", x) * reciprocal(apply("COS", x)),
}


@lowers(Activation)
def activation(layer: Activation, node: Node, x: Value) -> Value:
    source, output = node.inputs[0].info, node.output.info
    if layer.bounds and source.encoding == output.encoding and (source.is_float or is_fixed_point(source)):
        with np.errstate(over="ignore"):
            return clamp(x, *held(arithmetic.encode(np.array(layer.bounds), output.with_shape((2,)))))
    if _fits_table(source, output):
        return _look_up(node, x)
    return encode(ACTIVATIONS[layer.function](decode(x, source), layer.a, layer.b), output)


@lowers(ElementwiseUnary)
def unary(layer: ElementwiseUnary, node: Node, x: Value) -> Value:
    source, output = node.inputs[0].info, node.output.info
    if _fits_table(source, output):
        return _look_up(node, x)
    if layer.operation not in UNARY:
        raise UnsupportedError(f"it computes {layer.operation.value} of more than 8 bits")
    return encode(UNARY[layer.operation](decode(x, source)), output)


def _fits_table(source: TensorInfo, output: TensorInfo) -> bool:
    return is_fixed_point(source, output) and source.dtype.itemsize == output.dtype.itemsize == 1


def _look_up(node: Node, x: Value) -> Value:
    """The table holds CpuRef's answer for each of the 256 inputs, from the lowest."""
    source = node.inputs[0].info.with_shape((256,))
    every_input = (np.arange(256) + np.iinfo(source.dtype).min).astype(source.dtype)
    (table,) = evaluate(node.with_inputs([Tensor(source)]), [every_input])
    return apply("TABLE", x, held_constant(table))
