"""ONNX Runtime's quantized operators, as a float operator between a Dequantize and a Quantize."""

from collections.abc import Callable

from ....core.graph import Tensor
from ....core.layers import Activation, ActivationFunction, Builder, ReduceOperation
from ..operator import MICROSOFT, Operator, handles
from .common import ADD, MUL, channels_first, channels_last
from .encodings import ScaleAndZero
from .pooling import average
from .reduction import softmax_of

OF_ONE_INPUT: dict[str, Callable[[Operator, Builder, Tensor], Tensor]] = {
    "QLinearSigmoid": lambda op, build, x: build.add(Activation(ActivationFunction.SIGMOID), x),
    "QLinearLeakyRelu": lambda op, build, x: build.add(
        Activation(ActivationFunction.LEAKY_RELU, op.real("alpha", 0.01)), x
    ),
    "QLinearSoftmax": lambda op, build, x: softmax_of(op, build, x, op.integer("opset"), default_axis=-1),
    "QLinearAveragePool": average,
    "QLinearGlobalAveragePool": lambda op, build, x: build.reduce(ReduceOperation.MEAN, x, range(2, x.info.rank)),
    "QLinearReduceMean": lambda op, build, x: build.reduce(
        ReduceOperation.MEAN, x, op.integers("axes"), op.flag("keepdims")
    ),
}


@handles(*OF_ONE_INPUT, domain=MICROSOFT)
def of_one_input(op: Operator, build: Builder) -> Tensor:
    x, is_last = _real(op, build, 0), op.flag("channels_last")
    y = OF_ONE_INPUT[op.kind](op, build, channels_first(build, x) if is_last else x)
    return ScaleAndZero.at(op, 3).quantize(build, channels_last(build, y) if is_last else y, op.input().info.dtype)


@handles("QLinearAdd", "QLinearMul", domain=MICROSOFT)
def arithmetic(op: Operator, build: Builder) -> Tensor:
    y = build.binary(ADD if op.kind == "QLinearAdd" else MUL, _real(op, build, 0), _real(op, build, 3))
    return ScaleAndZero.at(op, 6).quantize(build, y, op.input().info.dtype)


@handles("QLinearConcat", domain=MICROSOFT)
def concat(op: Operator, build: Builder) -> Tensor:
    output, dtype = ScaleAndZero.at(op, 0), op.input(2).info.dtype
    parts = [output.quantize(build, _real(op, build, index), dtype) for index in range(2, len(op.values), 3)]
    return build.concat(parts, op.integer("axis"))


@handles("QLinearWhere", domain=MICROSOFT)
def select(op: Operator, build: Builder) -> Tensor:
    x, y = (ScaleAndZero.at(op, 7).quantize(build, _real(op, build, index), op.input(1).info.dtype) for index in (1, 4))
    return build.select(op.input(0), x, y)


def _real(op: Operator, build: Builder, index: int) -> Tensor:
    """An input that its scale and zero point follow."""
    return ScaleAndZero.at(op, index + 1).dequantize(build, op.input(index))
