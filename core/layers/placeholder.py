"""Layers that load and save, but that no backend runs."""

from dataclasses import dataclass

from ..errors import LayerError
from ..layer import Layer
from ..tensor import TensorInfo


@dataclass(frozen=True)
class StandIn(Layer):
    """Keeps the place of an operator that could not be read, so that all of them are reported at once."""

    operator: str
    outputs: tuple[TensorInfo, ...]
    reason: str = "this operator is not supported"

    def infer(self, *inputs: TensorInfo) -> tuple[TensorInfo, ...]:
        return self.outputs


@dataclass(frozen=True)
class Switch(Layer):
    """Arm NN's fork: the data goes to one of two outputs, as the predicate says. If is the one that runs."""

    def infer(self, x: TensorInfo, predicate: TensorInfo) -> tuple[TensorInfo, ...]:
        return x, x


@dataclass(frozen=True)
class Merge(Layer):
    """Arm NN's join after a Switch: whichever input has a value."""

    def infer(self, x: TensorInfo, y: TensorInfo) -> TensorInfo:
        if x.shape != y.shape:
            raise LayerError(f"the shapes {list(x.shape)} and {list(y.shape)} differ")
        return x
