"""Elementwise arithmetic, comparison, logic and casts."""

import functools
import math

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import (
    BinaryOperation,
    Builder,
    ComparisonOperation,
    LogicalBinary,
    LogicalOperation,
    UnaryOperation,
)
from ....core.optimizer.folding import value_of
from ....core.tensor import FLOAT64, INT64
from ..operator import Operator, handles
from ..tensors import element_type
from ..values import Value
from .common import ADD, DIV, SUB, cast
from .encodings import stored_input
from .narrow import SMALL_FLOATS, to_small_float

UNARY = {
    **{operation.value: operation for operation in UnaryOperation if operation.value not in ("Rsqrt", "LogicalNot")},
    "Not": UnaryOperation.LOGICAL_NOT,
}
BINARY = {
    **{name: BinaryOperation(name) for name in ("Add", "Sub", "Mul", "Div", "BitwiseAnd", "BitwiseOr", "BitwiseXor")},
    "PRelu": BinaryOperation.PRELU,
}
VARIADIC = {"Sum": ADD, "Mean": ADD, "Max": BinaryOperation.MAXIMUM, "Min": BinaryOperation.MINIMUM}
COMPARISONS = {
    **{name: ComparisonOperation(name) for name in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")},
    "Xor": ComparisonOperation.NOT_EQUAL,
}


@handles(*UNARY)
def unary(op: Operator, build: Builder) -> Tensor:
    return build.unary(UNARY[op.kind], op.input())


@handles("Reciprocal")
def reciprocal(op: Operator, build: Builder) -> Tensor:
    return build.binary(DIV, 1, op.input())


@handles("Expm1")
def expm1(op: Operator, build: Builder) -> Tensor:
    """Near zero, tanh(x / 2) * (exp(x) + 1) keeps the digits that exp(x) - 1 loses."""
    x = op.input()
    power, half = build.unary(UnaryOperation.EXP, x), build.binary(DIV, x, 2)
    ratio = build.binary(DIV, build.unary(UnaryOperation.SINH, half), build.unary(UnaryOperation.COSH, half))
    near = build.compare(ComparisonOperation.LESS, build.unary(UnaryOperation.ABS, x), 1)
    small = build.binary(BinaryOperation.MUL, ratio, build.binary(ADD, power, 1))
    return build.select(near, small, build.binary(SUB, power, 1))


@handles("Log1p")
def log1p(op: Operator, build: Builder) -> Tensor:
    """Near zero, 2 * atanh(x / (x + 2)) keeps the digits that log(1 + x) loses."""
    x = op.input()
    half = build.unary(UnaryOperation.ATANH, build.binary(DIV, x, build.binary(ADD, x, 2)))
    near = build.compare(ComparisonOperation.LESS, build.unary(UnaryOperation.ABS, x), 0.5)
    return build.select(near, build.binary(ADD, half, half), build.unary(UnaryOperation.LOG, build.binary(ADD, x, 1)))


@handles(*BINARY)
def binary(op: Operator, build: Builder) -> Tensor:
    return build.binary(BINARY[op.kind], *op.inputs(2))


@handles(*VARIADIC)
def variadic(op: Operator, build: Builder) -> Tensor:
    inputs = op.inputs()
    combined = functools.reduce(functools.partial(build.binary, VARIADIC[op.kind]), inputs)
    return build.binary(DIV, combined, len(inputs)) if op.kind == "Mean" else combined


@handles("Pow")
def power(op: Operator, build: Builder) -> Tensor:
    """The exponent has a type of its own."""
    x, y = op.inputs(2)
    dtype = x.info.dtype
    common = dtype if x.info.is_float or y.info.dtype == dtype else FLOAT64 if y.info.is_float else INT64
    return cast(build, build.binary(BinaryOperation.POWER, cast(build, x, common), cast(build, y, common)), dtype)


@handles("Mod")
def mod(op: Operator, build: Builder) -> Tensor:
    return build.binary(BinaryOperation.TRUNCATE_MOD if op.flag("fmod") else BinaryOperation.FLOOR_MOD, *op.inputs(2))


@handles("BitShift")
def bit_shift(op: Operator, build: Builder) -> Tensor:
    directions = {"LEFT": BinaryOperation.SHIFT_LEFT, "RIGHT": BinaryOperation.SHIFT_RIGHT}
    return build.binary(op.choice("direction", directions), *op.inputs(2))


@handles("BitwiseNot")
def bitwise_not(op: Operator, build: Builder) -> Tensor:
    return build.binary(BinaryOperation.BITWISE_XOR, op.input(), -1)


@handles(*COMPARISONS)
def comparison(op: Operator, build: Builder) -> Tensor:
    return build.compare(COMPARISONS[op.kind], *op.inputs(2))


@handles("And", "Or")
def logical(op: Operator, build: Builder) -> Tensor:
    return build.add(LogicalBinary(LogicalOperation[op.kind.upper()]), *op.inputs(2))


@handles("IsNaN")
def is_nan(op: Operator, build: Builder) -> Tensor:
    return build.compare(ComparisonOperation.NOT_EQUAL, op.input(), op.input())


@handles("IsInf")
def is_inf(op: Operator, build: Builder) -> Tensor:
    x, negative, positive = op.input(), op.flag("detect_negative", True), op.flag("detect_positive", True)
    if negative and positive:
        x = build.unary(UnaryOperation.ABS, x)
    return build.compare(ComparisonOperation.EQUAL, x, math.inf if positive else -math.inf if negative else math.nan)


@handles("Where")
def select(op: Operator, build: Builder) -> Tensor:
    return build.select(*op.inputs(3))


@handles("Cast", "CastLike")
def cast_to(op: Operator, build: Builder) -> Value:
    op.ignore("round_mode")  # It only concerns float8_e8m0 results, which are refused.
    x = stored_input(op, 0)
    dtype = element_type(op.integer("to")) if op.kind == "Cast" else op.input_type(1)
    saturate = op.flag("saturate", True)
    if dtype.name in SMALL_FLOATS:
        return to_small_float(build, x, dtype, saturate)
    return cast(build, x, op.dtype("to") if op.kind == "Cast" else op.input(1).info.dtype)


@handles("BitCast")
def bit_cast(op: Operator, build: Builder) -> Tensor:
    x, dtype = op.input(), op.dtype("to")
    if dtype.itemsize != x.info.dtype.itemsize:
        raise LayerError(f"{x.info.dtype} and {dtype} differ in width")
    if x.is_static:
        return Tensor.constant(value_of(x).view(dtype))
    if dtype != x.info.dtype and (x.info.is_float or dtype.kind not in "iu"):
        raise UnsupportedError(f"the bits of {x.info.dtype} cannot be read as {dtype} at run time")
    return cast(build, x, dtype)
