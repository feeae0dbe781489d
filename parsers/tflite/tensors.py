"""The types, quantizations and constant values of stored tensors."""

import math

import numpy as np
import tflite

from ...core import tensor as types
from ...core.errors import FormatError, UnsupportedError
from ...core.graph import Tensor
from ...core.tensor import Encoding, Quantization, TensorInfo
from .model import StoredTensor
from .schema import names_of

Type = tflite.TensorType
DTYPES = {getattr(Type, dtype.name.upper()): dtype for dtype in types.STORAGE_TYPES}


def encoding_of(stored: StoredTensor) -> Encoding:
    """Only 8- and 16-bit integers are quantized: LiteRT computes on wider ones as they are, whatever their scales."""
    if stored.type not in DTYPES:
        name = names_of(Type).get(stored.type, f"number {stored.type}")
        raise UnsupportedError(f"tensor {stored.name!r} has the type {name}, which is not supported")
    dtype = DTYPES[stored.type]
    if dtype not in types.INTEGERS or dtype.itemsize > 2 or not stored.scales.any():
        return Encoding(dtype)
    return Encoding(dtype, Quantization.of(stored.scales, stored.zero_points, stored.axis))


def info_of(stored: StoredTensor, shape: tuple[int, ...]) -> TensorInfo:
    encoding = encoding_of(stored)
    return TensorInfo(shape, encoding.dtype, encoding.quantization)


def constant_of(stored: StoredTensor) -> Tensor:
    info = info_of(stored, stored.shape)
    if stored.data is None or stored.data.size < info.nbytes:
        raise FormatError(f"tensor {stored.name!r} has no value")
    return Tensor(info, value=np.frombuffer(stored.data, info.dtype, math.prod(stored.shape)).reshape(stored.shape))
