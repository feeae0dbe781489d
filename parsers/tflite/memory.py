"""Variable tensors and resource variables, which a file changes in place, as a graph's States."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ...core.errors import UnsupportedError
from ...core.graph import Graph, State, Tensor, ancestors
from ...core.optimizer.folding import value_of
from ...core.optimizer.tracing import current_trace
from ...core.tensor import INT32, TensorInfo


class Resource(Tensor):
    """The handle of a resource variable. It is a constant, so that branches and loops see which one it is."""

    __slots__ = ("key",)

    def __init__(self, key: Hashable) -> None:
        super().__init__(TensorInfo((), INT32), value=np.zeros((), INT32))
        self.key = key


class Memory:
    """What each variable holds so far: in one run or, given an `outer` memory, in one branch or turn of a loop."""

    def __init__(self, outer: Memory | None = None) -> None:
        self.outer = outer
        self.initial: dict[Hashable, Tensor] = outer.initial if outer else {}
        self.entries: dict[Hashable, Tensor] = {}
        self.written: dict[Hashable, Tensor] = {}

    def entry(self, key: Hashable) -> Tensor:
        """What a variable held on entry."""
        if key not in self.entries:
            if not self.outer and key not in self.initial:
                raise UnsupportedError("a variable may be read before it has a value")
            self.entries[key] = Tensor((self.outer.read(key) if self.outer else self.initial[key]).info)
            if not self.outer:
                # A size that depends on it has this as its example, until a run measures another.
                current_trace().declare(self.entries[key], value_of(self.initial[key]))
        return self.entries[key]

    def read(self, key: Hashable) -> Tensor:
        return self.written[key] if key in self.written else self.entry(key)

    def graph(self, inputs: dict[str, Tensor], outputs: dict[str, Tensor]) -> Graph:
        """The graph with the states that its outputs depend on. A variable that no run changes is a constant."""
        measures = current_trace().measures
        keys = self._needed_by([*outputs.values(), *measures])
        states = [State(self.entries[key], value_of(self.initial[key]), self.read(key)) for key in keys]
        graph = Graph(inputs, outputs, states)
        if measures or all(key in self.written for key in keys):
            return graph
        reads = [self.entries[key] if key in self.written else self.initial[key] for key in keys]
        results = graph.applied_to([*inputs.values(), *reads])
        changing = zip(keys, states, results[len(outputs) :], strict=True)
        kept = [replace(state, update=update) for key, state, update in changing if key in self.written]
        return Graph(inputs, dict(zip(outputs, results, strict=False)), kept)

    def _needed_by(self, tensors: list[Tensor]) -> list[Hashable]:
        keys = {entry: key for key, entry in self.entries.items()}
        seen: set[Tensor] = set()
        while keys and tensors:
            found = {*tensors, *(x for node in ancestors(tensors, seen.__contains__) for x in node.inputs)} - seen
            seen |= found
            tensors = [self.read(keys[x]) for x in found if x in keys]
        return [key for entry, key in keys.items() if entry in seen]
