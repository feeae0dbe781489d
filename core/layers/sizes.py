"""Tensors whose values follow from open sizes. With fixed sizes they are constants, and the Builder makes those."""

from dataclasses import dataclass

from ..layer import Layer
from ..tensor import INT64, Shape, TensorInfo


@dataclass(frozen=True)
class Sizes(Layer):
    """These numbers as a vector."""

    values: Shape

    follows_from_shapes = True

    def infer(self) -> TensorInfo:
        return TensorInfo((len(self.values),), INT64)


@dataclass(frozen=True)
class Positions(Layer):
    """0, 1, 2, ... up to below the count."""

    count: int

    follows_from_shapes = True

    def infer(self) -> TensorInfo:
        return TensorInfo((self.count,), INT64)
