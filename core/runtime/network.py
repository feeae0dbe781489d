"""A compiled model."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..backends.protocol import Executable, Timing
from ..errors import Error, InputError, within
from ..graph import Graph
from ..locks import fork_safe_lock
from ..tensor import Array, TensorInfo
from .plan import Plan, Settings, make_plan
from .recipe import Recipe
from .report import refuse_unplaced


@dataclass(frozen=True)
class PartitionProfile:
    backend: str
    timings: tuple[Timing, ...]


@dataclass(frozen=True, slots=True)
class _Stage:
    """A compiled partition. Its results go to the next free slots."""

    backend: str
    executable: Executable
    reads: list[int]
    frees: list[int]
    """The slots that nothing reads after it."""


_FREED = np.empty(0)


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
        # Constants made from extreme scales overflow here as they would while running.
        with within(self._source), np.errstate(all="ignore"):
            refuse_unplaced(self.report)
            self._compile(plan)

    def _compile(self, plan: Plan) -> None:
        """Tensors are kept as slot numbers, so that the graph and its unpacked weights can be freed."""
        graph, made = plan.graph, [tensor for part in plan.partitions for tensor in part.graph.results]
        constants = {tensor: tensor.value for tensor in graph.results if tensor.value is not None}
        slots = {tensor: slot for slot, tensor in enumerate([*graph.arguments, *constants, *made])}
        self._constants = list(constants.values())
        # An output is fresh only if a backend has just made it, and nothing else is given the same array.
        ends = Counter(graph.results)
        self._outputs = [(name, slots[x], x.producer is not None and ends[x] == 1) for name, x in graph.outputs.items()]
        self._updates = [(slots[state.update], state.update.producer is not None) for state in graph.states]
        last_reader = {tensor: part for part in plan.partitions for tensor in part.graph.arguments}
        self._stages = []
        for part in plan.partitions:
            assert part.backend is not None
            executable = part.backend.compile(part.backend.rewrite(part.graph.detached()))
            frees = [slots[x] for x in part.graph.arguments if last_reader[x] is part and x.producer and x not in ends]
            self._stages.append(_Stage(part.backend.name, executable, [slots[x] for x in part.graph.arguments], frees))

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Fresh arrays for the outputs, in the model's order. Recurrent state carries over to the next run."""
        with self._lock:
            values = self._run(inputs, None)
            if self._updates:
                self._states = [values[slot] if is_made else values[slot].copy() for slot, is_made in self._updates]
        return {name: values[slot] if is_fresh else values[slot].copy() for name, slot, is_fresh in self._outputs}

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
        """The values of the slots. A small model takes microseconds, so this does as little as it can."""
        try:
            values = checked_inputs(inputs, self.inputs) + self._states + self._constants
            for stage in self._stages:
                arguments = [values[slot] for slot in stage.reads]
                values += stage.executable(arguments)
                if profiles is not None:
                    profiles.append(PartitionProfile(stage.backend, tuple(stage.executable.timings(arguments))))
                for slot in stage.frees:
                    values[slot] = _FREED
        except Error:
            with within(self._source):
                raise
        return values


def _unpickled(graph: Graph, settings: Settings, states: list[Array]) -> Network:
    network = Network(make_plan(graph, settings), Recipe(graph, settings))
    network._states = states
    return network


def checked_inputs(inputs: Mapping[str, ArrayLike], infos: Mapping[str, TensorInfo]) -> list[Array]:
    """The arrays in the model's order, as executables take them."""
    is_mapping = type(inputs) is dict or isinstance(inputs, Mapping)
    if not is_mapping or inputs.keys() != infos.keys():
        given = list(inputs) if is_mapping else f"a {type(inputs).__name__}"
        raise InputError(f"the model takes a dictionary of the inputs {list(infos)}, but was given {given}")
    arrays = []
    for name, info in infos.items():
        try:
            array = np.asarray(inputs[name])
        except ValueError as error:
            raise InputError(f"input {name!r} must be an array of {info}: {error}") from error
        if array.shape != info.shape or array.dtype != info.dtype:
            raise InputError(f"input {name!r} must be {info}, not {array.dtype}{list(array.shape)}")
        flags = array.flags
        arrays.append(array if flags.c_contiguous and flags.aligned else array.copy())
    return arrays
