"""Convolutions and matrix multiplications."""

import numpy as np

from ...arithmetic import centred, decode, encode, round_steps, sum_multipliers
from ...graph import Node
from ...layers import (
    BatchMatMul,
    BlockDequantize,
    BlockFullyConnected,
    Convolution,
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
    FullyConnected,
    TransposeConvolution2d,
)
from ...layers.coded import SMALLEST_PEAK
from ...tensor import FLOAT32, FLOAT64, INT64, Array, Shape
from .interpreter import on_stored_values
from .windows import taps


@on_stored_values(Convolution2d, Convolution3d)
def convolution(layer: Convolution, node: Node, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _operands(node, x, weights)
    sums = np.zeros(node.output.shape, x.dtype)
    for tap, pixels, places in taps(layer, x.shape[1:-1], weights.shape[1:-1], sums.shape[1:-1]):
        sums[places] += _grouped_product(x[pixels], weights, tap, layer.groups)
    return _finish(node, sums, bias)


@on_stored_values(TransposeConvolution2d)
def transpose_convolution(layer: Convolution, node: Node, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _operands(node, x, weights)
    sums = np.zeros(node.output.shape, x.dtype)
    # The same windows as a convolution's, with input and output changing places.
    for tap, pixels, places in taps(layer, sums.shape[1:-1], weights.shape[1:-1], x.shape[1:-1]):
        sums[pixels] += _grouped_product(x[places], weights, tap, layer.groups)
    return _finish(node, sums, bias)


@on_stored_values(DepthwiseConvolution2d)
def depthwise(layer: DepthwiseConvolution2d, node: Node, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _operands(node, x, weights)
    x = x.repeat(weights.shape[3] // x.shape[3], axis=3)
    sums = np.zeros(node.output.shape, x.dtype)
    for tap, pixels, places in taps(layer, x.shape[1:3], weights.shape[1:3], sums.shape[1:3]):
        sums[places] += x[pixels] * weights[0, *tap]
    return _finish(node, sums, bias)


@on_stored_values(FullyConnected)
def fully_connected(layer: FullyConnected, node: Node, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _operands(node, x, weights)
    return _finish(node, np.tensordot(x, weights, (-1, 1)), bias)


@on_stored_values(BlockDequantize)
def block_dequantize(layer: BlockDequantize, node: Node, codes: Array, scales: Array, zero_points: Array) -> Array:
    return layer.values(codes, scales, zero_points)


@on_stored_values(BlockFullyConnected)
def block_fully_connected(layer: BlockFullyConnected, node: Node, x: Array, *parameters: Array) -> Array:
    weights = BlockDequantize(layer.bits, layer.block, x.shape[-1]).values(*parameters[:3])
    rows = x.astype(FLOAT32)
    sums = np.tensordot(_rounded(layer, rows) if layer.rounds_input else rows, weights, (-1, 1))
    return encode(sums + parameters[3].astype(FLOAT32) if parameters[3:] else sums, node.output.info)


def _rounded(layer: BlockFullyConnected, x: Array) -> Array:
    depth = x.shape[-1]
    rows = np.pad(x.reshape(-1, depth), ((0, 0), (0, -depth % layer.block)))
    blocks = rows.reshape(-1, layer.block)
    above, below = (side.max(1, keepdims=True, initial=0) for side in (blocks, -blocks))
    peaks = np.maximum(above + below if layer.spans_range else np.maximum(above, below), np.float32(SMALLEST_PEAK))
    rounded = np.rint(blocks * (np.float32(layer.input_steps) / peaks)) * (peaks * np.float32(1 / layer.input_steps))
    return np.asarray(rounded).reshape(rows.shape)[:, :depth].reshape(x.shape)


@on_stored_values(BatchMatMul)
def batch_matmul(layer: BatchMatMul, node: Node, x: Array, y: Array) -> Array:
    return _finish(node, np.matmul(*_operands(node, x, y)), None)


def _grouped_product(x: Array, weights: Array, tap: Shape, groups: int) -> Array:
    """Every pixel times the weights of one tap, each group of channels on its own."""
    filters, depth = weights.shape[0], weights.shape[-1]
    rows = x.reshape(np.prod(x.shape[:-1]), groups, depth).transpose(1, 0, 2)
    matrices = (
        np.ascontiguousarray(np.moveaxis(weights, 0, -2)[tap])
        .reshape(groups, filters // groups, depth)
        .transpose(0, 2, 1)
    )
    return np.asarray(rows @ matrices).transpose(1, 0, 2).reshape(*x.shape[:-1], filters)


def _operands(node: Node, x: Array, weights: Array) -> tuple[Array, Array]:
    x_info, weight_info = node.input_infos[:2]
    if x_info.is_float:
        return decode(x, x_info), decode(weights, weight_info)
    # Matrices multiply far faster in floats than in integers, and exactly as long as every sum fits the mantissa.
    terms = x.shape[-1] if isinstance(node.layer, BatchMatMul) else weights.size // node.output.shape[-1]
    largest = terms * 256 ** (x.itemsize + weights.itemsize)
    exact = FLOAT32 if largest <= 2**24 else FLOAT64 if largest <= 2**53 else INT64
    return centred(x, x_info).astype(exact), centred(weights, weight_info).astype(exact)


def _finish(node: Node, sums: Array, bias: Array | None) -> Array:
    (x, weights, *_), output = node.input_infos, node.output.info
    if x.is_float:
        return encode(sums if bias is None else sums + decode(bias, node.inputs[2].info), output)
    sums = sums.astype(INT64) + (0 if bias is None else bias)
    if output.is_plain_integer:
        return np.asarray(sums, output.dtype)
    scaled = sums.astype(FLOAT32) * sum_multipliers(x, weights, output)
    return round_steps(scaled, output) if output.quantization else scaled.astype(output.dtype)
