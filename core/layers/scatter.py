"""Layers that write to the places that indices name. Indices are read as in gathering."""

from dataclasses import dataclass
from enum import Enum

from ..errors import LayerError
from ..graph import Tensor
from ..layer import Layer
from ..tensor import BOOL, INT32, INT64, Encoding, TensorInfo
from .builder import Builder
from .checks import check_same_encoding
from .composite import Composite
from .indexing import GatherElements, GatherNd


class ScatterFunction(Enum):
    UPDATE = "Update"
    ADD = "Add"
    """On booleans, or."""
    SUB = "Sub"
    MUL = "Mul"
    MAX = "Max"
    MIN = "Min"


@dataclass(frozen=True)
class ScatterNd(Layer):
    """A copy of the data, in which the slices that GatherNd would pick are combined with the updates, in order."""

    function: ScatterFunction = ScatterFunction.UPDATE

    def infer(self, x: TensorInfo, indices: TensorInfo, updates: TensorInfo) -> TensorInfo:
        _check_updates(self.function, GatherNd().infer(x, indices), updates)
        return x


@dataclass(frozen=True)
class ScatterElements(Composite):
    """As ScatterNd, for the elements that GatherElements would pick."""

    function: ScatterFunction
    axis: int

    def infer(self, x: TensorInfo, indices: TensorInfo, updates: TensorInfo) -> TensorInfo:
        _check_updates(self.function, GatherElements(self.axis).infer(x, indices), updates)
        return x

    def expand(self, build: Builder, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        dtype = INT32 if indices.info.dtype == INT32 else INT64
        grids = (
            build.reshape(build.positions(size, dtype), (size, *[1] * (indices.info.rank - 1 - axis)))
            for axis, size in enumerate(indices.shape)
        )
        coordinates = [build.broadcast_to(grid, indices.shape) for grid in grids]
        coordinates[self.axis] = build.convert(indices, Encoding(dtype))
        rows = build.concat([build.reshape(column, (indices.info.size, 1)) for column in coordinates], 1)
        return build.add(ScatterNd(self.function), x, rows, build.reshape(updates, (indices.info.size,)))


def _check_updates(function: ScatterFunction, picked: TensorInfo, updates: TensorInfo) -> None:
    check_same_encoding(picked, updates)
    if updates.shape != picked.shape:
        raise LayerError(f"the updates have shape {list(updates.shape)}, but the indices pick {list(picked.shape)}")
    if function is ScatterFunction.SUB and updates.dtype == BOOL:
        raise LayerError("booleans cannot be subtracted")
