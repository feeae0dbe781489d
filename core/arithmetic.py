"""The one quantized arithmetic, which every backend reproduces byte for byte.

Sums are exact integers. A result is converted to float32, multiplied by a float32 scale, rounded half to
even, moved by the zero point and clamped. No multiplication is fused with an addition.
"""

import numpy as np

from .tensor import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, Array, TensorInfo


def centred(stored: Array, info: TensorInfo) -> Array:
    """Stored integers less their zero point, in a type that holds the difference."""
    wide = INT32 if info.dtype.itemsize < 4 else INT64
    zero_points = info.quantization.along(info.rank)[1].astype(wide) if info.quantization else 0
    return np.asarray(stored.astype(wide) - zero_points)


def decode(stored: Array, info: TensorInfo) -> Array:
    """The values that a layer computes on: quantized and 16-bit floats become float32, and the rest stay."""
    if info.quantization:
        return np.asarray(centred(stored, info).astype(FLOAT32) * info.quantization.along(info.rank)[0])
    return stored.astype(FLOAT32) if info.dtype in (FLOAT16, BFLOAT16) else stored


def encode(real: Array, info: TensorInfo) -> Array:
    """Stores the result of a layer."""
    if not info.quantization:
        return np.asarray(real, info.dtype)
    with np.errstate(all="ignore"):
        return round_steps(np.asarray(real, FLOAT32) * (np.float32(1) / info.quantization.along(info.rank)[0]), info)


def quantize(real: Array, info: TensorInfo) -> Array:
    """As `encode`, for the Quantize layer: it divides by the scale, since ONNX specifies the ties that way."""
    if not info.quantization:
        return np.asarray(real, info.dtype)
    with np.errstate(all="ignore"):
        return round_steps(np.asarray(real, FLOAT32) / info.quantization.along(info.rank)[0], info)


def round_steps(steps: Array, info: TensorInfo) -> Array:
    """Stores a count of quantization steps from real zero. NaN becomes the lowest value."""
    limits = np.iinfo(info.dtype)
    zero_points = info.quantization.along(info.rank)[1] if info.quantization else 0
    moved = np.rint(steps).astype(FLOAT64) + zero_points
    return np.asarray(np.fmin(np.fmax(moved, limits.min), limits.max), info.dtype)


@np.errstate(all="ignore")
def sum_multipliers(x: TensorInfo, weights: TensorInfo, output: TensorInfo) -> Array:
    """What turns an exact sum of products into steps of the output: one factor, or one for each channel."""
    scales = np.array(weights.quantization.scales if weights.quantization else [1], FLOAT32)
    return np.asarray(np.float32(x.scale) * scales / np.float32(output.scale))


@np.errstate(all="ignore")
def mean_multipliers(x: TensorInfo, output: TensorInfo, counts: Array | int) -> Array:
    """What turns exact sums of `counts` elements into their means, in steps of the output."""
    return np.asarray(np.float32(x.scale) / np.float32(output.scale) / np.asarray(counts, FLOAT32))


def exponential_table(x: TensorInfo, beta: float) -> Array:
    """exp(-beta * distance) for each distance below an 8-bit maximum, as integers so that sums are exact."""
    return np.asarray(np.rint(np.exp(-beta * x.scale * np.arange(256)) * 2**30), INT32)
