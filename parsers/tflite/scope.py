"""What each tensor of a subgraph has become."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...core.graph import Tensor
from ...core.locks import cached_property
from ...core.tensor import INT8, Shape
from ..advice import CutAdvice
from .constants import constant_of
from .entry import named
from .memory import Memory
from .model import Model, StoredTensor
from .tensors import dtype_of, info_of


@dataclass
class Progress:
    """What all the scopes of one load share."""

    called_operators: int = 0
    constants: dict[tuple[int, int], Tensor] = field(default_factory=dict)
    guessed: set[Tensor] = field(default_factory=set)
    """The tensors that follow from a StandIn, whose shapes rest on what the file stores."""
    advice: CutAdvice = field(default_factory=CutAdvice)


class Scope:
    """One pass over a subgraph."""

    def __init__(self, model: Model, index: int, memory: Memory, caller: Scope | None = None) -> None:
        self.model, self.index, self.subgraph, self.memory = model, index, model.subgraph(index), memory
        self.progress: Progress = caller.progress if caller else Progress()
        self.depth: int = caller.depth + 1 if caller else 0
        self.values: dict[int, Tensor] = {}

    def tensor(self, index: int, variable_shape: Shape | None = None) -> Tensor:
        """What a tensor holds now. A variable one that is new has `variable_shape`, else the stored shape."""
        stored, key = self.subgraph.tensors[index], (self.index, index)
        if index in self.values:
            dtype_of(stored)  # Refuses the bytes that stand for a type which is not supported.
            return self.values[index]
        if stored.is_variable:
            self.memory.initial.setdefault(key, _blank(stored, variable_shape or stored.shape))
            return self.memory.read(key)
        if key not in self.progress.constants:
            self.progress.constants[key] = constant_of(stored, self.subgraph.tensors)
        return self.progress.constants[key]

    def assign(self, index: int, x: Tensor) -> None:
        if self.subgraph.tensors[index].is_variable and index not in self.subgraph.inputs:
            self.memory.written[self.index, index] = x
        else:
            self.values[index] = x

    def result(self, index: int) -> Tensor:
        """As `tensor`, but also for the output of a StandIn whose type is not supported."""
        return self.values[index] if index in self.values else self.tensor(index)

    @cached_property
    def names(self) -> dict[int, str]:
        """What the tensors at which a model can be cut are called."""
        computed = (index for operator in self.subgraph.operators for index in operator.outputs)
        return {index: name for name, index in named(self.subgraph, [*self.subgraph.inputs, *computed]).items()}


def _blank(stored: StoredTensor, shape: Shape) -> Tensor:
    """LiteRT starts a variable tensor with bytes of zero, or an int8 one at its zero point."""
    info = info_of(stored, shape)
    value = np.array(info.with_shape(shape).zero_point if info.dtype == INT8 else 0, info.dtype)
    return Tensor(info, value=np.broadcast_to(value, shape))
