"""The types and quantizations of stored tensors."""

from ...core.errors import UnsupportedError
from ...core.tensor import INT8, INT32, INTEGERS, STORAGE_TYPES, UINT8, DType, Encoding, Quantization, Shape, TensorInfo
from .model import StoredTensor
from .schema import names_of, tflite

# The last four came after the schema of the `tflite` package.
TYPE_NAMES = names_of(tflite.TensorType) | dict(enumerate(("INT2", "UINT4", "FLOAT8_E4M3FN", "FLOAT8_E5M2"), 19))

DTYPES = {dtype.name.upper(): dtype for dtype in STORAGE_TYPES} | {"RESOURCE": INT32}

PACKED = {"INT4": (INT8, 4), "UINT4": (UINT8, 4), "INT2": (INT8, 2)}
"""Types narrower than a byte, which only constants may have: what they widen to, and their bits."""


def type_name(stored: StoredTensor) -> str:
    return TYPE_NAMES.get(stored.type, f"number {stored.type}")


def dtype_of(stored: StoredTensor) -> DType:
    name = type_name(stored)
    if name in PACKED and stored.data is not None:
        return PACKED[name][0]
    if name not in DTYPES:
        raise UnsupportedError(f"tensor {stored.name!r} has the type {name}, which is not supported")
    return DTYPES[name]


def encoding_of(stored: StoredTensor) -> Encoding:
    """Only 8- and 16-bit integers are quantized: LiteRT computes on wider ones as they are, whatever their scales."""
    if stored.has_details:
        raise UnsupportedError(f"tensor {stored.name!r} is quantized by blocks or by a custom scheme, not by scales")
    dtype = dtype_of(stored)
    if dtype not in INTEGERS or dtype.itemsize > 2 or (stored.scales.size <= 1 and not stored.scales.any()):
        return Encoding(dtype)
    return Encoding(dtype, Quantization.of(stored.scales, stored.zero_points, stored.axis))


def info_of(stored: StoredTensor, shape: Shape) -> TensorInfo:
    encoding = encoding_of(stored)
    return TensorInfo(shape, encoding.dtype, encoding.quantization)


def guessed_info(stored: StoredTensor) -> TensorInfo:
    """What the file says of a tensor that cannot be computed here. Bytes stand for a type that is not supported."""
    shape = tuple(max(size, 1) if size else 0 for size in stored.shape)
    try:
        return info_of(stored, shape)
    except UnsupportedError:
        return TensorInfo(shape, UINT8)
