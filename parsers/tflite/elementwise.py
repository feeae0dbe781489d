"""Elementwise operators."""

import tflite

from ...core.graph import Tensor
from ...core.layers import BinaryOperation, Builder, ElementwiseBinary
from .lowering import fused
from .operator import Operator, handles

ARITHMETIC = {
    "ADD": (BinaryOperation.ADD, tflite.AddOptions),
    "SUB": (BinaryOperation.SUB, tflite.SubOptions),
    "MUL": (BinaryOperation.MUL, tflite.MulOptions),
    "DIV": (BinaryOperation.DIV, tflite.DivOptions),
}


@handles(*ARITHMETIC)
def arithmetic(op: Operator, build: Builder) -> Tensor:
    operation, options = ARITHMETIC[op.kind]
    function = op.options(options).fused_activation_function
    return fused(build, ElementwiseBinary(operation), [op.input(0), op.input(1)], function, op.encoding)


@handles("QUANTIZE", "DEQUANTIZE")
def convert(op: Operator, build: Builder) -> Tensor:
    return build.convert(op.input(0), op.encoding)
