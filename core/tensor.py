"""What is known of a tensor before it has values: its shape, and how its values are stored."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import LayerError
from .sizes import Size, bounds, example, is_open, same, whole

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

MAX_RANK = 8
MAX_ELEMENTS = 2**31 - 1
MAX_MEMORY = 2**33
"""The bytes of all tensors that a run needs at one time, apart from constants."""

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT16: DType = np.dtype(np.int16)
UINT16: DType = np.dtype(np.uint16)
INT32: DType = np.dtype(np.int32)
UINT32: DType = np.dtype(np.uint32)
INT64: DType = np.dtype(np.int64)
UINT64: DType = np.dtype(np.uint64)
BFLOAT16: DType = np.dtype(ml_dtypes.bfloat16)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)

INTEGERS = (INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64)
FLOATS = (BFLOAT16, FLOAT16, FLOAT32, FLOAT64)
STORAGE_TYPES = (BOOL, *INTEGERS, *FLOATS, COMPLEX64)


def as_integers(dtype: DType) -> DType:
    """The type itself, or one that holds its bits."""
    return dtype if dtype.kind in "iu" else np.dtype(f"i{dtype.itemsize}")


def integers_in(array: Array) -> list[int]:
    """The elements as sizes. A float counts as its bits."""
    return list(array.ravel().view(as_integers(array.dtype)).tolist())


@dataclass(frozen=True, slots=True)
class Quantization:
    """real = scale * (stored - zero point): one pair for the tensor, or one for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None

    def __post_init__(self) -> None:
        count = len(self.scales)
        if count != len(self.zero_points) or (self.axis is None and count != 1):
            raise LayerError(f"{count} scales and {len(self.zero_points)} zero points do not make a quantization")
        for scale in self.scales:
            # Converters give a channel whose weights are all zero a scale of zero.
            if not 0 <= scale < math.inf or (scale == 0 and self.axis is None):
                raise LayerError(f"a quantization scale must be positive and finite, not {scale}")

    @classmethod
    def of(cls, scales: ArrayLike, zero_points: ArrayLike = 0, axis: int | None = None) -> Self:
        """The canonical form: float32 scales, a zero point for each, and no axis for a single pair."""
        with np.errstate(all="ignore"):  # A scale that overflows is refused below.
            factors, offsets = np.ravel(scales).astype(FLOAT32).tolist(), np.ravel(zero_points).astype(INT64).tolist()
        offsets = offsets * len(factors) if len(offsets) == 1 else offsets
        return cls(tuple(factors), tuple(offsets), axis if len(factors) != 1 else None)

    def along(self, rank: int) -> tuple[Array, Array]:
        """The scales and zero points, shaped to broadcast against a tensor of this rank."""
        shape = [-1 if axis == self.axis else 1 for axis in range(rank)]
        return np.array(self.scales, FLOAT32).reshape(shape), np.array(self.zero_points, INT64).reshape(shape)

    def __str__(self) -> str:
        if self.axis is not None:
            return f"{len(self.scales)} scales on axis {self.axis}"
        return f"scale {self.scales[0]:.6g}, zero point {self.zero_points[0]}"


@dataclass(frozen=True, slots=True)
class Encoding:
    """How real values are stored: a storage type and, apart from it, a quantization."""

    dtype: DType
    quantization: Quantization | None = None

    def __str__(self) -> str:
        return f"{self.dtype} ({self.quantization})" if self.quantization else str(self.dtype)


@dataclass(frozen=True, slots=True)
class TensorInfo:
    """A shape and an encoding. One that exists is valid."""

    shape: Shape
    dtype: DType
    quantization: Quantization | None = None
    size_names: tuple[str, ...] = field(default=(), init=False, compare=False, repr=False)
    _example: Shape = field(default=(), init=False, compare=False, repr=False)
    """These two are only in what `shown` gives."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(map(whole, self.shape)))
        if self.rank > MAX_RANK:
            raise LayerError(f"a tensor of rank {self.rank} is above the limit of {MAX_RANK}")
        if any(bounds(size)[0] < 0 and size < 0 for size in self.shape):
            raise LayerError(f"the shape {list(self.shape)} has a negative size")
        if math.prod(size for size in self.shape if type(size) is Size or size) > MAX_ELEMENTS:
            raise LayerError(f"the shape {list(self.shape)} is above the limit of {MAX_ELEMENTS} elements")
        if self.dtype not in STORAGE_TYPES:
            raise LayerError(f"tensors of type {self.dtype} are not supported")
        if self.quantization:
            self._check(self.quantization)

    def _check(self, quantization: Quantization) -> None:
        if self.dtype not in INTEGERS:
            raise LayerError(f"a {self.dtype} tensor cannot be quantized")
        limits, axis = np.iinfo(self.dtype), quantization.axis
        for zero_point in set(quantization.zero_points):
            if not limits.min <= zero_point <= limits.max:
                raise LayerError(f"the zero point {zero_point} does not fit {self.dtype}")
        if axis is not None and (not 0 <= axis < self.rank or self.shape[axis] != len(quantization.scales)):
            raise LayerError(f"{quantization} do not fit the shape {list(self.shape)}")

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_open(self) -> bool:
        return is_open(*self.shape)

    @property
    def is_empty(self) -> bool:
        """Whether it has no elements in any run."""
        return any(same(size, 0) for size in self.shape)

    def is_same_as(self, other: Self) -> bool:
        """In every run."""
        return same(self.shape, other.shape) and self.encoding == other.encoding

    def shown(self, names: Mapping[int, str] | None = None) -> Self:
        """For users, who see None for an open size, and for the axes named here. It is no shape to compute with."""
        hidden = {axis: str(size) for axis, size in enumerate(self.shape) if is_open(size)} | dict(names or {})
        if not hidden:
            return self
        shown, texts = copy.copy(self), self.size_names or map(str, self.shape)
        object.__setattr__(shown, "size_names", tuple(hidden.get(axis, text) for axis, text in enumerate(texts)))
        object.__setattr__(shown, "shape", tuple(None if axis in hidden else n for axis, n in enumerate(self.shape)))
        object.__setattr__(shown, "_example", self._example or tuple(map(example, self.shape)))
        return shown

    @property
    def example(self) -> Self:
        """With a number for each None. Those of all a model's tensors fit together."""
        return replace(self, shape=self._example) if self._example else self

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.dtype, self.quantization)

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_real(self) -> bool:
        """Whether it stands for real numbers, as floats and quantized integers do and plain integers do not."""
        return self.is_float or self.quantization is not None

    @property
    def is_plain_integer(self) -> bool:
        return self.dtype in INTEGERS and self.quantization is None

    @property
    def is_per_axis(self) -> bool:
        return self.quantization is not None and self.quantization.axis is not None

    @property
    def scale(self) -> float:
        """The one scale of a tensor that is not quantized per axis; 1 without quantization."""
        (scale,) = self.quantization.scales if self.quantization else (1.0,)
        return scale

    @property
    def zero_point(self) -> int:
        """The stored value of real zero, in a tensor that is not quantized per axis."""
        (zero_point,) = self.quantization.zero_points if self.quantization else (0,)
        return zero_point

    def with_shape(self, shape: Shape) -> Self:
        """The same encoding over another shape, which would leave per-axis scales without their axis."""
        if self.is_per_axis:
            raise LayerError(f"the input has {self.quantization}, but this layer takes one scale; dequantize it first")
        return replace(self, shape=shape)

    def with_encoding(self, encoding: Encoding) -> Self:
        return replace(self, dtype=encoding.dtype, quantization=encoding.quantization)

    def shape_of_rank(self, rank: int, role: str = "input") -> Shape:
        if self.rank != rank:
            raise LayerError(f"the {role} has shape {list(self.shape)}, but must have {rank} dimensions")
        return self.shape

    def __str__(self) -> str:
        sizes = ", ".join(self.size_names or map(str, self.shape))
        return f"{self.dtype}[{sizes}]" + (f" ({self.quantization})" if self.quantization else "")
