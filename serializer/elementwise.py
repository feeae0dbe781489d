"""Arithmetic, conversions and reductions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core import layers
from ..core.graph import Node, Tensor
from ..core.layer import Layer
from ..core.layers import ActivationFunction, BinaryOperation, ReduceOperation, UnaryOperation
from ..core.tensor import BOOL, FLOAT16, FLOAT32, INT32, INTEGERS, UINT8, Encoding, Quantization, TensorInfo
from ..schemas.conventions import OLD_BINARY_LAYERS
from ..schemas.generated import ENUMS
from .emitter import FLOAT, QUANTIZED, REAL, ReleaseBuilder, as_float32, need, need_alike, writes

_OLD_BINARY_LAYERS = {operation: kind for kind, operation in OLD_BINARY_LAYERS.items()}


def _member(enumeration: str, name: str) -> str:
    need(name in ENUMS[enumeration][1], f"there is no {name}")
    return name


def _same_rank(node: Node, out: ReleaseBuilder) -> list[Tensor]:
    """Arm NN's layers broadcast only between equal ranks, and not every release evens them out."""
    rank = node.output.info.rank
    return [out.reshape(x, (1,) * (rank - x.info.rank) + x.shape) for x in node.inputs]


def _on_float32(node: Node, out: ReleaseBuilder) -> Tensor | None:
    """Arm NN does not mix types. A float32 result loses nothing if the operands are converted first."""
    if node.output.info.dtype != FLOAT32 or all(info.dtype == FLOAT32 for info in node.input_infos):
        return None
    need(all(info.dtype in REAL for info in node.input_infos), "it mixes types")
    return out.add(node.layer, *(out.convert(x, Encoding(FLOAT32)) for x in node.inputs))


@writes(layers.Activation)
def activation(layer: layers.Activation, node: Node, out: ReleaseBuilder) -> Tensor:
    if converted := _on_float32(node, out):
        return converted
    out.takes(REAL)
    (x,), name, a, b = node.inputs, layer.function.value, layer.a, layer.b
    match layer.function:
        case ActivationFunction.BOUNDED_RELU if layer.bounds == (0, math.inf):
            name, a = "ReLu", 0
        case ActivationFunction.BOUNDED_RELU:
            a, b = (_finite(bound, node.output.info) for bound in (a, b))
        case ActivationFunction.TANH:
            a = b = 1
        case ActivationFunction.SILU if x.info.dtype == FLOAT32:
            return out.binary(BinaryOperation.MUL, x, out.add(layers.Activation(ActivationFunction.SIGMOID), x))
    need(name != "SoftReLu", "Arm NN reads SoftReLu as Sigmoid")
    need(name != "Gelu" or out.release.is_named, "older releases read Gelu as Sigmoid, so it takes the target 24.11")
    return out.store("Activation", {"activationFunction": _member("ActivationFunction", name), "a": a, "b": b})


def _finite(bound: float, output: TensorInfo) -> float:
    """Arm NN's accelerated backends quantize the bounds, so an open one becomes the end of the output's range."""
    if not output.quantization or math.isfinite(bound):
        return bound
    limits = np.iinfo(output.dtype)
    return ((limits.max if bound > 0 else limits.min) - output.zero_point) * output.scale


@writes(layers.ElementwiseUnary)
def unary(layer: layers.ElementwiseUnary, node: Node, out: ReleaseBuilder) -> Tensor:
    if converted := _on_float32(node, out):
        return converted
    if layer.operation is UnaryOperation.FLOOR:
        out.takes(FLOAT)
        return out.store("Floor")
    operation = _member("UnaryOperation", layer.operation.value)
    out.takes((BOOL, *REAL))
    if not out.release.is_old:
        return out.store("ElementwiseUnary", {"operation": operation})
    # 20.08 has that layer too, but cannot read it from a file.
    if operation == "Neg":
        return out.store("Activation", {"activationFunction": "Linear", "a": -1, "b": -0.0})
    if operation == "Sqrt":
        return out.store("Activation", {"activationFunction": operation})
    need(operation in ("Abs", "Rsqrt"), f"there is no {operation}")
    return out.store(operation)


@writes(layers.ElementwiseBinary)
def binary(layer: layers.ElementwiseBinary, node: Node, out: ReleaseBuilder) -> Tensor:
    if converted := _on_float32(node, out):
        return converted
    name, inputs = layer.operation.value, _same_rank(node, out)
    out.takes((INT32, *REAL) if name in _OLD_BINARY_LAYERS else REAL, inputs[1])
    if layer.operation is BinaryOperation.PRELU:
        return out.store("Prelu", inputs=inputs)
    if out.release.is_old and name in _OLD_BINARY_LAYERS:
        return out.store(_OLD_BINARY_LAYERS[name], inputs=inputs)
    if out.release.is_old and name == "SqDiff" and node.output.info.dtype == FLOAT32:
        difference = out.binary(BinaryOperation.SUB, *inputs)
        return out.binary(BinaryOperation.MUL, difference, difference)
    need(not out.release.is_old, f"there is no {name}")
    return out.store("ElementwiseBinary", {"operation": _member("BinaryOperation", name)}, inputs=inputs)


@writes(layers.Comparison, layers.LogicalBinary)
def predicate(layer: layers.Comparison | layers.LogicalBinary, node: Node, out: ReleaseBuilder) -> Tensor:
    need_alike((BOOL, INT32, *REAL), *node.inputs)
    return out.store(layer.kind, {"operation": layer.operation.value}, inputs=_same_rank(node, out))


@writes(layers.Cast)
def cast(layer: layers.Cast, node: Node, out: ReleaseBuilder) -> Tensor:
    """Arm NN's goes through float32, and its backends differ on fractions and on values that do not fit."""
    (x,), dtype = node.inputs, layer.to.dtype
    if x.info == node.output.info:
        return x
    if (x.info.dtype, dtype) == (FLOAT16, FLOAT32):
        return out.add(layers.Dequantize(), x)
    if x.info.dtype == dtype and dtype in QUANTIZED and not node.output.info.is_per_axis:
        return out.store("Cast")  # It only gives the stored values another meaning.
    is_widening = x.info.dtype in QUANTIZED and dtype in INTEGERS and np.can_cast(x.info.dtype, dtype)
    need(dtype in FLOAT or is_widening, f"it casts {x.info.dtype} to {dtype} by other rules")
    need(not (x.info.is_per_axis or node.output.info.is_per_axis), "it does not take per-axis quantization")
    need(not any(info.quantization for info in (x.info, node.output.info)), "it casts only plain numbers alike")
    return out.store("Cast")


@writes(layers.Quantize)
def quantize(layer: layers.Quantize, node: Node, out: ReleaseBuilder) -> Tensor:
    need_alike(REAL, node.inputs[0])
    need_alike(QUANTIZED, node.output)
    return out.store("Quantize")


@writes(layers.Dequantize)
def dequantize(layer: layers.Dequantize, node: Node, out: ReleaseBuilder) -> Tensor:
    (x,) = node.inputs
    if x.info == node.output.info:
        return x
    # Arm NN's optimizer folds these itself, and in some releases forgets the scale.
    need(not (x.is_static and x.info.quantization), "Arm NN dequantizes constants wrongly; optimize or name a target")
    need_alike(QUANTIZED if out.release.is_old else (FLOAT16, *QUANTIZED), x)
    need_alike(FLOAT, node.output)
    return out.store("Dequantize")


@writes(layers.Softmax, layers.LogSoftmax)
def softmax(layer: layers.Softmax | layers.LogSoftmax, node: Node, out: ReleaseBuilder) -> Tensor:
    (x,), last = node.inputs, node.output.info.rank - 1
    if isinstance(layer, layers.LogSoftmax) and x.info.quantization:
        return out.convert(out.add(layer, out.convert(x, Encoding(FLOAT32))), node.output.info.encoding)
    out.takes(REAL)
    if isinstance(layer, layers.Softmax) and x.info.dtype == UINT8:
        is_standard = node.output.info.quantization == Quantization.of(1 / 256)
        need(is_standard, "Arm NN forces a uint8 result to scale 1/256 and zero point 0")
    if isinstance(layer, layers.Softmax) and layer.axis != last and not out.release.heeds_all_fields:
        swap = [{layer.axis: last, last: layer.axis}.get(axis, axis) for axis in range(last + 1)]
        swapped = out.add(replace(layer, axis=last), out.transpose(x, swap), into=node.output.info.encoding)
        return out.transpose(swapped, swap)
    beta = as_float32(layer.beta, "beta") if x.info.quantization else layer.beta
    return out.store(layer.kind, {"beta": beta, "axis": layer.axis - last - 1})


@writes(layers.Reduce)
def reduce(layer: layers.Reduce, node: Node, out: ReleaseBuilder) -> Tensor:
    out.takes(REAL, max_rank=4)
    need(layer.axes, "it reduces along no axis")
    descriptor = {"axis": layer.axes, "keepDims": layer.keep_dims}
    if layer.operation is ReduceOperation.MEAN:
        return out.store("Mean", descriptor)
    return out.store("Reduce", descriptor | {"reduceOperation": layer.operation.value})


@writes(layers.ArgMinMax)
def arg_min_max(layer: layers.ArgMinMax, node: Node, out: ReleaseBuilder) -> Tensor:
    need_alike((INT32, *REAL), node.inputs[0])
    return out.store("ArgMinMax", {"argMinMaxFunction": "Max" if layer.largest else "Min", "axis": layer.axis})


@writes(layers.Merge, layers.Switch)
def control_flow(layer: Layer, node: Node, out: ReleaseBuilder) -> Sequence[Tensor]:
    return out.store_many(layer.kind)
