"""Arithmetic, conversions and reductions."""

from collections.abc import Sequence

from ...core import layers
from ...core.graph import Tensor
from ...core.layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Comparison,
    ComparisonOperation,
    ElementwiseBinary,
    ElementwiseUnary,
    ReduceOperation,
    UnaryOperation,
    positive_axis,
)
from ...schemas.conventions import OLD_BINARY_LAYERS
from .operation import Operation, read_directly, reads

read_directly(
    1,
    {
        "ElementwiseUnary": lambda d: ElementwiseUnary(UnaryOperation(d.operation)),
        "Abs": lambda d: ElementwiseUnary(UnaryOperation.ABS),
        "Floor": lambda d: ElementwiseUnary(UnaryOperation.FLOOR),
        "Rsqrt": lambda d: ElementwiseUnary(UnaryOperation.RSQRT),
    },
)
read_directly(
    2,
    {
        "ElementwiseBinary": lambda d: ElementwiseBinary(BinaryOperation(d.operation)),
        "Prelu": lambda d: ElementwiseBinary(BinaryOperation.PRELU),
        "Comparison": lambda d: Comparison(ComparisonOperation(d.operation)),
        "Equal": lambda d: Comparison(ComparisonOperation.EQUAL),
        "Greater": lambda d: Comparison(ComparisonOperation.GREATER),
        "LogicalBinary": lambda d: layers.LogicalBinary(layers.LogicalOperation(d.operation)),
    },
)


@reads(*OLD_BINARY_LAYERS)
def old_binary(op: Operation) -> Tensor:
    return op.apply(ElementwiseBinary(BinaryOperation(OLD_BINARY_LAYERS[op.kind])), *op.operands(2))


@reads("Activation")
def activation(op: Operation) -> Tensor:
    (x,), name, a, b = op.operands(1), op.descriptor.activationFunction, op.descriptor.a, op.descriptor.b
    match name:
        case "ReLu":
            return op.apply(Activation.clamp(0), x)
        case "Abs" | "Sqrt":
            return op.apply(ElementwiseUnary(UnaryOperation(name)), x)
        case "Square":
            return op.apply(ElementwiseBinary(BinaryOperation.MUL), x, x)
        case "TanH" if (a, b) != (1, 1):
            scaled = op.build.binary(BinaryOperation.MUL, op.widened(x), b)
            return op.apply(Activation(ActivationFunction.LINEAR, a), op.build.add(_plain("TanH"), scaled))
        case "BoundedReLu" | "Linear":
            return op.apply(Activation(ActivationFunction(name), a, b), x)
        case "LeakyReLu" | "Elu":
            return op.apply(Activation(ActivationFunction(name), a), x)
    return op.apply(_plain(name), x)


def _plain(name: str) -> Activation:
    return Activation(ActivationFunction(name))


@reads("Cast")
def cast(op: Operation) -> Tensor:
    return op.apply(layers.Cast(op.encoding), *op.operands(1))


@reads("Quantize")
def quantize(op: Operation) -> Tensor:
    return op.apply(layers.Quantize(op.encoding), *op.operands(1))


@reads("Dequantize")
def dequantize(op: Operation) -> Tensor:
    return op.apply(layers.Dequantize(op.encoding.dtype), *op.operands(1))


@reads("Softmax", "LogSoftmax")
def softmax(op: Operation) -> Tensor:
    (x,), kind = op.operands(1), layers.Softmax if op.kind == "Softmax" else layers.LogSoftmax
    return op.apply(kind(positive_axis(op.descriptor.axis, x.info.rank), op.descriptor.beta), x)


@reads("Reduce", "Mean")
def reduce(op: Operation) -> Tensor:
    (x,), descriptor = op.operands(1), op.descriptor
    axes = tuple(sorted(set(descriptor.axis or range(x.info.rank))))
    operation = ReduceOperation(descriptor.get("reduceOperation", "Mean"))
    return op.apply(layers.Reduce(operation, axes, descriptor.keepDims), x)


@reads("ArgMinMax")
def arg_min_max(op: Operation) -> Tensor:
    (x,), largest = op.operands(1), op.descriptor.argMinMaxFunction == "Max"
    return op.apply(layers.ArgMinMax(largest, positive_axis(op.descriptor.axis, x.info.rank), op.encoding.dtype), x)


@reads("Merge", "Switch")
def control_flow(op: Operation) -> Sequence[Tensor]:
    return op.build.add_many(layers.Merge() if op.kind == "Merge" else layers.Switch(), *op.inputs)
