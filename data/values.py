"""Between real numbers and what a tensor stores."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import TensorInfo

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = Mapping[str, Array]


def is_integer(info: TensorInfo) -> bool:
    """Whether it is stored as integers, quantized or not."""
    return info.dtype.kind in "iu"


def is_real(info: TensorInfo) -> bool:
    """Whether it holds floats, or integers that stand for them."""
    return info.quantization is not None or info.dtype.kind in "fV"


def stored(real: Array, info: TensorInfo) -> Array:
    """Real numbers in the tensor's type: quantized if it is, and rounded and clamped if it holds integers."""
    if info.quantization:
        scales, zero_points = info.quantization.along(len(info.shape))
        with np.errstate(over="ignore"):
            real = np.rint(real / scales) + zero_points
    if is_integer(info):
        real = np.clip(np.rint(real), np.iinfo(info.dtype).min, np.iinfo(info.dtype).max)
    return np.asarray(real).astype(info.dtype)


def real(array: Array, info: TensorInfo) -> Array:
    """What stored values stand for, in a type that NumPy can sort and sum."""
    if info.quantization:
        scales, zero_points = info.quantization.along(array.ndim)
        return np.asarray((array.astype(np.float32) - zero_points.astype(np.float32)) * scales)
    # NumPy knows bfloat16 only as two opaque bytes.
    return array.astype(np.float32) if array.dtype.kind == "V" or array.dtype == np.float16 else array


def random_values(info: TensorInfo, seed: tuple[int, ...]) -> Array:
    """Noise around real zero. Wide plain integers are 0 or 1, which is valid as an index, a mask or a count."""
    generator = np.random.default_rng(seed)
    if info.dtype.kind == "b" or (is_integer(info) and not info.quantization and info.dtype.itemsize > 1):
        return np.asarray(generator.integers(0, 2, info.shape)).astype(info.dtype)
    noise = np.asarray(generator.standard_normal(info.shape, np.float32))
    if not is_integer(info):
        return noise.astype(info.dtype)
    limits = np.iinfo(info.dtype)
    centre = info.quantization.along(noise.ndim)[1] if info.quantization else (limits.min + limits.max) / 2
    return stored(centre + noise.astype(float) * 2 ** (limits.bits - 3), TensorInfo(info.shape, info.dtype))
