"""Convolutions, matrix products, pooling, resizing and normalization, in either layout."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import layers
from ...core.arithmetic import round_steps
from ...core.errors import FormatError, UnsupportedError
from ...core.graph import Tensor
from ...core.layers import BinaryOperation, ReduceOperation, ResizeMethod
from ...core.tensor import FLOAT32, INT32, Encoding, TensorInfo
from ...schemas import conventions
from ...schemas.reader import Table
from .operation import Operation, read_directly, reads
from .tensors import read_constant, required

MAX_ADJUGATE_SIZE = 16


def _resize(d: Table) -> layers.Resize:
    method = ResizeMethod(d.get("method", "Bilinear"))
    return layers.Resize((d.targetHeight, d.targetWidth), method, d.alignCorners, d.halfPixelCenters)


def _normalization(d: Table) -> layers.Normalization:
    if d.normMethodType != "LocalBrightness":
        raise UnsupportedError(f"no release of Arm NN defines the method {d.normMethodType}")
    return layers.Normalization(d.normSize | 1, d.alpha, d.beta, d.k, across=d.normChannelType == "Across")


read_directly(
    1,
    {
        "L2Normalization": lambda d: layers.L2Normalization(d.eps),
        "Normalization": _normalization,
        "Resize": _resize,
        "ResizeBilinear": _resize,
    },
)


@reads("BatchNormalization")
def batch_normalization(op: Operation) -> Tensor:
    statistics = map(op.constant, ("mean", "variance", "beta", "gamma"))
    return op.apply(layers.BatchNormalization(op.descriptor.eps), *op.operands(1), *statistics)


@reads("InstanceNormalization")
def instance_normalization(op: Operation) -> Tensor:
    gamma, beta = (Tensor.constant(np.array(op.descriptor[name], FLOAT32)) for name in ("gamma", "beta"))
    return op.apply(layers.InstanceNormalization(op.descriptor.eps), *op.operands(1), gamma, beta)


@reads("DetectionPostProcess")
def detection(op: Operation) -> Sequence[Tensor]:
    parameters = {name: op.descriptor[field] for name, field in conventions.DETECTION_FIELDS.items()}
    scales = tuple(op.descriptor[field] for field in conventions.DETECTION_SCALES)
    layer = layers.DetectionPostProcess(**parameters, scales=scales)
    return op.build.add_many(layer, *op.operands(2), op.constant("anchors"))


def _each_axis(descriptor: Table, fields: Sequence[str], default: int = 1) -> tuple[int, ...]:
    return tuple(descriptor.get(field, default) for field in fields[0 if "strideZ" in descriptor else 1 :])


def _sliding(descriptor: Table) -> dict[str, Any]:
    before, after = (_each_axis(descriptor, fields) for fields in (conventions.PADS_BEFORE, conventions.PADS_AFTER))
    return {
        "stride": _each_axis(descriptor, conventions.STRIDES),
        "dilation": _each_axis(descriptor, conventions.DILATIONS),
        "padding": tuple(zip(before, after, strict=True)),
    }


@reads("Pooling2d", "Pooling3d")
def pooling(op: Operation) -> Tensor:
    (x,), d = op.operands(1), op.descriptor
    kind = layers.Pooling2d if op.kind == "Pooling2d" else layers.Pooling3d
    algorithm, window = layers.PoolingAlgorithm(d.poolType), _each_axis(d, conventions.WINDOW)
    layer = kind(algorithm, window, d.paddingMethod == "IgnoreValue", d.outputShapeRounding == "Ceiling", **_sliding(d))
    sizes = x.info.shape_of_rank(len(window) + 2)[slice(2, None) if op.is_channels_first else slice(1, -1)]
    if not any(layer.stride):  # Global pooling: the window takes one place.
        layer = replace(layer, stride=tuple(size + sum(pair) for size, pair in zip(sizes, layer.padding, strict=True)))
        layer = replace(layer, ceil=False)
    if not layer.ceil:
        # Even when rounding down, Arm NN drops a last window that starts beyond the input.
        axes = zip(sizes, layer.positions(sizes, window), layer.stride, layer.padding, strict=True)
        trimmed = [(a, max(0, b - step) if (n - 1) * step >= a + size else b) for size, n, step, (a, b) in axes]
        layer = replace(layer, padding=tuple(trimmed))
    return op.apply(layer, x)


def _operands(op: Operation) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Data, weights and maybe a bias. Whether they are inline varies by layer in the files of some releases."""
    has_bias = op.descriptor.biasEnabled
    if op.table.get("weights") is None:
        x, weights, *bias = op.operands(2 + has_bias)
        return x, weights, bias
    is_old_depthwise = op.kind == "DepthwiseConvolution2d" and op.has_old_depthwise_order
    weights = _old_depthwise_weights(op.table.weights) if is_old_depthwise else op.constant("weights")
    return op.operands(1)[0], weights, [op.constant("biases")] if has_bias else []


def _old_depthwise_weights(stored: Table) -> Tensor:
    """[multiplier, channels, height, width], whose scales, if there are several, are in the order of the output."""
    info = required(stored.info, "the description of the weights")
    if len(info.dimensions) != 4:
        raise FormatError(f"the weights have shape {list(info.dimensions)}, but must have 4 dimensions")
    multiplier, channels, height, width = info.dimensions
    described = Table(info, dimensions=(1, height, width, channels * multiplier), quantizationDim=3)
    weights = read_constant(Table(stored, info=described), "the weights")
    assert weights.value is not None
    return Tensor(
        weights.info, value=weights.value.reshape(info.dimensions).transpose(2, 3, 1, 0).reshape(weights.shape)
    )


def _weighted(op: Operation, layer: layers.Weighted, x: Tensor, weights: Tensor, bias: list[Tensor]) -> Tensor:
    return op.apply(layer, x, weights, *(_in_units_of_the_sum(op, tensor, x.info, weights.info) for tensor in bias))


def _in_units_of_the_sum(op: Operation, bias: Tensor, x: TensorInfo, weights: TensorInfo) -> Tensor:
    """An integer bias should be in those units already, but Arm NN goes by its own scale where that differs."""
    if not bias.info.quantization:
        return bias
    if bias.value is not None and bias.info.dtype == INT32 and weights.quantization and not x.is_per_axis:
        given, wanted = np.array(bias.info.quantization.scales), x.scale * np.array(weights.quantization.scales)
        if (
            {given.size, wanted.size} <= {1, bias.info.size}
            and wanted.all()
            and not np.allclose(given, wanted, 1e-3, 0)
        ):
            steps = bias.value.ravel() * given / wanted
            return Tensor.constant(round_steps(steps, TensorInfo(steps.shape, INT32)))
    return op.relabelled(bias, Encoding(bias.info.dtype))


@reads("Convolution2d")
def convolution(op: Operation) -> Tensor:
    x, weights, bias = _operands(op)
    return _weighted(op, layers.Convolution2d(**_sliding(op.descriptor)), x, op.channels_last(weights), bias)


@reads("DepthwiseConvolution2d")
def depthwise_convolution(op: Operation) -> Tensor:
    return _weighted(op, layers.DepthwiseConvolution2d(**_sliding(op.descriptor)), *_operands(op))


@reads("Convolution3d")
def convolution_3d(op: Operation) -> Tensor:
    x, weights, bias = _operands(op)
    weights.info.shape_of_rank(5, "weight tensor")
    weights = op.transposed(weights, (4, 0, 1, 2, 3))
    return _weighted(op, layers.Convolution3d(**_sliding(op.descriptor)), x, weights, bias)


@reads("TransposeConvolution2d")
def transpose_convolution(op: Operation) -> Tensor:
    x, weights, bias = _operands(op)
    layer, weights = layers.TransposeConvolution2d(**_sliding(op.descriptor)), op.channels_last(weights)
    if op.outputs[0].is_complete:
        # An explicit output shape survives only on the output slot.
        spatial = slice(2, 4) if op.is_channels_first else slice(1, 3)
        natural = layer.output_sizes(x.info.shape_of_rank(4)[spatial], weights.info.shape_of_rank(4, "weights")[1:3])
        axes = zip(layer.padding, natural, op.outputs[0].info.shape_of_rank(4, "output")[spatial], strict=True)
        layer = replace(layer, padding=tuple((before, after + size - wanted) for (before, after), size, wanted in axes))
    return _weighted(op, layer, x, weights, bias)


@reads("FullyConnected")
def fully_connected(op: Operation) -> Tensor:
    x, weights, bias = _operands(op)
    weights.info.shape_of_rank(2, "weight tensor")
    weights = weights if op.descriptor.transposeWeightsMatrix else op.transposed(weights, (1, 0))
    y = _weighted(op, layers.FullyConnected(), op.build.reshape(x, (-1, weights.shape[1])), weights, bias)
    declared = op.outputs[0]
    return op.build.reshape(y, declared.info.shape) if declared.is_complete else y


@reads("BatchMatMul")
def batch_matmul(op: Operation) -> Tensor:
    """With channels last, the matrices lie in the two axes before the channels."""
    x, y = (_matrices(op, tensor, side) for tensor, side in zip(op.operands(2), "XY", strict=True))
    product = op.apply(layers.BatchMatMul(), x, y)
    rank = product.info.rank
    is_channels_last = op.descriptor.dataLayoutX in ("NHWC", "NDHWC")
    return op.transposed(product, (*range(rank - 3), rank - 2, rank - 1, rank - 3)) if is_channels_last else product


def _matrices(op: Operation, x: Tensor, side: str) -> Tensor:
    rank, descriptor = x.info.rank, op.descriptor
    is_channels_last = descriptor[f"dataLayout{side}"] in ("NHWC", "NDHWC")
    if rank < 2 + is_channels_last:
        raise FormatError(f"an operand of {list(x.shape)} holds no matrix")
    if is_channels_last:
        x = op.transposed(x, (*range(rank - 3), rank - 1, rank - 3, rank - 2))
    if descriptor[f"transpose{side}"]:
        x = op.transposed(x, (*range(rank - 2), rank - 1, rank - 2))
    if descriptor["adjointX"] or descriptor["adjointY"]:
        x = op.widened(x)
    return _adjugate(op.build, x) if descriptor[f"adjoint{side}"] else x


def _adjugate(build: layers.Builder, x: Tensor) -> Tensor:
    """Arm NN's adjoint is the classical one, the transposed cofactors. This is Faddeev and LeVerrier's recurrence."""
    size = x.shape[-1]
    if size != x.shape[-2] or size > MAX_ADJUGATE_SIZE:
        raise UnsupportedError(f"the adjoint needs squares of at most {MAX_ADJUGATE_SIZE} rows, not {list(x.shape)}")
    x = build.convert(x, Encoding(np.dtype(np.float64)))  # The recurrence cancels large terms.
    identity = Tensor.constant(np.eye(size))
    term = build.add(layers.BroadcastTo(x.shape), identity)
    for step in range(1, size):
        product = build.add(layers.BatchMatMul(), x, term)
        trace = build.reduce(ReduceOperation.SUM, build.binary(BinaryOperation.MUL, product, identity), (-2, -1))
        diagonal = build.binary(BinaryOperation.MUL, build.binary(BinaryOperation.DIV, trace, step), identity)
        term = build.binary(BinaryOperation.SUB, diagonal, product)
    return build.convert(term, Encoding(FLOAT32))
