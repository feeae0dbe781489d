"""Fourier transforms. Complex numbers are pairs along the last axis."""

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import (
    Builder,
    ComparisonOperation,
    FourierTransform,
    Gather,
    ReduceOperation,
    UnaryOperation,
    positive_axis,
)
from ....core.sizes import is_open
from ..operator import Operator, handles
from ..tensors import check_generated
from .common import ADD, MUL, constant, coordinates, padded

NOISE = 2.0**-26
"""As a share of the largest sample."""


@handles("DFT")
def dft(op: Operator, build: Builder) -> Tensor:
    x, is_inverse, is_one_sided = op.input(), op.flag("inverse"), op.flag("onesided")
    axis = positive_axis(op.integer("axis", -2 if op.opset >= 20 else 1, input=2), x.info.rank)
    is_half_spectrum = is_inverse and is_one_sided
    usual = 2 * (x.shape[axis] - 1) if is_half_spectrum else x.shape[axis]
    length = op.size("length", usual, input=1, guess=usual)
    if length < 1:
        raise LayerError(f"the length is {length}, but must be at least 1")
    if is_half_spectrum:
        half = _fitted(build, x, axis, length // 2 + 1)
        mirror = build.slice(half, {axis: slice((length - 1) // 2, 0, -1)})
        conjugate = build.binary(MUL, mirror, constant([1, -1][: x.shape[-1]], x.info.dtype))
        y = build.add(FourierTransform(axis, inverse=True), build.concat([half, conjugate], axis))
        return build.slice(y, {-1: slice(1)})
    return _transformed(build, FourierTransform(axis, is_inverse, is_one_sided), _fitted(build, x, axis, length))


@handles("STFT")
def stft(op: Operator, build: Builder) -> Tensor:
    x, step, window = op.input(), op.size("frame step", input=1, guess=1), op.optional(2)
    x = build.reshape(x, (*x.shape, 1)) if x.info.rank == 2 else x
    samples = x.info.shape_of_rank(3)[1]
    usual = window.info.size if window else samples
    length = op.size("frame length", usual, input=3, guess=usual)
    if step < 1 or not 1 <= length <= samples:
        raise LayerError(f"frames of {length} that are {step} apart do not fit {samples} samples")
    check_generated(*(shape := ((samples - length) // step + 1, length)))
    places = build.binary(ADD, build.binary(MUL, coordinates(shape, 0), step), coordinates(shape, 1))
    frames = build.add(Gather(1), x, places)
    frames = build.binary(MUL, frames, build.reshape(window, (length, 1))) if window else frames
    return _transformed(build, FourierTransform(2, one_sided=op.flag("onesided", True)), frames)


def _transformed(build: Builder, layer: FourierTransform, x: Tensor) -> Tensor:
    """Unless the length is a power of two, ONNX Runtime leaves rounding noise in a bin where the signal cancels out.

    Models count on that: they divide by a bin to find its phase, or take its logarithm. So a bin of exactly zero gets
    a real part that is smaller than one rounding error. As there, only silence gives zeros.
    """
    y = build.add(layer, x)
    length = x.shape[layer.axis]
    if layer.inverse or (not is_open(length) and length.bit_count() == 1):
        return y
    peak = build.reduce(ReduceOperation.MAX, build.unary(UnaryOperation.ABS, x), [layer.axis, -1])
    noise = build.binary(MUL, peak, constant([NOISE, 0], x.info.dtype))
    largest = build.reduce(ReduceOperation.MAX, build.unary(UnaryOperation.ABS, y), [-1])
    return build.select(build.compare(ComparisonOperation.EQUAL, largest, 0), noise, y)


def _fitted(build: Builder, x: Tensor, axis: int, length: int) -> Tensor:
    """Cut, or filled up with zeros."""
    return padded(build, x, [(0, length - size if index == axis else 0) for index, size in enumerate(x.shape)])
