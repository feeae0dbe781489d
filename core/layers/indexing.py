"""Layers that are steered by the values of an input.

A negative index counts from the end. One that is out of range stops the run with an InputError.
"""

from dataclasses import dataclass

from ..errors import LayerError
from ..layer import Layer
from ..tensor import Encoding, Shape, TensorInfo
from .checks import check_axes, check_fits, check_indices


@dataclass(frozen=True)
class Gather(Layer):
    """Picks slices along an axis. The first `batch_dims` axes of data and indices go together."""

    axis: int
    batch_dims: int = 0

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        check_axes([self.axis], x)
        _check_batch(x, indices, self.batch_dims, self.axis)
        return x.with_shape(x.shape[: self.axis] + indices.shape[self.batch_dims :] + x.shape[self.axis + 1 :])


@dataclass(frozen=True)
class GatherNd(Layer):
    """The last axis of the indices holds coordinates along the axes that follow the batch axes."""

    batch_dims: int = 0

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        _check_batch(x, indices, self.batch_dims, indices.rank - 1)
        end = self.batch_dims + indices.shape[-1]
        if not self.batch_dims < end <= x.rank:
            raise LayerError(f"{indices.shape[-1]} coordinates do not fit the shape {list(x.shape)}")
        return x.with_shape(indices.shape[:-1] + x.shape[end:])


@dataclass(frozen=True)
class GatherElements(Layer):
    """Each index replaces its own coordinate along one axis."""

    axis: int

    def infer(self, x: TensorInfo, indices: TensorInfo) -> TensorInfo:
        check_axes([self.axis], x)
        check_indices(indices)
        sizes = enumerate(zip(indices.shape_of_rank(x.rank, "index tensor"), x.shape, strict=True))
        if any(size > limit for axis, (size, limit) in sizes if axis != self.axis):
            raise LayerError(f"indices of {list(indices.shape)} reach beyond the shape {list(x.shape)}")
        return x.with_shape(indices.shape)


@dataclass(frozen=True)
class Fill(Layer):
    """One real value throughout. As in Arm NN, the input holds the shape but the output's shape is fixed."""

    value: float
    shape: Shape
    encoding: Encoding

    def infer(self, shape: TensorInfo) -> TensorInfo:
        if shape.shape != (len(self.shape),):
            raise LayerError(f"a shape tensor of {list(shape.shape)} cannot hold {list(self.shape)}")
        if not self.encoding.quantization:
            check_fits(self.value, self.encoding.dtype)
        return TensorInfo(self.shape, self.encoding.dtype, self.encoding.quantization)


def _check_batch(x: TensorInfo, indices: TensorInfo, count: int, most: int) -> None:
    check_indices(indices)
    if not 0 <= count <= min(most, indices.rank) or x.shape[:count] != indices.shape[:count]:
        raise LayerError(
            f"data of {list(x.shape)} and indices of {list(indices.shape)} do not share {count} batch axes"
        )
