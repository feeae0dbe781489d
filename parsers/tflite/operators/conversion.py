"""Operators that change how numbers are stored, and those on complex numbers."""

import math

import numpy as np

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import (
    Activation,
    BinaryOperation,
    Builder,
    Cast,
    Dequantize,
    FourierTransform,
    JoinComplex,
    Pad,
    Quantize,
    ReduceOperation,
    SplitComplex,
    UnaryOperation,
)
from ....core.tensor import COMPLEX64, FLOAT32, INT32, INTEGERS, UINT64, Encoding, Quantization
from ..lowering import plain, relabelled
from ..operator import Operator, handles
from ..schema import tflite


@handles("QUANTIZE")
def quantize(op: Operator, build: Builder) -> Tensor:
    x, encoding, source, output = op.input(0), op.encoding, op.stored_input(0), op.stored_output()
    # This is the one operator that heeds the scale of an int32 tensor.
    if x.info.dtype == INT32 and source.scales.any():
        x = relabelled(build, x, Encoding(INT32, Quantization.of(source.scales, source.zero_points, source.axis)))
    if encoding.dtype == INT32 and output.scales.any():
        encoding = Encoding(INT32, Quantization.of(output.scales, output.zero_points, output.axis))
    return build.add(Quantize(encoding), x)


@handles("DEQUANTIZE")
def dequantize(op: Operator, build: Builder) -> Tensor:
    return build.add(Dequantize(op.encoding.dtype), op.input(0))


@handles("DENSIFY")
def densify(op: Operator, build: Builder) -> Tensor:
    """Every sparse constant is made dense as it is read."""
    return op.input(0)


@handles("FAKE_QUANT")
def fake_quantize(op: Operator, build: Builder) -> Tensor:
    options = op.options(tflite.FakeQuantOptions)
    if not (2 <= options.num_bits <= 16 and -math.inf < options.min < options.max < math.inf):
        raise LayerError(f"{options.num_bits} bits cannot cover the range from {options.min} to {options.max}")
    steps = 2**options.num_bits - 1 - options.narrow_range
    scale = (options.max - options.min) / steps
    # The range is nudged until zero is one of its steps. Halves go up, here and below.
    low = -min(max(math.floor(0.5 - options.min / scale), 0), steps) * scale
    x = build.binary(BinaryOperation.SUB, build.add(Activation.clamp(low, low + steps * scale), op.input(0)), low)
    x = build.binary(BinaryOperation.ADD, build.binary(BinaryOperation.MUL, x, 1 / scale), 0.5)
    x = build.binary(BinaryOperation.MUL, build.unary(UnaryOperation.FLOOR, x), scale)
    return build.binary(BinaryOperation.ADD, x, low)


@handles("CAST")
def cast(op: Operator, build: Builder) -> Tensor:
    x, to = op.input(0), op.encoding
    if x.info.dtype == COMPLEX64 != to.dtype:
        x = _part(build, x, 0)
    if to.dtype == COMPLEX64 != x.info.dtype:
        parts = build.stack([relabelled(build, x, Encoding(FLOAT32))], -1)
        return build.add(JoinComplex(), build.add(Pad((*[(0, 0)] * x.info.rank, (0, 1))), parts))
    return relabelled(build, x, to)


@handles("BITCAST")
def bitcast(op: Operator, build: Builder) -> Tensor:
    """A wider integer is a last axis of narrower ones, the lowest first."""
    x, to = plain(build, op.input(0)), Encoding(op.encoding.dtype)
    old, new = x.info.dtype.itemsize, to.dtype.itemsize
    if x.info.encoding != to and not (x.info.dtype in INTEGERS and to.dtype in INTEGERS):
        raise UnsupportedError(f"the bits of {x.info.dtype} cannot be read as {to.dtype}: only integers are supported")
    if old == new:
        return relabelled(build, x, to)
    if old < new and x.shape[-1:] != (new // old,):
        raise LayerError(f"the last axis of {x.info} does not make one {to.dtype}")
    shifts = Tensor.constant(8 * np.arange(0, max(old, new), min(old, new), dtype=UINT64))
    bits = relabelled(build, relabelled(build, x, Encoding(np.dtype(f"u{old}"))), Encoding(UINT64))
    if old > new:
        return build.add(Cast(to), build.binary(BinaryOperation.SHIFT_RIGHT, build.stack([bits], -1), shifts))
    placed = build.binary(BinaryOperation.SHIFT_LEFT, bits, shifts)
    return relabelled(build, build.reduce(ReduceOperation.SUM, placed, [-1], keep_dims=False), to)


@handles("REAL", "IMAG")
def complex_part(op: Operator, build: Builder) -> Tensor:
    return _part(build, op.input(0), int(op.kind == "IMAG"))


def _part(build: Builder, x: Tensor, index: int) -> Tensor:
    return build.reshape(build.slice(build.add(SplitComplex(), x), {-1: slice(index, index + 1)}), x.shape)


@handles("COMPLEX_ABS")
def magnitude(op: Operator, build: Builder) -> Tensor:
    parts = build.add(SplitComplex(), op.input(0))
    squares = build.binary(BinaryOperation.MUL, parts, parts)
    return build.unary(UnaryOperation.SQRT, build.reduce(ReduceOperation.SUM, squares, [-1], keep_dims=False))


@handles("RFFT2D")
def real_fourier_transform(op: Operator, build: Builder) -> Tensor:
    """The last two axes are cut or padded to the given lengths. The redundant half of each row is left out."""
    x, (rows, columns) = op.input(0), op.integers(1, "length", count=2)
    if min(rows, columns) < 1:
        raise LayerError(f"the lengths are {[rows, columns]}, but must be at least 1")
    x, rank = build.slice(x, {-2: slice(rows), -1: slice(columns)}), x.info.rank
    x = build.add(Pad((*[(0, 0)] * (rank - 2), (0, rows - x.shape[-2]), (0, columns - x.shape[-1]))), x)
    x = build.add(FourierTransform(rank - 1, one_sided=True), build.stack([x], -1))
    return build.add(JoinComplex(), build.add(FourierTransform(rank - 2), x) if rows > 1 else x)
