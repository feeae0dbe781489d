"""Spells the layers that have no kernel of their own in layers that do, without changing a byte of any result."""

import math
from dataclasses import replace

import numpy as np

from ...arithmetic import exponential_table, sum_multipliers
from ...graph import Node, Tensor
from ...layers import (
    Activation,
    ArgMinMax,
    BatchMatMul,
    BinaryOperation,
    Builder,
    Cast,
    Comparison,
    ComparisonOperation,
    Composite,
    Convolution2d,
    Dequantize,
    ElementwiseBinary,
    FullyConnected,
    Gather,
    LayerNormalization,
    LogicalBinary,
    LogicalOperation,
    Pad,
    PaddingMode,
    Pooling2d,
    Pooling3d,
    PoolingAlgorithm,
    Quantize,
    Reduce,
    ReduceOperation,
    Resize,
    ResizeMethod,
    Select,
    Slice,
    Softmax,
    TransposeConvolution2d,
    UnaryOperation,
    expansion,
)
from ...optimizer.driver import Replacement, Rewriter, rewrite
from ...optimizer.folding import value_of
from ...tensor import BOOL, FLOAT32, FLOAT64, INT32, INT64, UINT8, DType, Encoding, Quantization, TensorInfo

SHORTEST_ROW = 8
"""Shorter rows are quicker with vectors across them, which the expanded layers give."""


@rewrite(Composite)
def expand_composite(layer: Composite, node: Node, build: Rewriter) -> Replacement:
    has_kernel = isinstance(layer, LayerNormalization) and _suits_row_kernel(node)
    return None if has_kernel else expansion(node).results


def _suits_row_kernel(node: Node) -> bool:
    all_float32 = all(tensor.info.dtype == FLOAT32 for tensor in (*node.inputs, node.output))
    return all_float32 and node.output.shape[-1] >= SHORTEST_ROW


@rewrite(Softmax)
def expand_softmax(layer: Softmax, node: Node, build: Rewriter) -> Replacement:
    """Softmax -> reductions and elementwise layers, for every case but long float32 rows."""
    (x,), output, axis = node.inputs, node.output.info.encoding, [layer.axis]
    if layer.axis == x.info.rank - 1 and _suits_row_kernel(node):
        return None
    if x.info.dtype.itemsize == 1:
        largest = _cast(build, build.reduce(ReduceOperation.MAX, x, axis), INT32)
        distances = build.binary(BinaryOperation.SUB, largest, _cast(build, x, INT32))
        powers = build.add(Gather(0), Tensor.constant(exponential_table(x.info, layer.beta).astype(INT64)), distances)
        factor = build.binary(
            BinaryOperation.DIV, 1, _cast(build, build.reduce(ReduceOperation.SUM, powers, axis), FLOAT32)
        )
        return build.add(ElementwiseBinary(BinaryOperation.MUL), _cast(build, powers, FLOAT32), factor, into=output)
    x = _widened(build, x)
    below = build.binary(BinaryOperation.SUB, x, build.reduce(ReduceOperation.MAX, x, axis))
    powers = build.unary(UnaryOperation.EXP, build.binary(BinaryOperation.MUL, below, layer.beta))
    return build.add(
        ElementwiseBinary(BinaryOperation.DIV), powers, build.reduce(ReduceOperation.SUM, powers, axis), into=output
    )


@rewrite(ArgMinMax)
def expand_arg_min_max(layer: ArgMinMax, node: Node, build: Rewriter) -> Replacement:
    """ArgMax(x) -> the least index at which x is its maximum, or NaN."""
    x = node.inputs[0] if node.inputs[0].info.dtype != BOOL else _cast(build, node.inputs[0], UINT8)
    best = build.reduce(ReduceOperation.MAX if layer.largest else ReduceOperation.MIN, x, [layer.axis])
    wins = build.add(Comparison(ComparisonOperation.EQUAL), x, best)
    if x.info.is_float:
        wins = build.add(
            LogicalBinary(LogicalOperation.OR), wins, build.add(Comparison(ComparisonOperation.NOT_EQUAL), x, x)
        )
    indices = np.arange(x.shape[layer.axis], dtype=INT32).reshape(-1, *[1] * (x.info.rank - 1 - layer.axis))
    candidates = build.add(Select(), wins, Tensor.constant(indices), Tensor.constant(np.asarray(indices.max())))
    return _cast(build, build.reduce(ReduceOperation.MIN, candidates, [layer.axis], keep_dims=False), layer.dtype)


@rewrite(Pooling2d)
def pool_whole_image_as_reduce(layer: Pooling2d, node: Node, build: Rewriter) -> Replacement:
    operations = {PoolingAlgorithm.AVERAGE: ReduceOperation.MEAN, PoolingAlgorithm.MAX: ReduceOperation.MAX}
    whole = layer.window == node.inputs[0].shape[1:3] and node.output.shape[1:3] == (1, 1)
    if not whole or layer.padding != ((0, 0), (0, 0)) or layer.dilation != (1, 1) or layer.algorithm not in operations:
        return None
    return build.add(Reduce(operations[layer.algorithm], (1, 2), True), *node.inputs, into=node.output.info.encoding)


@rewrite(Pooling3d)
def pool_planes_then_depth(layer: Pooling3d, node: Node, build: Rewriter) -> Replacement:
    x, output = node.inputs[0], node.output.info
    batch, depth, height, width, channels = x.shape
    planes = Pooling2d(
        **{name: value[1:] if isinstance(value, tuple) else value for name, value in vars(layer).items()}
    )
    across = replace(
        planes,
        window=(layer.window[0], 1),
        stride=(layer.stride[0], 1),
        dilation=(layer.dilation[0], 1),
        padding=(layer.padding[0], (0, 0)),
    )
    x = x if layer.algorithm is PoolingAlgorithm.MAX else _widened(build, x)
    x = build.add(planes, build.reshape(x, (batch * depth, height, width, channels)))
    return build.reshape(
        build.add(across, build.reshape(x, (batch, depth, -1, channels)), into=output.encoding), output.shape
    )


@rewrite(Pad)
def mirror_by_gathering(layer: Pad, node: Node, build: Rewriter) -> Replacement:
    if layer.mode is PaddingMode.CONSTANT:
        return None
    x = node.inputs[0]
    for axis, widths in enumerate(layer.widths):
        if any(widths):
            sources = build.add(Pad((widths,), mode=layer.mode), Tensor.constant(np.arange(x.shape[axis], dtype=INT32)))
            x = build.add(Gather(axis), x, Tensor.constant(value_of(sources)))
    return x


@rewrite(Resize)
def nearest_by_gathering(layer: Resize, node: Node, build: Rewriter) -> Replacement:
    if layer.method is not ResizeMethod.NEAREST:
        return None
    (x,), output = node.inputs, node.output.info.encoding
    if x.info.encoding != output:
        x = build.add(Activation.clamp(), x, into=output)
    for axis in (2, 1):
        x = build.add(Gather(axis), x, Tensor.constant(layer.samples(x.shape[axis], layer.size[axis - 1])[0]))
    return x


@rewrite(ElementwiseBinary)
def square_by_multiplying(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    x, exponent = node.inputs
    is_square = layer.operation is BinaryOperation.POWER and exponent.is_static and exponent.info.is_float
    if not is_square or x.shape != node.output.shape or (value_of(exponent) != 2).any():
        return None
    return build.add(ElementwiseBinary(BinaryOperation.MUL), x, x, into=node.output.info.encoding)


@rewrite(Quantize, Dequantize)
def spell_out_scales_per_axis(layer: Quantize | Dequantize, node: Node, build: Rewriter) -> Replacement:
    """Kernels hold one scale in their code; several become an operand."""
    (x,), output = node.inputs, node.output.info
    if x.info.quantization and x.info.is_per_axis:
        scales = Tensor.constant(x.info.quantization.along(x.info.rank)[0])
        real = build.binary(BinaryOperation.MUL, _centred(build, x, FLOAT32), scales)
        return build.convert(real, output.encoding)
    if not (output.quantization and output.is_per_axis):
        return None
    scales, zero_points = output.quantization.along(output.rank)
    steps = build.binary(BinaryOperation.DIV, build.convert(x, Encoding(FLOAT32)), Tensor.constant(scales))
    moved = build.binary(
        BinaryOperation.ADD, build.unary(UnaryOperation.ROUND, steps), Tensor.constant(zero_points.astype(FLOAT32))
    )
    return build.add(Cast(output.encoding), build.convert(moved, Encoding(output.dtype, Quantization.of(1))))


@rewrite(BatchMatMul, FullyConnected)
def multiply_in_floats(layer: BatchMatMul | FullyConnected, node: Node, build: Rewriter) -> Replacement:
    """A product of two run-time operands -> one of float32 or float64 matrices, in which integers stay exact."""
    (x, y, *bias), output = node.inputs, node.output.info
    if isinstance(layer, FullyConnected) and all(tensor.is_static for tensor in (y, *bias)):
        return None
    if (
        isinstance(layer, BatchMatMul)
        and x.info.dtype == y.info.dtype in (FLOAT32, FLOAT64)
        and not output.quantization
    ):
        return None
    largest = x.shape[-1] * 256.0 ** (x.info.dtype.itemsize + y.info.dtype.itemsize)
    narrow = FLOAT64 not in (x.info.dtype, y.info.dtype) if x.info.is_float else largest <= 2**24 and not bias
    left, right, *addends = (_centred(build, tensor, FLOAT32 if narrow else FLOAT64) for tensor in node.inputs)
    if isinstance(layer, FullyConnected):
        left, right = build.reshape(left, (-1, x.shape[-1])), build.transpose(right, (1, 0))
    sums = build.reshape(build.add(BatchMatMul(), left, right), output.shape)
    for addend in addends:
        sums = build.binary(BinaryOperation.ADD, sums, addend)
    if x.info.is_float:
        return build.add(Activation.clamp(), sums, into=output.encoding)
    if output.is_plain_integer:
        return _cast(build, _cast(build, sums, INT64), output.dtype)
    steps = build.binary(
        BinaryOperation.MUL, _cast(build, sums, FLOAT32), Tensor.constant(sum_multipliers(x.info, y.info, output))
    )
    return round_steps(build, steps, output)


def round_steps(build: Builder, steps: Tensor, output: TensorInfo) -> Tensor:
    """Stores float32 counts of the output's steps."""
    if output.quantization:
        steps = build.convert(steps, Encoding(output.dtype, Quantization.of(1, output.zero_point)))
    return build.add(Cast(output.encoding), steps)


@rewrite(TransposeConvolution2d)
def transpose_convolution_by_phases(layer: TransposeConvolution2d, node: Node, build: Rewriter) -> Replacement:
    """Output pixels that lie a stride apart use the same taps, so each such phase is a plain convolution.

    One convolution computes all phases as extra channels, which are then moved to their pixels.
    """
    (x, weights, *bias), output, groups = node.inputs, node.output.info, layer.groups
    filters, phases = weights.shape[0], math.prod(layer.stride)
    window = [-(-span // stride) for span, stride in zip(layer.spans(weights.shape[1:3]), layer.stride, strict=True)]
    # The new channels run over groups, then phases, then the filters of a group.
    order = np.broadcast_to(np.arange(filters).reshape(groups, 1, -1), (groups, phases, filters // groups)).ravel()
    padding, crops = [], []
    for size, taps, stride, (before, _), wanted in zip(
        x.shape[1:3], window, layer.stride, layer.padding, output.shape[1:3], strict=True
    ):
        first = min(0, before // stride)
        padding.append((taps - 1 - first, max(0, -(-(before + wanted) // stride) - size)))
        crops.append(before - first * stride)
    convolution = Convolution2d(padding=tuple(padding), groups=groups)
    constants = [
        _phase_weights(layer, weights, window, order),
        *(Tensor.constant(value_of(b)[order], b.info.quantization) for b in bias),
    ]
    y = build.add(convolution, x, *constants, into=output.encoding)
    batch, height, width, _ = y.shape
    y = build.transpose(build.reshape(y, (batch, height, width, groups, *layer.stride, -1)), (0, 1, 4, 2, 5, 3, 6))
    y = build.reshape(y, (batch, height * layer.stride[0], width * layer.stride[1], filters))
    return build.add(Slice((0, *crops, 0), output.shape, (1, 1, 1, 1)), y)


def _phase_weights(layer: TransposeConvolution2d, weights: Tensor, window: list[int], order: np.ndarray) -> Tensor:
    (rows, columns), (down, across), quantization = window, layer.stride, weights.info.quantization
    filters, height, width, depth = weights.shape
    spread = np.empty((filters, rows * down, columns * across, depth), weights.info.dtype)
    spread[...] = quantization.along(4)[1] if quantization else 0
    spread[:, :: layer.dilation[0], :: layer.dilation[1]][:, :height, :width] = value_of(weights)
    by_phase = spread.reshape(layer.groups, -1, rows, down, columns, across, depth).transpose(0, 3, 5, 1, 2, 4, 6)
    if quantization and weights.info.is_per_axis:
        quantization = Quantization.of(*(part.ravel()[order] for part in quantization.along(4)), axis=0)
    return Tensor.constant(by_phase[..., ::-1, ::-1, :].reshape(-1, rows, columns, depth), quantization)


def _cast(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    return x if x.info.encoding == Encoding(dtype) else build.add(Cast(Encoding(dtype)), x)


def _widened(build: Builder, x: Tensor) -> Tensor:
    return x if x.info.dtype == FLOAT64 else build.convert(x, Encoding(FLOAT32))


def _centred(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    """Stored values less their zero point, as floats."""
    if not x.info.quantization or not any(x.info.quantization.zero_points):
        return _cast(build, x, dtype)
    zero_points = Tensor.constant(x.info.quantization.along(x.info.rank)[1].astype(dtype))
    return build.binary(BinaryOperation.SUB, _cast(build, x, dtype), zero_points)


REWRITES = (
    expand_composite,
    expand_softmax,
    expand_arg_min_max,
    pool_whole_image_as_reduce,
    pool_planes_then_depth,
    mirror_by_gathering,
    nearest_by_gathering,
    square_by_multiplying,
    spell_out_scales_per_axis,
    multiply_in_floats,
    transpose_convolution_by_phases,
)
