"""Each elementwise operation, on wide values. It mirrors reference/elementwise.py."""

from collections.abc import Callable
from typing import TypeAlias

from ....layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    ComparisonOperation,
    LogicalOperation,
    UnaryOperation,
)
from ....tensor import FLOAT32, UINT32, UINT64
from .conversions import truth
from .kernel import KernelWriter, Value

Operation: TypeAlias = UnaryOperation | BinaryOperation | ComparisonOperation | LogicalOperation

ACTIVATIONS = {
    ActivationFunction.BOUNDED_RELU: "({x} < {b} ? {b} : {x}) > {a} ? {a} : {x} < {b} ? {b} : {x}",
    ActivationFunction.LINEAR: "{a} * {x} + {b}",
    ActivationFunction.LEAKY_RELU: "{x} < 0 ? {a} * {x} : {x}",
    ActivationFunction.ELU: "{x} < 0 ? {a} * expm1({x}) : {x}",
    ActivationFunction.SIGMOID: "1 / (1 + exp(-{x}))",
    ActivationFunction.TANH: "tanh({x})",
    ActivationFunction.SOFT_RELU: "({x} < 0 ? 0 : {x}) + log1p(exp(-fabs({x})))",
    ActivationFunction.HARD_SWISH: "{x} * clamp({x} + 3, 0.0f, 6.0f) * (1.0f / 6)",
    # Not as 1 + erf or 1 + tanh, since a device's own may stop short of -1.
    ActivationFunction.GELU: "{x} * 0.5f * erfc(-{x} * M_SQRT1_2_F)",
    ActivationFunction.GELU_TANH: "{x} / (1 + exp(-1.5957691216f * ({x} + 0.044715f * {x} * {x} * {x})))",
    ActivationFunction.SILU: "{x} / (1 + exp(-{x}))",
}

CONDITIONS: dict[Operation, str] = {
    UnaryOperation.LOGICAL_NOT: "!{0}",
    ComparisonOperation.EQUAL: "{0} == {1}",
    ComparisonOperation.NOT_EQUAL: "{0} != {1}",
    ComparisonOperation.GREATER: "{0} > {1}",
    ComparisonOperation.GREATER_OR_EQUAL: "{0} >= {1}",
    ComparisonOperation.LESS: "{0} < {1}",
    ComparisonOperation.LESS_OR_EQUAL: "{0} <= {1}",
    LogicalOperation.AND: "{0} && {1}",
    LogicalOperation.OR: "{0} || {1}",
}

WRAPPING: dict[Operation, str] = {
    UnaryOperation.NEG: "-{0}",
    BinaryOperation.ADD: "{0} + {1}",
    BinaryOperation.SUB: "{0} - {1}",
    BinaryOperation.MUL: "{0} * {1}",
    BinaryOperation.SQUARED_DIFFERENCE: "({0} - {1}) * ({0} - {1})",
}
"""Integers go through these as unsigned ones, since the overflow of signed ones is undefined."""

FORMULAS: dict[Operation, str] = {
    # The other unary operations go by their names in OpenCL.
    **{operation: operation.value.lower() + "({0})" for operation in UnaryOperation},
    **WRAPPING,
    UnaryOperation.ABS: "fabs({0})",
    UnaryOperation.SIGN: "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    UnaryOperation.ROUND: "rint({0})",
    UnaryOperation.RSQRT: "1 / sqrt({0})",
    BinaryOperation.MAXIMUM: "{0} > {1} || {0} != {0} ? {0} : {1}",
    BinaryOperation.MINIMUM: "{0} < {1} || {0} != {0} ? {0} : {1}",
    BinaryOperation.POWER: "pow({0}, {1})",
    BinaryOperation.ATAN2: "atan2({0}, {1})",
    BinaryOperation.PRELU: "{0} < 0 ? {0} * {1} : {0}",
    BinaryOperation.BITWISE_AND: "{0} & {1}",
    BinaryOperation.BITWISE_OR: "{0} | {1}",
    BinaryOperation.BITWISE_XOR: "{0} ^ {1}",
    # OpenCL takes a shift's count modulo the width.
    BinaryOperation.SHIFT_LEFT: "{1} < 0 || {1} >= {bits} ? 0 : {0} << {1}",
    BinaryOperation.SHIFT_RIGHT: "{1} < 0 || {1} >= {bits} ? {0} >> ({bits} - 1) >> 1 : {0} >> {1}",
}


def activate(code: KernelWriter, layer: Activation, x: Value) -> Value:
    return code.let(x.dtype, ACTIVATIONS[layer.function].format(x=x, a=code.number(layer.a), b=code.number(layer.b)))


def operate(code: KernelWriter, operation: Operation, *operands: Value) -> Value:
    dtype = operands[0].dtype
    if operation in CONDITIONS:
        return truth(code, CONDITIONS[operation].format(*operands))
    if operation in DIVISIONS:
        return DIVISIONS[operation](code, *operands)
    if dtype.kind != "f" and operation is UnaryOperation.ABS:
        return code.let(dtype, f"as_{code.type(dtype)}(abs({operands[0]}))")
    if dtype.kind == "i" and operation in WRAPPING:
        unsigned = code.type(UINT32 if dtype.itemsize == 4 else UINT64)
        result = WRAPPING[operation].format(*(f"as_{unsigned}({x})" for x in operands))
        return code.let(dtype, f"as_{code.type(dtype)}({result})")
    return code.let(dtype, FORMULAS[operation].format(*operands, bits=8 * dtype.itemsize))


def multiply_add(code: KernelWriter, total: str, x: Value, y: Value) -> None:
    """The only place where the two may be fused: float sums have no fixed order, and sums of integers are exact."""
    with code.block():
        code.line("#pragma OPENCL FP_CONTRACT ON")
        code.line(f"{total} = {x} * {y} + {total};")


def divide(code: KernelWriter, x: Value, y: Value) -> Value:
    if x.dtype.kind == "f":
        quotient = code.let(x.dtype, f"{x} / {y}")
        return (
            nearest_quotient(code, quotient, x, y)
            if x.dtype == FLOAT32 and not code.device.divides_exactly
            else quotient
        )
    # A device may trap on a divisor of 0, and on the lowest integer over -1. For both, the product is the answer.
    trivial, product = f"({y} == 0 || ({y} < 0 && {y} == -1))", operate(code, BinaryOperation.MUL, x, y)
    return code.let(x.dtype, f"{trivial} ? {product} : {x} / ({trivial} ? 1 : {y})")


def nearest_quotient(code: KernelWriter, estimate: Value, x: Value, y: Value) -> Value:
    """x / y correctly rounded, from an estimate that is a few units off.

    One correction leaves it next to the true quotient. The remainders of the floats on either side are then exact,
    and the smaller one wins.
    """
    close = code.let(FLOAT32, f"{estimate} + fma(-{estimate}, {y}, {x}) / {y}")
    remainder = code.let(FLOAT32, f"fma(-{close}, {y}, {x})")
    other = code.let(FLOAT32, f"nextafter({close}, {remainder} * copysign(INFINITY, {y}))")
    nearer = code.let(FLOAT32, f"fabs(fma(-{other}, {y}, {x})) < fabs({remainder}) ? {other} : {close}")
    return code.let(FLOAT32, f"isnormal({nearer}) ? {nearer} : {estimate}")


def truncate_mod(code: KernelWriter, x: Value, y: Value) -> Value:
    if x.dtype.kind == "f":
        return code.let(x.dtype, f"fmod({x}, {y})")
    return code.let(x.dtype, f"{x} % ({y} == 0 || ({y} < 0 && {y} == -1) ? 1 : {y})")


def floor_divide(code: KernelWriter, x: Value, y: Value) -> Value:
    quotient = divide(code, x, y)
    if x.dtype.kind == "f":
        return code.let(x.dtype, f"floor({quotient})")
    return code.let(x.dtype, f"{_is_above_floor(truncate_mod(code, x, y), y)} ? {quotient} - 1 : {quotient}")


def floor_mod(code: KernelWriter, x: Value, y: Value) -> Value:
    remainder = truncate_mod(code, x, y)
    return code.let(x.dtype, f"{_is_above_floor(remainder, y)} ? {remainder} + {y} : {remainder}")


def _is_above_floor(remainder: Value, y: Value) -> str:
    """Whether the truncated quotient that left this remainder was rounded up."""
    return f"{remainder} != 0 && ({remainder} < 0) != ({y} < 0)"


DIVISIONS: dict[Operation, Callable[[KernelWriter, Value, Value], Value]] = {
    BinaryOperation.DIV: divide,
    BinaryOperation.FLOOR_DIV: floor_divide,
    BinaryOperation.FLOOR_MOD: floor_mod,
    BinaryOperation.TRUNCATE_MOD: truncate_mod,
}
