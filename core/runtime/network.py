"""A compiled model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..backends.protocol import Executable, Timing
from ..errors import Error, InputError, within
from ..graph import Graph
from ..tensor import Array, TensorInfo
from .locks import fork_safe_lock
from .plan import Plan, Settings, make_plan
from .recipe import Recipe
from .report import refuse_unplaced


@dataclass(frozen=True)
class PartitionProfile:
    backend: str
    timings: tuple[Timing, ...]


@dataclass(frozen=True, slots=True)
class _Stage:
    """A compiled partition, and the slots that its arguments come from and its results go to."""

    backend: str
    executable: Executable
    reads: list[int]
    writes: list[int]
    frees: list[int]
    """The slots that nothing reads after it."""


class Network:
    """Runs a model. `inputs` and `outputs` describe its ends, and `report` says which backend runs which layer.

    Threads may share one, and then take turns. It goes on working in the child of a fork. Its pickle holds the
    model, the options and the recurrent state, and is compiled anew for the machine that loads it.
    """

    def __init__(self, plan: Plan, recipe: Recipe) -> None:
        graph = plan.graph
        self.inputs: Mapping[str, TensorInfo] = {name: tensor.info for name, tensor in graph.inputs.items()}
        self.outputs: Mapping[str, TensorInfo] = {name: tensor.info for name, tensor in graph.outputs.items()}
        self._source = graph.source
        self._initial_states = [np.array(state.initial, order="C") for state in graph.states]
        self._states = self._initial_states
        self._lock = fork_safe_lock()
        self._recipe = recipe
        self.report = plan.report
        with within(self._source):
            refuse_unplaced(self.report)
            self._compile(plan)

    def _compile(self, plan: Plan) -> None:
        """Tensors are kept as slot numbers, so that the graph and its unpacked weights can be freed."""
        results = plan.graph.results
        crossing = [*plan.graph.arguments, *(t for part in plan.partitions for t in part.graph.results), *results]
        slots = {tensor: slot for slot, tensor in enumerate(dict.fromkeys(crossing))}
        self._constants = {slot: tensor.value for tensor, slot in slots.items() if tensor.value is not None}
        # A result is fresh only where a backend has just made it, and only the first time that it is given out.
        first = {tensor: index for index, tensor in reversed(list(enumerate(results))) if tensor.producer}
        self._results = [(slots[tensor], first.get(tensor) == index) for index, tensor in enumerate(results)]
        last_reader = {tensor: part for part in plan.partitions for tensor in part.graph.arguments}
        self._stages = []
        for part in plan.partitions:
            assert part.backend is not None
            executable = part.backend.compile(part.backend.rewrite(part.graph.detached()))
            reads, writes = [slots[t] for t in part.graph.arguments], [slots[t] for t in part.graph.results]
            frees = [slots[t] for t in part.graph.arguments if last_reader[t] is part and t.producer and t not in first]
            self._stages.append(_Stage(part.backend.name, executable, reads, writes, frees))

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Fresh arrays for the outputs, in the model's order. Recurrent state carries over to the next run."""
        with self._lock:
            results = self._run(inputs, None)
            self._states = results[len(self.outputs) :]
        return dict(zip(self.outputs, results, strict=False))

    def profile(self, inputs: Mapping[str, ArrayLike]) -> list[PartitionProfile]:
        """Times one run, kernel by kernel. Recurrent state stays as it is."""
        profiles: list[PartitionProfile] = []
        with self._lock:
            self._run(inputs, profiles)
        return profiles

    def reset(self) -> None:
        """Puts recurrent state back to what it was before the first run."""
        with self._lock:
            self._states = self._initial_states

    def __reduce__(self) -> tuple[Callable[..., "Network"], tuple[object, ...]]:
        return _unpickled, (self._recipe.graph(), self._recipe.settings, self._states)

    def _run(self, inputs: Mapping[str, ArrayLike], profiles: list[PartitionProfile] | None) -> list[Array]:
        try:
            values = dict(enumerate(checked_inputs(inputs, self.inputs) + self._states))
            for stage in self._stages:
                arguments = [values[slot] for slot in stage.reads]
                values.update(zip(stage.writes, stage.executable(arguments), strict=True))
                if profiles is not None:
                    profiles.append(PartitionProfile(stage.backend, tuple(stage.executable.timings(arguments))))
                for slot in stage.frees:
                    del values[slot]
        except Error:
            with within(self._source):  # Only now, since entering it takes as long as a small model.
                raise
        values.update(self._constants)
        return [values[slot] if is_fresh else values[slot].copy() for slot, is_fresh in self._results]


def _unpickled(graph: Graph, settings: Settings, states: list[Array]) -> Network:
    network = Network(make_plan(graph, settings), Recipe(graph, settings))
    network._states = states
    return network


def checked_inputs(inputs: Mapping[str, ArrayLike], infos: Mapping[str, TensorInfo]) -> list[Array]:
    """The arrays in the model's order, as executables take them."""
    if not isinstance(inputs, Mapping) or inputs.keys() != infos.keys():
        given = list(inputs) if isinstance(inputs, Mapping) else f"a {type(inputs).__name__}"
        raise InputError(f"the model takes a dictionary of the inputs {list(infos)}, but was given {given}")
    arrays = [np.asarray(inputs[name], order="C") for name in infos]
    for (name, info), array in zip(infos.items(), arrays, strict=True):
        if array.shape != info.shape or array.dtype != info.dtype:
            raise InputError(f"input {name!r} must be {info}, not {array.dtype}{list(array.shape)}")
    return arrays
