"""Layers that look along whole axes."""

import math
from dataclasses import dataclass
from enum import Enum

from ..errors import LayerError
from ..layer import Layer
from ..tensor import BOOL, COMPLEX64, INT32, INT64, DType, Shape, TensorInfo
from .checks import check_axes, check_real


class ReduceOperation(Enum):
    SUM = "Sum"
    MEAN = "Mean"
    """The mean of plain integers is truncated towards zero."""
    PROD = "Prod"
    MAX = "Max"
    """On booleans, any."""
    MIN = "Min"
    """On booleans, all."""


@dataclass(frozen=True)
class Reduce(Layer):
    """Combines the elements along `axes`. Over no elements it gives the operation's identity."""

    operation: ReduceOperation
    axes: Shape
    keep_dims: bool = False

    converts = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_axes(self.axes, x)
        if x.dtype == COMPLEX64 or (
            x.dtype == BOOL and self.operation not in (ReduceOperation.MAX, ReduceOperation.MIN)
        ):
            raise LayerError(f"{self.operation.value} does not take {x.dtype}")
        kept = [(axis, size) for axis, size in enumerate(x.shape) if self.keep_dims or axis not in self.axes]
        return x.with_shape(tuple(1 if axis in self.axes else size for axis, size in kept))

    def count(self, x: TensorInfo) -> int:
        """How many elements go into each result."""
        return math.prod(x.shape[axis] for axis in self.axes)


@dataclass(frozen=True)
class ArgMinMax(Layer):
    """The index of the first largest (or smallest) element along an axis, which is dropped. NaN wins."""

    largest: bool
    axis: int
    dtype: DType = INT64

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_axes([self.axis], x)
        if x.shape[self.axis] == 0 or self.dtype not in (INT32, INT64) or x.is_per_axis or x.dtype == COMPLEX64:
            raise LayerError(f"no {self.dtype} index can be found along axis {self.axis} of {x}")
        return TensorInfo(x.shape[: self.axis] + x.shape[self.axis + 1 :], self.dtype)


@dataclass(frozen=True)
class Softmax(Layer):
    """exp(beta * x), scaled to sum to 1 along an axis."""

    axis: int
    beta: float = 1.0

    converts = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_axes([self.axis], x)
        check_real(x)
        if not 0 <= self.beta < math.inf:
            raise LayerError(f"beta is {self.beta}, but must be finite and not negative")
        return x.with_shape(x.shape)
