"""The layer that keeps the place of an operator which could not be read."""

from dataclasses import dataclass

from ..layer import Layer
from ..tensor import TensorInfo


@dataclass(frozen=True)
class StandIn(Layer):
    """It cannot run, but it lets loading go on, so that every such operator is reported at once."""

    operator: str
    outputs: tuple[TensorInfo, ...]
    reason: str = "this operator is not supported"

    def infer(self, *inputs: TensorInfo) -> tuple[TensorInfo, ...]:
        return self.outputs
