"""TensorInfo and ConstTensor tables."""

from dataclasses import dataclass

import numpy as np

from ...core.errors import FormatError
from ...core.graph import Tensor
from ...core.tensor import BOOL, INT32, INTEGERS, STORAGE_TYPES, DType, Encoding, Quantization, Shape, TensorInfo
from ...schemas.conventions import SCALAR, STORAGE, UNKNOWN_RANK
from ...schemas.reader import Table


@dataclass(frozen=True)
class Declared:
    """What a file says of a tensor. It may leave sizes open, or the whole shape."""

    shape: tuple[int | None, ...] | None
    encoding: Encoding

    @property
    def is_complete(self) -> bool:
        return self.shape is not None and None not in self.shape

    @property
    def info(self) -> TensorInfo:
        if self.shape is None or not self.is_complete:
            raise FormatError("a shape that cannot be worked out from the inputs is left open")
        return self.with_shape(tuple(size or 0 for size in self.shape))

    def with_shape(self, shape: Shape) -> TensorInfo:
        return TensorInfo(shape, self.encoding.dtype, self.encoding.quantization)


def required(table: Table | None, what: str) -> Table:
    if table is None:
        raise FormatError(f"{what} is missing; the file is damaged")
    return table


def read_declared(info: Table | None) -> Declared:
    info = required(info, "a tensor's description")
    unknown = {axis for axis, is_known in enumerate(info.dimensionSpecificity) if not is_known}
    if exact := info.exact:
        dtype = storage_type(exact.storage)
        quantization = _quantization(info, exact.zeroPoints) if exact.isQuantized else None
        shape = tuple(None if axis in unknown else size for axis, size in enumerate(info.dimensions))
        return Declared(() if exact.isScalar else shape, Encoding(dtype, quantization))
    encoding = _encoding(info)
    if info.dimensionality in (SCALAR, UNKNOWN_RANK):
        return Declared(() if info.dimensionality == SCALAR else None, encoding)
    return Declared(tuple(None if a in unknown else size or None for a, size in enumerate(info.dimensions)), encoding)


def storage_type(name: object) -> DType:
    for dtype in STORAGE_TYPES:
        if dtype.name == name:
            return dtype
    raise FormatError(f"{name!r} is not a storage type")


def read_constant(constant: Table | None, what: str = "a constant") -> Tensor:
    """A view of the file."""
    constant = required(constant, what)
    info = read_declared(constant.info).info
    bits = np.asarray(constant.data[1].data if constant.data else ())
    if bits.size != info.size or (bits.size and bits.itemsize != info.dtype.itemsize):
        raise FormatError(f"{what} of {info} takes {info.nbytes} bytes, but has {bits.nbytes}; the file is damaged")
    values = bits != 0 if info.dtype == BOOL else bits.view(info.dtype)
    return Tensor(info, value=values.reshape(info.shape))


def _encoding(info: Table) -> Encoding:
    """Every tensor has a scale in the file. It means nothing for floats, nor where it is Arm NN's default."""
    dtype = np.dtype(STORAGE[info.dataType])
    if dtype not in INTEGERS or dtype.itemsize == 8:
        return Encoding(dtype)
    if info.quantizationScales:
        return Encoding(dtype, _quantization(info, (0,)))
    pair = (info.quantizationScale, info.quantizationOffset)
    if info.quantizationScale == 0 or (dtype == INT32 and pair == (1, 0)):
        return Encoding(dtype)
    # The symmetric types have no zero point, yet Arm NN applies the one that it finds.
    return Encoding(dtype, _quantization(info, (info.quantizationOffset,)))


def _quantization(info: Table, zero_points: tuple[int, ...]) -> Quantization:
    # The bias of a depthwise convolution may name the axis of its weights.
    axis = 0 if len(info.dimensions) == 1 else info.quantizationDim
    return Quantization.of(info.quantizationScales or info.quantizationScale, zero_points, axis)
