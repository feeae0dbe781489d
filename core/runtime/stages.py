"""Compiled partitions, and how values pass between them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..backends.protocol import Executable, Timing
from ..tensor import Array
from .plan import Plan


@dataclass(frozen=True)
class PartitionProfile:
    backend: str
    timings: tuple[Timing, ...]


@dataclass(frozen=True, slots=True)
class Stage:
    """A compiled partition. Its outputs go to the next free slots."""

    backend: str
    executable: Executable
    reads: list[int]
    frees: list[int]
    """The slots that nothing reads after it."""


_FREED = np.empty(0)


class Stages:
    """Tensors are kept as slot numbers, so that the graph and its unpacked weights can be freed."""

    def __init__(self, plan: Plan) -> None:
        graph = plan.graph
        made = [tensor for part in plan.partitions for tensor in part.graph.outputs.values()]
        constants = {tensor: tensor.value for tensor in graph.results if tensor.value is not None}
        slots = {tensor: slot for slot, tensor in enumerate([*graph.arguments, *constants, *made])}
        self._constants = list(constants.values())
        # An output is fresh only if a backend has just made it, and nothing else is given the same array.
        ends = Counter(graph.results)
        self._outputs = [(slots[x], x.producer is not None and ends[x] == 1) for x in graph.outputs.values()]
        is_kept_inside = any(part.graph.states for part in plan.partitions)
        updates = [] if is_kept_inside else [state.update for state in graph.states]
        self._updates = [(slots[x], x.producer is not None) for x in updates]
        last_reader = {tensor: part for part in plan.partitions for tensor in part.graph.arguments}
        self._stages = []
        for part in plan.partitions:
            assert part.backend is not None
            executable = part.backend.compile(part.backend.rewrite(part.graph.detached()))
            frees = [slots[x] for x in part.graph.arguments if last_reader[x] is part and x.producer and x not in ends]
            self._stages.append(Stage(part.backend.name, executable, [slots[x] for x in part.graph.arguments], frees))
        self.is_reentrant = all(stage.executable.is_reentrant for stage in self._stages)
        self._whole = self._stages[0].executable if plan.is_one_partition else None

    def run(self, inputs: list[Array], states: list[Array]) -> list[Array]:
        """The outputs. The states are updated in their list. A small model takes microseconds, so this does little."""
        if self._whole:
            return self._whole(inputs + states)
        values = self._values(inputs, states, None)
        outputs = [values[slot] if is_fresh else values[slot].copy() for slot, is_fresh in self._outputs]
        if self._updates:
            states[:] = [values[slot] if is_made else values[slot].copy() for slot, is_made in self._updates]
        return outputs

    def run_in_place(self, inputs: list[Array], states: list[Array], outputs: list[Array]) -> None:
        if self._whole:
            self._whole.run_in_place(inputs + states, outputs)
        else:
            for output, value in zip(outputs, self.run(inputs, states), strict=True):
                output[...] = value

    def profile(self, inputs: list[Array], states: list[Array]) -> list[PartitionProfile]:
        profiles: list[PartitionProfile] = []
        self._values(inputs, [state.copy() for state in states], profiles)
        return profiles

    def _values(self, inputs: list[Array], states: list[Array], profiles: list[PartitionProfile] | None) -> list[Array]:
        values = inputs + states + self._constants
        for stage in self._stages:
            arguments = [values[slot] for slot in stage.reads]
            values += stage.executable(arguments)
            if profiles is not None:
                profiles.append(PartitionProfile(stage.backend, tuple(stage.executable.timings(arguments))))
            for slot in stage.frees:
                values[slot] = _FREED
        return values
