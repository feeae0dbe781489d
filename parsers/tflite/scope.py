"""Walks the operators of a subgraph, and keeps what each of its tensors has become."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core.errors import FormatError, LayerError, UnsupportedError, within
from ...core.graph import Origin, Tensor
from ...core.layers import MAX_NESTING, Builder, StandIn
from ...core.tensor import INT8, Shape
from .constants import constant_of
from .lowering import relabelled
from .memory import Memory, Resource
from .model import ABSENT, Model, StoredOperator, StoredTensor
from .operator import AFTER_STAND_IN, HANDLERS, Operator
from .tensors import dtype_of, encoding_of, guessed_info, info_of

MAX_CALLED_OPERATORS = 200_000
"""How many operators the inner subgraphs may add in all, counting each call and each unrolled turn."""

_CALLERS = ("CALL_ONCE", "IF", "WHILE", "STABLEHLO_COMPOSITE")
_SHAPED_BY_DATA = ("WHERE", "UNIQUE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")


@dataclass
class Progress:
    """What all the scopes of one load share."""

    called_operators: int = 0
    constants: dict[tuple[int, int], Tensor] = field(default_factory=dict)
    guessed: set[Tensor] = field(default_factory=set)
    """The tensors that follow from a StandIn, whose shapes rest on what the file stores."""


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

    def call(self, index: int, arguments: Sequence[Tensor], memory: Memory | None = None) -> list[Tensor]:
        """The outputs of another subgraph, whose operators are added as if they stood here."""
        inner = Scope(self.model, index, memory or self.memory, self)
        self.progress.called_operators += 1 + len(inner.subgraph.operators)
        if inner.depth > MAX_NESTING:
            raise FormatError(f"subgraphs call each other deeper than the limit of {MAX_NESTING}")
        if self.progress.called_operators > MAX_CALLED_OPERATORS:
            raise FormatError(f"its subgraphs unfold into more than the limit of {MAX_CALLED_OPERATORS} operators")
        if len(arguments) != len(inner.subgraph.inputs):
            raise FormatError(f"subgraph {index} takes {len(inner.subgraph.inputs)} inputs, not {len(arguments)}")
        inner.values.update(zip(inner.subgraph.inputs, arguments, strict=True))
        with within(f"subgraph {index}"):
            inner.run(inner.subgraph.operators)
            return [inner.result(output) for output in inner.subgraph.outputs]

    def result(self, index: int) -> Tensor:
        """As `tensor`, but also for the output of a StandIn whose type is not supported."""
        return self.values[index] if index in self.values else self.tensor(index)

    def run(self, operators: Sequence[StoredOperator]) -> None:
        for position, operator in enumerate(operators):
            name = self.subgraph.tensors[operator.outputs[0]].name if operator.outputs else ""
            with within(f"operator {position} ({operator.kind} {name!r})"):
                self._add(operator, Builder(Origin(name, (operator.kind,))))

    def _add(self, operator: StoredOperator, build: Builder) -> None:
        is_guess = any(self.values.get(index) in self.progress.guessed for index in operator.inputs)
        try:
            results = self._translated(operator, build)
        except UnsupportedError as error:
            results, is_guess = self._stand_in(operator, build, str(error)), True
        except LayerError:
            if not is_guess:
                raise
            results = self._stand_in(operator, build, AFTER_STAND_IN)
        for index, x in zip(operator.outputs, results, strict=True):
            self.assign(index, x)
        self.progress.guessed.update(x for x in results if is_guess and x.value is None)

    def _translated(self, operator: StoredOperator, build: Builder) -> list[Tensor]:
        if operator.kind in _SHAPED_BY_DATA:
            raise UnsupportedError("the shape of its output depends on the data; cut the model before it (--outputs)")
        if operator.kind not in HANDLERS:
            raise UnsupportedError("this operator is not supported")
        encodings = [encoding_of(self.subgraph.tensors[index]) for index in operator.outputs]
        result = HANDLERS[operator.kind](Operator(operator, self), build)
        results = [result] if isinstance(result, Tensor) else result
        made, stored = [x.info.dtype.name for x in results], [encoding.dtype.name for encoding in encodings]
        if made != stored:
            raise LayerError(f"it gives ({', '.join(made)}), but the file says ({', '.join(stored)})")
        return [relabelled(build, x, encoding) for x, encoding in zip(results, encodings, strict=True)]

    def _stand_in(self, operator: StoredOperator, build: Builder, reason: str) -> list[Tensor]:
        inputs = [x for index in operator.inputs if index != ABSENT and (x := self.values.get(index))]
        # It might change any resource variable, so whatever reads one afterwards must depend on it.
        has_effects = operator.kind in _CALLERS or any(isinstance(x, Resource) for x in inputs)
        variables = self.memory.initial | self.memory.written if has_effects else {}
        infos = [guessed_info(self.subgraph.tensors[index]) for index in operator.outputs]
        layer = StandIn(operator.kind, (*infos, *(x.info for x in variables.values())), reason)
        results = list(build.add_many(layer, *inputs)) if layer.outputs else []
        self.memory.written.update(zip(variables, results[len(infos) :], strict=True))
        return results[: len(infos)]


def _blank(stored: StoredTensor, shape: Shape) -> Tensor:
    """LiteRT starts a variable tensor with bytes of zero, or an int8 one at its zero point."""
    info = info_of(stored, shape)
    value = np.array(info.with_shape(shape).zero_point if info.dtype == INT8 else 0, info.dtype)
    return Tensor(info, value=np.broadcast_to(value, shape))
