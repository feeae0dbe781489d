"""Arithmetic, comparisons and logic on two tensors."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from ....errors import UnsupportedError
from ....graph import Node
from ....layers import (
    BinaryOperation,
    Comparison,
    ComparisonOperation,
    ElementwiseBinary,
    LogicalBinary,
    LogicalOperation,
    Select,
)
from ..program import Value, apply, cast, elementwise, multiply, select
from .activations import absolute, exp, log, reciprocal, round_to_even
from .driver import lowers
from .encodings import centred, convert, decode, encode, is_fixed_point, operands, requantize, rescale, zero_point

Function = Callable[[Value, Value], Value]


def divide_reals(x: Value, y: Value) -> Value:
    """TOSA has only RECIPROCAL, with which 41 / 41 falls short of 1. A Floor or a Cast needs whole quotients exact."""
    quotient = x * reciprocal(y)
    whole = round_to_even(quotient)
    return select((whole * y).equals(x), whole, quotient)


def _divide(x: Value, y: Value) -> Value:
    """INTDIV is undefined for a zero divisor, where the layer gives 0."""
    is_zero = y.equals(0)
    return select(is_zero, 0, elementwise("INTDIV", x, select(is_zero, 1, y)))


def _remainder(x: Value, y: Value) -> Value:
    return select(y.equals(0), 0, x - _divide(x, y) * y)


def _floor_divide(x: Value, y: Value) -> Value:
    return _divide(x, y) - cast(_was_rounded_up(x, y), x.type)


def _floor_remainder(x: Value, y: Value) -> Value:
    return _remainder(x, y) + select(_was_rounded_up(x, y), y, 0)


def _was_rounded_up(x: Value, y: Value) -> Value:
    return ~_remainder(x, y).equals(0) & ((x < 0) ^ (y < 0))


def _shift(x: Value, y: Value, left: bool) -> Value:
    """TOSA's shifts are undefined for a count outside the type's width."""
    last = np.iinfo(x.type).bits - 1
    is_outside = (y < 0) | (y > last)
    count = select(is_outside, last, y)
    return select(is_outside, 0, elementwise("LOGICAL_LEFT_SHIFT", x, count)) if left else x >> count


def _power(x: Value, y: Value) -> Value:
    """POW is undefined for a negative or infinite base, so this goes by logarithms, which are defined for all."""
    if y.data is not None and y.data.size == 1 and y.data.item() in (1, 2, 3, 4) and y.rank <= x.rank:
        return functools.reduce(operator.mul, [x] * int(y.data.item()))
    size = select(y.equals(0) | absolute(x).equals(1), 1, exp(y * log(absolute(x))))
    signed = select(_is_whole(y * 0.5), size, select(_is_whole(y), -size, np.nan))
    return select(x < 0, signed, size)


def _is_whole(x: Value) -> Value:
    return apply("FLOOR", x).equals(x)


def _squared_difference(x: Value, y: Value, shift: int = 0) -> Value:
    difference = x - y
    return multiply(difference, difference, shift)


ON_COMMON_SCALE: dict[BinaryOperation, Function] = {
    BinaryOperation.ADD: operator.add,
    BinaryOperation.SUB: operator.sub,
    BinaryOperation.MAXIMUM: functools.partial(elementwise, "MAXIMUM"),
    BinaryOperation.MINIMUM: functools.partial(elementwise, "MINIMUM"),
}
SINGLE: dict[BinaryOperation, Function] = {**ON_COMMON_SCALE, BinaryOperation.MUL: operator.mul}
ON_ANY: dict[BinaryOperation, Function] = {
    **SINGLE,
    BinaryOperation.SQUARED_DIFFERENCE: _squared_difference,
    BinaryOperation.PRELU: lambda x, y: select(x < 0, x * y, x),
}
# Quotients are not correctly rounded, so floors and remainders of floats could be a whole unit off.
ON_REALS: dict[BinaryOperation, Function] = {
    **ON_ANY,
    BinaryOperation.DIV: divide_reals,
    BinaryOperation.POWER: _power,
}
ON_INTEGERS: dict[BinaryOperation, Function] = {
    **ON_ANY,
    BinaryOperation.DIV: _divide,
    BinaryOperation.FLOOR_DIV: _floor_divide,
    BinaryOperation.FLOOR_MOD: _floor_remainder,
    BinaryOperation.TRUNCATE_MOD: _remainder,
    BinaryOperation.BITWISE_AND: operator.and_,
    BinaryOperation.BITWISE_OR: operator.or_,
    BinaryOperation.BITWISE_XOR: operator.xor,
    BinaryOperation.SHIFT_LEFT: functools.partial(_shift, left=True),
    BinaryOperation.SHIFT_RIGHT: functools.partial(_shift, left=False),
}
TESTS: dict[ComparisonOperation | LogicalOperation, Function] = {
    ComparisonOperation.EQUAL: Value.equals,
    ComparisonOperation.NOT_EQUAL: lambda x, y: ~x.equals(y),
    ComparisonOperation.GREATER: lambda x, y: x > y,
    ComparisonOperation.GREATER_OR_EQUAL: lambda x, y: x >= y,
    ComparisonOperation.LESS: lambda x, y: y > x,
    ComparisonOperation.LESS_OR_EQUAL: lambda x, y: y >= x,
    LogicalOperation.AND: operator.and_,
    LogicalOperation.OR: operator.or_,
}


@lowers(ElementwiseBinary)
def arithmetic(layer: ElementwiseBinary, node: Node, x: Value, y: Value) -> Value:
    operation, output = layer.operation, node.output.info
    if is_fixed_point(*node.input_infos, output) and (result := _in_fixed_point(operation, node, x, y)):
        return result
    functions = ON_REALS if output.is_real else ON_INTEGERS
    if operation not in functions:
        raise UnsupportedError(f"it computes {operation.value} of {'real numbers' if output.is_real else 'integers'}")
    inputs = operands(node, x, y) if operation in SINGLE else map(decode, (x, y), node.input_infos)
    return encode(functions[operation](*inputs), output)


def _in_fixed_point(operation: BinaryOperation, node: Node, x: Value, y: Value) -> Value | None:
    """None where int32 does not give the result to within a step."""
    (left, right), output = node.input_infos, node.output.info
    if operation in (BinaryOperation.MUL, BinaryOperation.PRELU):
        steps = centred(x, left)
        product = requantize(steps * centred(y, right), left.scale * right.scale, output)
        return product if operation is BinaryOperation.MUL else select(steps < 0, product, convert(x, left, output))
    # The finest unit in which both operands stay below 2 ** 29, so that their sum fits.
    unit = max(info.scale * 256**info.dtype.itemsize for info in (left, right)) / 2**29
    x, y = (rescale(v, info.scale / unit, "int32", zero_point(info)) for v, info in ((x, left), (y, right)))
    if operation is BinaryOperation.SQUARED_DIFFERENCE:
        result, unit = _squared_difference(x, y, shift=30), unit**2 * 2**30
    elif operation in ON_COMMON_SCALE:
        result = ON_COMMON_SCALE[operation](x, y)
    else:
        return None
    return requantize(result, unit, output) if unit <= output.scale / 4 else None


@lowers(Comparison)
def comparison(layer: Comparison, node: Node, *inputs: Value) -> Value:
    numbers = (cast(x, "int32") if x.type == "bool" else x for x in map(decode, inputs, node.input_infos))
    return TESTS[layer.operation](*numbers)


@lowers(LogicalBinary)
def logical(layer: LogicalBinary, node: Node, x: Value, y: Value) -> Value:
    return TESTS[layer.operation](x, y)


@lowers(Select)
def selection(layer: Select, node: Node, condition: Value, x: Value, y: Value) -> Value:
    return select(condition, x, y)
