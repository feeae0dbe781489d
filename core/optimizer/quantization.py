"""Turns float layers between Dequantize and Quantize, as ONNX writes them, into quantized layers.

Whatever leaves the quantized domain sinks below the layers that only move values, and Quantize rises to meet it.
"""

import math
from dataclasses import replace

import numpy as np

from ..graph import Node, Tensor
from ..layer import Layer
from ..layers import (
    Activation,
    BinaryOperation,
    Cast,
    Concat,
    Dequantize,
    ElementwiseBinary,
    ElementwiseUnary,
    Gather,
    Pad,
    PaddingMode,
    Pooling,
    PoolingAlgorithm,
    Quantize,
    Reduce,
    Reshape,
    Resize,
    Slice,
    Softmax,
    Transpose,
    Weighted,
)
from ..tensor import FLOAT32, FLOAT64, INT32, Encoding, Quantization
from .axes import transposed_weights
from .driver import Replacement, Rewrite, Rewriter, producer, rewrite
from .folding import constant_value
from .windows import sees_input_everywhere

_QUANTIZABLE = (Activation, ElementwiseBinary, ElementwiseUnary, Pooling, Reduce, Resize, Softmax, Weighted)

MAX_BIAS = 2**30
"""Leaves half of an int32 for the sum itself."""
MAX_BIAS_ERROR = 1 / 8
"""How far rounding a bias to units of the sum may move it, in steps of the output."""


def is_exit(node: Node) -> bool:
    """Whether a node gives the real values of a quantized tensor, or its stored ones as plain integers."""
    if not isinstance(node.layer, Dequantize | Cast) or not (x := node.inputs[0].info).quantization:
        return False
    return isinstance(node.layer, Dequantize) or node.layer.to == Encoding(x.dtype)


def sparing_exits(original: Rewrite) -> Rewrite:
    """The same rewrite, except that it leaves alone the exits that the rewrites of this file look for."""
    return rewrite(*original.kinds)(
        lambda layer, node, build: None if is_exit(node) else original.function(layer, node, build)
    )


@rewrite(Concat, Gather, Pad, Pooling, Reshape, Slice, Transpose)
def sink_exit(layer: Layer, node: Node, build: Rewriter) -> Replacement:
    """f(Dequantize(x)) -> Dequantize(f(x)), where f only moves or picks values. So a gathered table stays small."""
    count = len(node.inputs) if isinstance(layer, Concat) else 1
    exits = [x.producer for x in node.inputs[:count] if x.producer and is_exit(x.producer)]
    if len(exits) < count or len({(each.layer, each.inputs[0].info.encoding) for each in exits}) > 1:
        return None
    first, source = exits[0], exits[0].inputs[0].info
    if source.is_per_axis or node.output.info.encoding != first.output.info.encoding:
        return None
    if isinstance(layer, Pad) and isinstance(first.layer, Dequantize):
        if layer.mode is PaddingMode.CONSTANT and layer.value != 0:
            return None
        layer = replace(layer, value=source.zero_point)
    if isinstance(layer, Pooling) and not (
        layer.algorithm is PoolingAlgorithm.MAX
        and source.dtype.itemsize == 1
        and sees_input_everywhere(layer, source.shape)
    ):
        return None
    moved = build.add(layer, *(each.inputs[0] for each in exits), *node.inputs[count:])
    return Rewriter(first.origin).add(first.layer, moved)


@rewrite(Reshape, Transpose)
def rearrange_channel_weights(layer: Reshape | Transpose, node: Node, build: Rewriter) -> Replacement:
    """f(Dequantize(constant)) -> Dequantize(f(constant)), for scales along an axis that f keeps whole."""
    dequantize = producer(node.inputs[0], Dequantize)
    if not dequantize or not (weights := dequantize.inputs[0]).info.is_per_axis:
        return None
    if isinstance(layer, Transpose):
        moved = transposed_weights(build, weights, layer.permutation)
    else:
        moved = _reshaped_weights(weights, layer)
    return moved and Rewriter(dequantize.origin).add(dequantize.layer, moved)


def _reshaped_weights(weights: Tensor, layer: Reshape) -> Tensor | None:
    quantization = weights.info.quantization
    if weights.value is None or quantization is None:
        return None
    place = math.prod(weights.shape[: quantization.axis]), len(quantization.scales)
    axes = (axis for axis, size in enumerate(layer.shape) if (math.prod(layer.shape[:axis]), size) == place)
    axis = next(axes, None)
    return (
        None if axis is None else Tensor.constant(weights.value.reshape(layer.shape), replace(quantization, axis=axis))
    )


@rewrite(Gather)
def gather_rows_and_their_scales(layer: Gather, node: Node, build: Rewriter) -> Replacement:
    """Gather(Dequantize(a table with a scale for each row)) -> the gathered rows times their gathered scales."""
    dequantize, indices = producer(node.inputs[0], Dequantize), node.inputs[1]
    if not dequantize or node.output.info.dtype != FLOAT32 or layer.batch_dims:
        return None
    table = dequantize.inputs[0]
    quantization = table.info.quantization
    if table.value is None or table.value.itemsize > 2 or not quantization or quantization.axis != layer.axis:
        return None
    scales, zero_points = quantization.along(table.info.rank)
    rows = build.add(Cast(Encoding(FLOAT32)), build.add(layer, Tensor.constant(table.value), indices))
    if zero_points.any():
        offsets = build.add(layer, Tensor.constant(zero_points.astype(FLOAT32)), indices)
        rows = build.binary(BinaryOperation.SUB, rows, offsets)
    return build.binary(BinaryOperation.MUL, rows, build.add(layer, Tensor.constant(scales), indices))


@rewrite(Quantize)
def merge_conversions(layer: Quantize, node: Node, build: Rewriter) -> Replacement:
    """Quantize(Dequantize(x)) -> Quantize(x), which is idle if the two encodings agree."""
    x = _quantized(node.inputs[0])
    return x and build.add(layer, x)


@rewrite(Quantize)
def quantize_parts(layer: Quantize, node: Node, build: Rewriter) -> Replacement:
    """Quantize(Concat(x, y)) -> Concat(Quantize(x), Quantize(y)), for floats."""
    concat = build.sole_producer(node.inputs[0], Concat)
    if not concat or not concat.output.info.is_float or node.output.info.is_per_axis:
        return None
    return Rewriter(concat.origin).add(concat.layer, *(build.add(layer, part) for part in concat.inputs))


@rewrite(Quantize)
def quantize_layer(layer: Quantize, node: Node, build: Rewriter) -> Replacement:
    """Quantize(f(Dequantize(x), ...)) -> f(x, ...) in 8 bits. A clamp before the Quantize stays behind f."""
    last = build.sole_producer(node.inputs[0], *_QUANTIZABLE)
    if not last or layer.to.dtype.itemsize != 1 or node.output.info.is_per_axis:
        return None
    if result := _in_8_bits(last, layer.to, build):
        return result
    if not (isinstance(last.layer, Activation) and last.layer.bounds) or last.output.info.dtype != FLOAT32:
        return None
    first = build.sole_producer(last.inputs[0], *_QUANTIZABLE)
    result = _in_8_bits(first, layer.to, build) if first else None
    return result and Rewriter(last.origin).add(last.layer, result)


def _in_8_bits(node: Node, encoding: Encoding, build: Rewriter) -> Tensor | None:
    is_weighted = isinstance(node.layer, Weighted)
    operands, bias = (node.inputs[:2], node.inputs[2:]) if is_weighted else (node.inputs, ())
    inputs = [x for x in map(_quantized, operands) if x]
    if len(inputs) < len(operands) or node.output.info.dtype != FLOAT32:
        return None
    if isinstance(node.layer, Weighted) and not _fits_as_weights(inputs[1], node.layer):
        return None
    if any(x.info.dtype != encoding.dtype or x.info.is_per_axis for x in inputs[: 1 if is_weighted else None]):
        return None
    if bias:
        if not (sums := _bias_in_sum_units(bias[0], inputs[0], inputs[1], encoding)):
            return None
        inputs.append(sums)
    return build.absorbing(node).add(node.layer, *inputs, into=encoding)


def _quantized(tensor: Tensor) -> Tensor | None:
    """The quantized tensor that this one holds the exact real values of."""
    node = producer(tensor, Dequantize)
    return node.inputs[0] if node and node.inputs[0].info.quantization and tensor.info.dtype == FLOAT32 else None


def _fits_as_weights(weights: Tensor, layer: Weighted) -> bool:
    quantization = weights.info.quantization
    axes = (None, layer.channel_axis % weights.info.rank)
    return weights.info.dtype.itemsize == 1 and quantization is not None and quantization.axis in axes


def _bias_in_sum_units(bias: Tensor, x: Tensor, weights: Tensor, output: Encoding) -> Tensor | None:
    if (real := constant_value(bias)) is None:
        return None
    units = x.info.scale * _scales(weights.info.quantization)
    with np.errstate(all="ignore"):
        counts = np.nan_to_num(np.rint(real.astype(FLOAT64) / units))
        is_close = np.abs(counts * units - real) <= MAX_BIAS_ERROR * _scales(output.quantization)
    return Tensor.constant(counts.astype(INT32)) if (is_close & (np.abs(counts) <= MAX_BIAS)).all() else None


def _scales(quantization: Quantization | None) -> np.typing.NDArray[np.float64]:
    return np.array(quantization.scales if quantization else [1.0])


REWRITES = (
    sink_exit,
    rearrange_channel_weights,
    gather_rows_and_their_scales,
    merge_conversions,
    quantize_parts,
    quantize_layer,
)
