"""Convolutions, matrix products, pooling, resizing and normalization. All are written channels-last."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import layers
from ..core.graph import Node, Tensor
from ..core.optimizer.folding import value_of
from ..core.tensor import FLOAT32, INT8, INT32, UINT8, Array, Quantization, Shape
from ..schemas import conventions
from .emitter import FLOAT, MAX_PIECES, QUANTIZED, REAL, ReleaseBuilder, need, need_alike, writes
from .tensors import constant_table


def _each_axis(fields: Sequence[str], values: Shape) -> dict[str, Any]:
    return dict(zip(fields[-len(values) :], values, strict=True))


def _sliding(layer: layers.Sliding) -> dict[str, Any]:
    before, after = zip(*layer.padding, strict=True)
    descriptor = _each_axis(conventions.PADS_BEFORE, before) | _each_axis(conventions.PADS_AFTER, after)
    layout = "NHWC" if len(layer.stride) == 2 else "NDHWC"
    return descriptor | _each_axis(conventions.STRIDES, layer.stride) | {"dataLayout": layout}


def _operands(node: Node, out: ReleaseBuilder) -> list[Tensor]:
    """The weights and maybe the bias, which in a file carries the scale of the sum."""
    x, weights, *bias = node.inputs
    if x.info.is_float:
        out.takes(FLOAT, weights, *bias)
        return [weights, *bias]
    out.takes(REAL)
    fits = weights.info.dtype in ((INT8, UINT8) if x.info.dtype.itemsize == 1 else (x.info.dtype,))
    need(fits, f"it mixes {x.info.dtype} data and {weights.info.dtype} weights")
    need(weights.info.quantization, "the weights have no scale")
    assert weights.info.quantization
    if not bias:
        return [weights]
    need(bias[0].info.dtype == INT32 and bias[0].is_static, "the bias must be an int32 constant")
    scales = np.float32(x.info.scale) * np.array(weights.info.quantization.scales, FLOAT32)
    need(scales.all() and np.isfinite(scales).all(), "the scale of a sum is zero or infinite")
    return [weights, Tensor.constant(value_of(bias[0]), Quantization.of(scales, axis=0))]


def _store_weighted(out: ReleaseBuilder, descriptor: dict[str, Any], weights: Tensor, *bias: Tensor) -> Tensor:
    kind, x = out.node.layer.kind, out.node.inputs[0]
    descriptor = descriptor | {"biasEnabled": bool(bias)}
    if kind != "TransposeConvolution2d" and (kind == "Convolution3d" or not out.release.is_old):
        return out.store(kind, descriptor, inputs=[x, weights, *bias])
    biases = out.constant(bias[0], "bias") if bias else None
    return out.store(kind, descriptor, inputs=[x], weights=out.constant(weights, "weights"), biases=biases)


def _rearranged(weights: Tensor, values: Array, channel_axis: int) -> Tensor:
    quantization = weights.info.quantization
    if quantization and weights.info.is_per_axis:
        quantization = replace(quantization, axis=channel_axis)
    return Tensor.constant(values, quantization)


@writes(layers.Convolution2d, layers.Convolution3d)
def convolution(layer: layers.Convolution, node: Node, out: ReleaseBuilder) -> Tensor:
    if layer.groups > 1:
        return _group_by_group(layer, node, out)
    weights, *bias = _operands(node, out)
    if layer.dimensions == 3:
        weights = _rearranged(weights, np.moveaxis(value_of(out.constant(weights, "weights")), 0, 4), 4)
    return _store_weighted(out, _sliding(layer) | _each_axis(conventions.DILATIONS, layer.dilation), weights, *bias)


def _group_by_group(layer: layers.Convolution, node: Node, out: ReleaseBuilder) -> Tensor:
    need(layer.groups <= MAX_PIECES, f"there are no groups, and {layer.groups} convolutions are too many")
    (x, *parameters), groups = node.inputs, layer.groups
    data = out.split(x, -1, [x.shape[-1] // groups] * groups)
    operands = zip(data, *(_shares(out.constant(p, "weights and bias"), groups) for p in parameters), strict=True)
    into = node.output.info.encoding
    return out.concat([out.add(replace(layer, groups=1), *group, into=into) for group in operands], -1)


def _shares(tensor: Tensor, count: int) -> list[Tensor]:
    """Equal runs of output channels, each with its own scales."""
    quantization, values = tensor.info.quantization, np.split(value_of(tensor), count)
    if not (quantization and tensor.info.is_per_axis):
        return [Tensor.constant(value, quantization) for value in values]
    scales = np.split(np.array(quantization.scales), count)
    return [Tensor.constant(v, Quantization.of(s, axis=0)) for v, s in zip(values, scales, strict=True)]


@writes(layers.DepthwiseConvolution2d)
def depthwise_convolution(layer: layers.DepthwiseConvolution2d, node: Node, out: ReleaseBuilder) -> Tensor:
    weights, *bias = _operands(node, out)
    descriptor = _sliding(layer) | _each_axis(conventions.DILATIONS, layer.dilation)
    if not out.release.is_old:
        return _store_weighted(out, descriptor, weights, *bias)
    # The old order is [multiplier, channels, height, width]. Its scales name axis 0, yet follow the output.
    x, (_, height, width, filters) = node.inputs[0], weights.shape
    values = value_of(out.constant(weights, "weights")).reshape(height, width, x.shape[3], -1).transpose(3, 2, 0, 1)
    stored = constant_table(_rearranged(weights, values.reshape(filters, -1), 0), dimensions=values.shape)
    biases = out.constant(bias[0], "bias") if bias else None
    return out.store(layer.kind, descriptor | {"biasEnabled": bool(bias)}, inputs=[x], weights=stored, biases=biases)


@writes(layers.TransposeConvolution2d)
def transpose_convolution(layer: layers.TransposeConvolution2d, node: Node, out: ReleaseBuilder) -> Tensor:
    """Arm NN's has neither dilation nor negative padding. Taps of zero stand for both."""
    if layer.groups > 1:
        return _group_by_group(layer, node, out)
    need(node.output.shape[0] == 1 or not out.release.is_old, "it takes a batch of 1")
    weights, *bias = _operands(node, out)
    weights, (filters, *window, depth) = out.constant(weights, "weights"), weights.shape
    added = [(max(0, -before), max(0, -after)) for before, after in layer.padding]
    sizes = [span + sum(pair) for span, pair in zip(layer.spans(tuple(window)), added, strict=True)]
    need(sizes[0] * sizes[1] <= MAX_PIECES * window[0] * window[1], f"its window would grow to {sizes}")
    zero = 0 if weights.info.is_per_axis else weights.info.zero_point
    values = np.full((filters, *sizes, depth), zero, weights.info.dtype)
    taps = (slice(a, size - b, gap) for (a, b), size, gap in zip(added, sizes, layer.dilation, strict=True))
    values[:, *taps] = value_of(weights)
    cropping = replace(layer, padding=tuple((max(0, before), max(0, after)) for before, after in layer.padding))
    return _store_weighted(out, _sliding(cropping), _rearranged(weights, values, 0), *bias)


@writes(layers.FullyConnected)
def fully_connected(layer: layers.FullyConnected, node: Node, out: ReleaseBuilder) -> Tensor:
    (x, *parameters), result = node.inputs, node.output
    if x.info.rank != 2:
        need(x.info.size, "a tensor is empty")
        rows = out.add(layer, out.reshape(x, (-1, x.shape[-1])), *parameters, into=result.info.encoding)
        return out.reshape(rows, result.shape)
    if x.info.quantization and (parameters[0].info.is_per_axis or parameters[0].info.dtype != x.info.dtype):
        return _as_convolution(node, out)
    descriptor = {"transposeWeightsMatrix": True, "constantWeights": all(p.is_static for p in parameters)}
    return _store_weighted(out, descriptor, *_operands(node, out))


def _as_convolution(node: Node, out: ReleaseBuilder) -> Tensor:
    """Unlike FullyConnected, it takes weights of another type than the data's, and a scale for each channel."""
    (x, weights, *bias), result = node.inputs, node.output
    filters = _rearranged(weights, value_of(out.constant(weights, "weights"))[:, None, None], 0)
    row = out.reshape(x, (1, 1, *x.shape))
    return out.reshape(out.add(layers.Convolution2d(), row, filters, *bias, into=result.info.encoding), result.shape)


@writes(layers.BatchMatMul)
def batch_matmul(layer: layers.BatchMatMul, node: Node, out: ReleaseBuilder) -> Tensor:
    x, y = node.inputs
    if y.is_static and y.info.rank == 2 and (out.release.is_old or y.info.is_per_axis or y.info.dtype != x.info.dtype):
        return out.add(layers.FullyConnected(), x, _rearranged(y, value_of(y).T, 0), into=node.output.info.encoding)
    out.takes(REAL, y)
    rank = node.output.info.rank
    return out.store("BatchMatMul", {}, inputs=[out.reshape(v, (1,) * (rank - v.info.rank) + v.shape) for v in (x, y)])


@writes(layers.Pooling2d, layers.Pooling3d)
def pooling(layer: layers.Pooling, node: Node, out: ReleaseBuilder) -> Tensor:
    out.takes(REAL)
    sizes = node.inputs[0].shape[1:-1]
    is_misread = layer.algorithm is layers.PoolingAlgorithm.L2 and not out.release.heeds_all_fields
    need(not is_misread, "20.08 misreads L2, so it takes a later target")
    need(set(layer.dilation) == {1}, "it has no dilation")
    need(layer.counts(sizes, with_padding=False).all(), "a window holds only padding")
    fits = (window <= size + sum(pair) for window, size, pair in zip(layer.window, sizes, layer.padding, strict=True))
    need(all(fits), "the window is larger than the padded input")
    descriptor = {
        "poolType": layer.algorithm.value,
        "outputShapeRounding": "Ceiling" if layer.ceil else "Floor",
        "paddingMethod": "IgnoreValue" if layer.count_padding else "Exclude",
    }
    return out.store(layer.kind, descriptor | _sliding(layer) | _each_axis(conventions.WINDOW, layer.window))


@writes(layers.Resize)
def resize(layer: layers.Resize, node: Node, out: ReleaseBuilder) -> Tensor:
    out.takes(REAL)
    need(not (layer.align_corners and layer.half_pixel_centers), "it cannot both align corners and centre pixels")
    descriptor = {"targetHeight": layer.size[0], "targetWidth": layer.size[1], "method": layer.method.value}
    placement = {"alignCorners": layer.align_corners, "halfPixelCenters": layer.half_pixel_centers}
    return out.store("Resize", descriptor | placement | {"dataLayout": "NHWC"})


def _takes_images(node: Node, out: ReleaseBuilder, *others: Tensor) -> None:
    out.takes(REAL, *others)
    need(node.output.info.rank == 4, "it takes only images")


@writes(layers.BatchNormalization)
def batch_normalization(layer: layers.BatchNormalization, node: Node, out: ReleaseBuilder) -> Tensor:
    x, *statistics = node.inputs
    _takes_images(node, out, *statistics)
    inline = {n: out.constant(t, n) for n, t in zip(("mean", "variance", "beta", "gamma"), statistics, strict=True)}
    return out.store(layer.kind, {"eps": layer.epsilon, "dataLayout": "NHWC"}, inputs=[x], **inline)


@writes(layers.InstanceNormalization)
def instance_normalization(layer: layers.InstanceNormalization, node: Node, out: ReleaseBuilder) -> Tensor:
    x, *parameters = node.inputs
    _takes_images(node, out)
    need(x.info.is_float, "it takes only floats")
    need_alike(FLOAT, *parameters)
    gamma, beta = (np.unique(value_of(out.constant(parameter, "gamma and beta"))) for parameter in parameters)
    descriptor = {"eps": layer.epsilon, "dataLayout": "NHWC"}
    if gamma.size == beta.size == 1:
        return out.store(layer.kind, descriptor | {"gamma": gamma.item(), "beta": beta.item()}, inputs=[x])
    out.takes((FLOAT32,), *parameters)
    standard = out.store(layer.kind, descriptor | {"gamma": 1, "beta": 0}, inputs=[x])
    return out.binary(
        layers.BinaryOperation.ADD, out.binary(layers.BinaryOperation.MUL, standard, parameters[0]), parameters[1]
    )


@writes(layers.L2Normalization)
def l2_normalization(layer: layers.L2Normalization, node: Node, out: ReleaseBuilder) -> Tensor:
    (x,), result = node.inputs, node.output
    if x.info.rank != 4:
        need(x.info.size, "a tensor is empty")
        image = out.add(layer, out.reshape(x, (-1, 1, 1, x.shape[-1])), into=result.info.encoding)
        return out.reshape(image, result.shape)
    out.takes(REAL)
    return out.store(layer.kind, {"eps": layer.epsilon, "dataLayout": "NHWC"})


@writes(layers.Normalization)
def normalization(layer: layers.Normalization, node: Node, out: ReleaseBuilder) -> Tensor:
    _takes_images(node, out)
    # Arm NN's reference kernel stores the result as the input is stored, and takes Within for channels-first.
    need(node.inputs[0].info == node.output.info, "it cannot change the quantization")
    need(layer.size % 2 and layer.size < 2**31, f"its window cannot have the size {layer.size}")
    descriptor = {"normSize": layer.size, "alpha": layer.alpha, "beta": layer.beta, "k": layer.k}
    if layer.across:
        return out.store(layer.kind, descriptor | {"normChannelType": "Across", "dataLayout": "NHWC"})
    x = out.transpose(node.inputs[0], (0, 3, 1, 2))
    within = descriptor | {"normChannelType": "Within", "dataLayout": "NCHW"}
    return out.transpose(out.store(layer.kind, within, inputs=[x], outputs=[x.info]), (0, 2, 3, 1))


@writes(layers.DetectionPostProcess)
def detection(layer: layers.DetectionPostProcess, node: Node, out: ReleaseBuilder) -> Sequence[Tensor]:
    boxes, scores, anchors = node.inputs
    for tensor in node.inputs:
        need_alike((FLOAT32, *QUANTIZED), tensor)
    need(boxes.shape[2] == 4 and scores.shape[2] == layer.classes + 1, "it needs 4 coordinates and a background class")
    need(layer.max_classes_per_detection == 1, "Arm NN keeps only one class of each detection")
    descriptor = {field: getattr(layer, name) for name, field in conventions.DETECTION_FIELDS.items()}
    descriptor |= dict(zip(conventions.DETECTION_SCALES, layer.scales, strict=True))
    return out.store_many(layer.kind, descriptor, inputs=[boxes, scores], anchors=out.constant(anchors, "anchors"))
