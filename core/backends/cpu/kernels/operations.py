"""Each elementwise layer, on vectors. It mirrors reference/elementwise.py operation for operation."""

import math
import operator
from collections.abc import Callable
from functools import partial

from ....layers import ActivationFunction, BinaryOperation, ComparisonOperation, LogicalOperation, UnaryOperation
from ....tensor import BOOL, INT64, UINT64
from ..codegen.functions import ceil, erf, exp, expm1, floor, gated, library, log, nearest, sigmoid, softplus, tanh
from ..codegen.values import Value


def maximum(x: Value, y: Value) -> Value:
    if x.dtype == BOOL:
        return x | y
    return x.extreme("max", y) if x.has_extremes else y.compare("!=", y).select(y, x.at_least(y))


def minimum(x: Value, y: Value) -> Value:
    if x.dtype == BOOL:
        return x & y
    return x.extreme("min", y) if x.has_extremes else y.compare("!=", y).select(y, x.at_most(y))


def divide(x: Value, y: Value) -> Value:
    if x.is_float:
        return x / y
    # The instruction traps on a divisor of 0, and on the lowest integer over -1.
    trivial = y.compare("==", 0) | (y.compare("==", -1) & (y < 0))
    return trivial.select(x * y, x / trivial.select(1, y))


def truncate_mod(x: Value, y: Value) -> Value:
    return library("fmod", x, y) if x.is_float else y.compare("==", 0).select(0, x - divide(x, y) * y)


def _rounded_up(remainder: Value, y: Value) -> Value:
    """Whether the truncated quotient that left this remainder is above the floor."""
    return remainder.compare("!=", 0) & ((remainder < 0) ^ (y < 0))


def floor_divide(x: Value, y: Value) -> Value:
    if x.is_float:
        return floor(x / y)
    return divide(x, y) - _rounded_up(truncate_mod(x, y), y).astype(x.dtype)


def floor_mod(x: Value, y: Value) -> Value:
    remainder = truncate_mod(x, y)
    return _rounded_up(remainder, y).select(remainder + y, remainder)


def power(x: Value, y: Value) -> Value:
    if x.is_float:
        return library("pow", x, y)
    result, square = x.like(1), x
    for bit in range(8 * x.dtype.itemsize):
        result, square = (y >> bit & 1).astype(BOOL).select(result * square, result), square * square
    return ((y < 0) & abs(x).compare("!=", 1)).select(0, result)


def shift(x: Value, y: Value, left: bool) -> Value:
    beyond = y.astype(INT64).view(UINT64) >= 8 * x.dtype.itemsize
    return beyond.select(0 if left else -(x < 0).astype(x.dtype), x << y if left else x >> y)


def _gelu_tanh(x: Value) -> Value:
    return gated(x, x * (x * x).multiply_add(0.044715, 1) * (2 * math.sqrt(2 / math.pi)))


def _clamp(x: Value, high: float, low: float) -> Value:
    x = x.at_least(low) if low > -math.inf else x
    return x.at_most(high) if high < math.inf else x


ACTIVATIONS: dict[ActivationFunction, Callable[[Value, float, float], Value]] = {
    ActivationFunction.BOUNDED_RELU: _clamp,
    ActivationFunction.LINEAR: lambda x, a, b: a * x + b,
    ActivationFunction.LEAKY_RELU: lambda x, a, b: (x < 0).select(a * x, x),
    ActivationFunction.ELU: lambda x, a, b: (x < 0).select(a * expm1(x.at_most(0)), x),
    ActivationFunction.SIGMOID: lambda x, a, b: sigmoid(x),
    ActivationFunction.TANH: lambda x, a, b: tanh(x),
    ActivationFunction.SOFT_RELU: lambda x, a, b: softplus(x),
    ActivationFunction.HARD_SWISH: lambda x, a, b: x * _clamp(x + 3, 6, 0) * (1 / 6),
    ActivationFunction.GELU: lambda x, a, b: x * erf(x * math.sqrt(1 / 2)).multiply_add(0.5, 0.5),
    ActivationFunction.GELU_TANH: lambda x, a, b: _gelu_tanh(x),
    ActivationFunction.SILU: lambda x, a, b: gated(x, x),
}

UNARY: dict[UnaryOperation, Callable[[Value], Value]] = {
    # Trigonometric and hyperbolic functions go by their names in the C library.
    **{operation: partial(library, operation.value.lower()) for operation in UnaryOperation},
    UnaryOperation.ABS: abs,
    UnaryOperation.NEG: operator.neg,
    UnaryOperation.SIGN: lambda x: (x > 0).select(1, (x < 0).select(-1, x)),
    UnaryOperation.FLOOR: floor,
    UnaryOperation.CEIL: ceil,
    UnaryOperation.ROUND: nearest,
    UnaryOperation.SQRT: lambda x: x.intrinsic("sqrt"),
    UnaryOperation.RSQRT: lambda x: 1 / x.intrinsic("sqrt"),
    UnaryOperation.EXP: exp,
    UnaryOperation.LOG: log,
    UnaryOperation.ERF: erf,
    UnaryOperation.LOGICAL_NOT: operator.invert,
}

BINARY: dict[BinaryOperation | ComparisonOperation | LogicalOperation, Callable[[Value, Value], Value]] = {
    BinaryOperation.ADD: operator.add,
    BinaryOperation.SUB: operator.sub,
    BinaryOperation.MUL: operator.mul,
    BinaryOperation.DIV: divide,
    BinaryOperation.MAXIMUM: maximum,
    BinaryOperation.MINIMUM: minimum,
    BinaryOperation.SQUARED_DIFFERENCE: lambda x, y: (x - y) * (x - y),
    BinaryOperation.POWER: power,
    BinaryOperation.FLOOR_DIV: floor_divide,
    BinaryOperation.FLOOR_MOD: floor_mod,
    BinaryOperation.TRUNCATE_MOD: truncate_mod,
    BinaryOperation.ATAN2: partial(library, "atan2"),
    BinaryOperation.PRELU: lambda x, y: (x < 0).select(x * y, x),
    BinaryOperation.BITWISE_AND: operator.and_,
    BinaryOperation.BITWISE_OR: operator.or_,
    BinaryOperation.BITWISE_XOR: operator.xor,
    BinaryOperation.SHIFT_LEFT: partial(shift, left=True),
    BinaryOperation.SHIFT_RIGHT: partial(shift, left=False),
    ComparisonOperation.EQUAL: lambda x, y: x.compare("==", y),
    ComparisonOperation.NOT_EQUAL: lambda x, y: x.compare("!=", y),
    ComparisonOperation.GREATER: operator.gt,
    ComparisonOperation.GREATER_OR_EQUAL: operator.ge,
    ComparisonOperation.LESS: operator.lt,
    ComparisonOperation.LESS_OR_EQUAL: operator.le,
    LogicalOperation.AND: operator.and_,
    LogicalOperation.OR: operator.or_,
}
