"""Functions of single elements."""

import math
from collections.abc import Callable

import numpy as np

from ...arithmetic import decode, quantize
from ...graph import Node
from ...layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Cast,
    Comparison,
    ComparisonOperation,
    Dequantize,
    ElementwiseBinary,
    ElementwiseUnary,
    LogicalBinary,
    LogicalOperation,
    Quantize,
    Select,
    UnaryOperation,
)
from ...tensor import FLOAT64, FLOATS, INTEGERS, Array
from .interpreter import on_real_values, on_stored_values


def erf(x: Array) -> Array:
    """NumPy has no error function."""
    return np.fromiter(map(math.erf, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def divide(x: Array, y: Array) -> Array:
    return np.asarray((x - np.fmod(x, y)) // y if x.dtype in INTEGERS else x / y)


def floor_divide(x: Array, y: Array) -> Array:
    return np.asarray(x // y if x.dtype in INTEGERS else np.floor(x / y))


def power(x: Array, y: Array) -> Array:
    if x.dtype not in INTEGERS:
        return np.asarray(x**y)
    # A negative exponent gives a fraction, which truncates to 0, for every base but 1 and -1.
    return np.where(y < 0, np.where(np.abs(x) == 1, x ** (y % 2), 0), x ** np.maximum(y, 0))


ACTIVATIONS: dict[ActivationFunction, Callable[[Array, float, float], Array]] = {
    ActivationFunction.BOUNDED_RELU: lambda x, a, b: np.minimum(np.maximum(x, b), a),
    ActivationFunction.LINEAR: lambda x, a, b: a * x + b,
    ActivationFunction.LEAKY_RELU: lambda x, a, b: np.where(x < 0, a * x, x),
    ActivationFunction.ELU: lambda x, a, b: np.where(x < 0, a * np.expm1(x), x),
    ActivationFunction.SIGMOID: lambda x, a, b: sigmoid(x),
    ActivationFunction.TANH: lambda x, a, b: np.tanh(x),
    ActivationFunction.SOFT_RELU: lambda x, a, b: np.logaddexp(x, 0),
    ActivationFunction.HARD_SWISH: lambda x, a, b: x * np.clip(x + 3, 0, 6) * (1 / 6),
    ActivationFunction.GELU: lambda x, a, b: x / 2 * (1 + erf(x * math.sqrt(1 / 2))),
    ActivationFunction.GELU_TANH: lambda x, a, b: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    ActivationFunction.SILU: lambda x, a, b: x * sigmoid(x),
}

UNARY: dict[UnaryOperation, Callable[[Array], Array]] = {
    UnaryOperation.ABS: np.abs,
    UnaryOperation.NEG: np.negative,
    UnaryOperation.SIGN: np.sign,
    UnaryOperation.FLOOR: np.floor,
    UnaryOperation.CEIL: np.ceil,
    UnaryOperation.ROUND: np.rint,
    UnaryOperation.SQRT: np.sqrt,
    UnaryOperation.RSQRT: lambda x: 1 / np.sqrt(x),
    UnaryOperation.EXP: np.exp,
    UnaryOperation.LOG: np.log,
    UnaryOperation.ERF: erf,
    UnaryOperation.SIN: np.sin,
    UnaryOperation.COS: np.cos,
    UnaryOperation.TAN: np.tan,
    UnaryOperation.ASIN: np.arcsin,
    UnaryOperation.ACOS: np.arccos,
    UnaryOperation.ATAN: np.arctan,
    UnaryOperation.SINH: np.sinh,
    UnaryOperation.COSH: np.cosh,
    UnaryOperation.ASINH: np.arcsinh,
    UnaryOperation.ACOSH: np.arccosh,
    UnaryOperation.ATANH: np.arctanh,
    UnaryOperation.LOGICAL_NOT: np.logical_not,
}

BINARY: dict[BinaryOperation | ComparisonOperation | LogicalOperation, Callable[[Array, Array], Array]] = {
    BinaryOperation.ADD: np.add,
    BinaryOperation.SUB: np.subtract,
    BinaryOperation.MUL: np.multiply,
    BinaryOperation.DIV: divide,
    BinaryOperation.MAXIMUM: np.maximum,
    BinaryOperation.MINIMUM: np.minimum,
    BinaryOperation.SQUARED_DIFFERENCE: lambda x, y: np.square(x - y),
    BinaryOperation.POWER: power,
    BinaryOperation.FLOOR_DIV: floor_divide,
    BinaryOperation.FLOOR_MOD: np.mod,
    BinaryOperation.TRUNCATE_MOD: np.fmod,
    BinaryOperation.ATAN2: np.arctan2,
    BinaryOperation.PRELU: lambda x, y: np.where(x < 0, x * y, x),
    BinaryOperation.BITWISE_AND: np.bitwise_and,
    BinaryOperation.BITWISE_OR: np.bitwise_or,
    BinaryOperation.BITWISE_XOR: np.bitwise_xor,
    BinaryOperation.SHIFT_LEFT: np.left_shift,
    BinaryOperation.SHIFT_RIGHT: np.right_shift,
    ComparisonOperation.EQUAL: np.equal,
    ComparisonOperation.NOT_EQUAL: np.not_equal,
    ComparisonOperation.GREATER: np.greater,
    ComparisonOperation.GREATER_OR_EQUAL: np.greater_equal,
    ComparisonOperation.LESS: np.less,
    ComparisonOperation.LESS_OR_EQUAL: np.less_equal,
    LogicalOperation.AND: np.logical_and,
    LogicalOperation.OR: np.logical_or,
}


@on_real_values(Activation)
def activation(layer: Activation, x: Array) -> Array:
    return ACTIVATIONS[layer.function](x, layer.a, layer.b)


@on_real_values(ElementwiseUnary)
def unary(layer: ElementwiseUnary, x: Array) -> Array:
    return UNARY[layer.operation](x)


@on_real_values(ElementwiseBinary, Comparison, LogicalBinary)
def binary(layer: ElementwiseBinary | Comparison | LogicalBinary, x: Array, y: Array) -> Array:
    return BINARY[layer.operation](x, y)


@on_real_values(Dequantize)
def dequantize(layer: Dequantize, x: Array) -> Array:
    return x


@on_stored_values(Quantize)
def requantize(layer: Quantize, node: Node, x: Array) -> Array:
    return quantize(decode(x, node.inputs[0].info), node.output.info)


@on_stored_values(Select)
def select(layer: Select, node: Node, condition: Array, x: Array, y: Array) -> Array:
    return np.where(condition, x, y)


@on_stored_values(Cast)
def cast(layer: Cast, node: Node, x: Array) -> Array:
    dtype = layer.to.dtype
    if x.dtype not in FLOATS or dtype not in INTEGERS:
        return x.astype(dtype, copy=False)
    limits, x = np.iinfo(dtype), x.astype(FLOAT64)
    too_large = x >= limits.max  # Kept apart, since the limit of a 64-bit type is not a float.
    inside = np.where(too_large | np.isnan(x), 0, np.maximum(x, limits.min)).astype(dtype)
    return np.where(too_large, dtype.type(limits.max), inside)
