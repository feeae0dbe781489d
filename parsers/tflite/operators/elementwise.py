"""Arithmetic, activations, comparisons and logic."""

import functools

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Builder,
    Comparison,
    ComparisonOperation,
    ElementwiseBinary,
    ElementwiseUnary,
    JoinComplex,
    LogicalBinary,
    LogicalOperation,
    ReduceOperation,
    SplitComplex,
    UnaryOperation,
)
from ....core.tensor import COMPLEX64, FLOAT32, INT32, Encoding
from ..lowering import CLAMPS, Fused, activated, fused, plain, real, relabelled
from ..operator import Operator, handles
from ..schema import listed, tflite

ARITHMETIC = {
    "ADD": (BinaryOperation.ADD, tflite.AddOptions),
    "SUB": (BinaryOperation.SUB, tflite.SubOptions),
    "MUL": (BinaryOperation.MUL, tflite.MulOptions),
    "DIV": (BinaryOperation.DIV, tflite.DivOptions),
}

ON_STORED_VALUES = {
    "FLOOR_DIV": BinaryOperation.FLOOR_DIV,
    "FLOOR_MOD": BinaryOperation.FLOOR_MOD,
    "BITWISE_XOR": BinaryOperation.BITWISE_XOR,
    "RIGHT_SHIFT": BinaryOperation.SHIFT_RIGHT,
    "STABLEHLO_SHIFT_LEFT": BinaryOperation.SHIFT_LEFT,
}

BINARY = {
    "MAXIMUM": ElementwiseBinary(BinaryOperation.MAXIMUM),
    "MINIMUM": ElementwiseBinary(BinaryOperation.MINIMUM),
    "SQUARED_DIFFERENCE": ElementwiseBinary(BinaryOperation.SQUARED_DIFFERENCE),
    "POW": ElementwiseBinary(BinaryOperation.POWER),
    "ATAN2": ElementwiseBinary(BinaryOperation.ATAN2),
    "PRELU": ElementwiseBinary(BinaryOperation.PRELU),
    "EQUAL": Comparison(ComparisonOperation.EQUAL),
    "NOT_EQUAL": Comparison(ComparisonOperation.NOT_EQUAL),
    "GREATER": Comparison(ComparisonOperation.GREATER),
    "GREATER_EQUAL": Comparison(ComparisonOperation.GREATER_OR_EQUAL),
    "LESS": Comparison(ComparisonOperation.LESS),
    "LESS_EQUAL": Comparison(ComparisonOperation.LESS_OR_EQUAL),
    "LOGICAL_AND": LogicalBinary(LogicalOperation.AND),
    "LOGICAL_OR": LogicalBinary(LogicalOperation.OR),
}

_NAMED_ALIKE = (
    "ABS",
    "NEG",
    "SIGN",
    "FLOOR",
    "CEIL",
    "SQRT",
    "RSQRT",
    "EXP",
    "LOG",
    "SIN",
    "COS",
    "ROUND",
    "LOGICAL_NOT",
)
UNARY = {
    **{name: ElementwiseUnary(UnaryOperation[name]) for name in _NAMED_ALIKE},
    "RELU_0_TO_1": Activation.clamp(0, 1),
    "LOGISTIC": Activation(ActivationFunction.SIGMOID),
    "TANH": Activation(ActivationFunction.TANH),
    "HARD_SWISH": Activation(ActivationFunction.HARD_SWISH),
    "ELU": Activation(ActivationFunction.ELU, 1.0),
}


@handles(*ARITHMETIC)
def arithmetic(op: Operator, build: Builder) -> Tensor:
    (operation, options), x, y = ARITHMETIC[op.kind], op.input(0), op.input(1)
    if operation is BinaryOperation.MUL and x.info.dtype == COMPLEX64:
        return _complex_product(build, x, y)
    return fused(
        build, ElementwiseBinary(operation), [x, y], op.options(options).fused_activation_function, op.encoding
    )


def _complex_product(build: Builder, x: Tensor, y: Tensor) -> Tensor:
    (a, b), (c, d) = (build.split(build.add(SplitComplex(), z), -1, (1, 1)) for z in (x, y))
    ac, bd, ad, bc = (build.binary(BinaryOperation.MUL, *pair) for pair in ((a, c), (b, d), (a, d), (b, c)))
    parts = [build.binary(BinaryOperation.SUB, ac, bd), build.binary(BinaryOperation.ADD, ad, bc)]
    return build.add(JoinComplex(), build.concat(parts, -1))


@handles(*BINARY)
def binary(op: Operator, build: Builder) -> Tensor:
    return build.add(BINARY[op.kind], op.input(0), op.input(1), into=op.encoding)


@handles(*ON_STORED_VALUES)
def binary_on_stored_values(op: Operator, build: Builder) -> Tensor:
    return build.binary(ON_STORED_VALUES[op.kind], plain(build, op.input(0)), plain(build, op.input(1)))


@handles("ADD_N")
def add_many(op: Operator, build: Builder) -> Tensor:
    total = functools.reduce(
        functools.partial(build.binary, BinaryOperation.ADD), (real(build, x) for x in op.inputs())
    )
    return build.convert(total, op.encoding)


@handles(*UNARY)
def unary(op: Operator, build: Builder) -> Tensor:
    return build.add(UNARY[op.kind], op.input(0), into=op.encoding)


@handles("SQUARE")
def square(op: Operator, build: Builder) -> Tensor:
    return build.add(ElementwiseBinary(BinaryOperation.MUL), op.input(0), op.input(0), into=op.encoding)


@handles("RELU", "RELU6", "RELU_N1_TO_1")
def clamp(op: Operator, build: Builder) -> Tensor:
    x, function = op.input(0), getattr(Fused, op.kind)
    return (
        build.add(Activation.clamp(*CLAMPS[function]), x, into=op.encoding)
        if x.info.is_real
        else activated(build, x, function)
    )


@handles("LEAKY_RELU")
def leaky_relu(op: Operator, build: Builder) -> Tensor:
    layer = Activation(ActivationFunction.LEAKY_RELU, op.options(tflite.LeakyReluOptions).alpha)
    return build.add(layer, op.input(0), into=op.encoding)


@handles("GELU")
def gelu(op: Operator, build: Builder) -> Tensor:
    function = ActivationFunction.GELU_TANH if op.options(tflite.GeluOptions).approximate else ActivationFunction.GELU
    return build.add(Activation(function), op.input(0), into=op.encoding)


@handles("SELECT", "SELECT_V2")
def select(op: Operator, build: Builder) -> Tensor:
    condition, x, y = op.input(0), op.input(1), op.input(2)
    if op.kind == "SELECT" and condition.info.rank == 1 < x.info.rank:  # The older form picks whole rows.
        condition = build.reshape(condition, (*condition.shape, *[1] * (x.info.rank - 1)))
    return build.select(
        condition, *(relabelled(build, v, Encoding(v.info.dtype, op.encoding.quantization)) for v in (x, y))
    )


@handles("BUCKETIZE")
def bucketize(op: Operator, build: Builder) -> Tensor:
    """How many of the boundaries each value has reached."""
    x, boundaries = op.input(0), np.array(listed(op.options(tflite.BucketizeOptions).boundaries), FLOAT32)
    if not (boundaries[:-1] <= boundaries[1:]).all():
        raise LayerError("the boundaries are not in order")
    values = build.stack([x if x.info.is_real else build.convert(x, Encoding(FLOAT32))], -1)
    reached = build.compare(ComparisonOperation.GREATER_OR_EQUAL, values, Tensor.constant(boundaries))
    return build.reduce(ReduceOperation.SUM, build.convert(reached, Encoding(INT32)), [-1], keep_dims=False)
