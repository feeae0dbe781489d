"""A compiled model."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from numpy.typing import ArrayLike

from ..errors import Error, InputError, within
from ..graph import Graph
from ..locks import fork_safe_lock
from ..tensor import Array, TensorInfo
from .plan import Plan, Settings, make_plan
from .recipe import Recipe
from .report import refuse_unplaced
from .stages import PartitionProfile, Stages


class Network:
    """Runs a model. `inputs` and `outputs` describe its ends, and `report` says which backend runs which layer.

    Threads may share one, and take turns only if it has state. It works in the child of a fork. Its pickle holds the
    model, the options and the recurrent state, and is compiled anew for the machine that loads it.
    """

    def __init__(self, plan: Plan, recipe: Recipe) -> None:
        graph = plan.graph
        self.inputs: Mapping[str, TensorInfo] = {name: tensor.info for name, tensor in graph.inputs.items()}
        self.outputs: Mapping[str, TensorInfo] = {name: tensor.info for name, tensor in graph.outputs.items()}
        self._source = graph.source
        self._initial_states = [np.array(state.initial, order="C") for state in graph.states]
        self._states = [state.copy() for state in self._initial_states]
        self._lock: AbstractContextManager[object] = fork_safe_lock()
        self._recipe = recipe
        self.report = plan.report
        # Constants made from extreme scales overflow here as they would while running.
        with within(self._source), np.errstate(all="ignore"):
            refuse_unplaced(self.report)
            self._compile(plan)

    def _compile(self, plan: Plan) -> None:
        self._stages = Stages(plan)
        if self._stages.is_reentrant and not self._states:
            self._lock = nullcontext()

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Fresh arrays for the outputs, in the model's order. Recurrent state carries over to the next run."""
        try:
            arrays = checked_inputs(inputs, self.inputs)
            with self._lock:
                return dict(zip(self.outputs, self._stages.run(arrays, self._states), strict=True))
        except Error:
            with within(self._source):
                raise

    def run_in_place(self, inputs: list[Array], outputs: list[Array]) -> None:
        """For the delegate, which vouches for its arrays: aligned, C-contiguous, and of the right shapes and types."""
        with self._lock:
            self._stages.run_in_place(inputs, self._states, outputs)

    def profile(self, inputs: Mapping[str, ArrayLike]) -> list[PartitionProfile]:
        """Times one run, kernel by kernel. Recurrent state stays as it is."""
        with self._lock, within(self._source):
            return self._stages.profile(checked_inputs(inputs, self.inputs), self._states)

    def reset(self) -> None:
        """Puts recurrent state back to what it was before the first run."""
        with self._lock:
            self._states = [state.copy() for state in self._initial_states]

    def __reduce__(self) -> tuple[Callable[..., "Network"], tuple[object, ...]]:
        with self._lock:
            states = [state.copy() for state in self._states]
        return _unpickled, (self._recipe.graph(), self._recipe.settings, states)


def _unpickled(graph: Graph, settings: Settings, states: list[Array]) -> Network:
    network = Network(make_plan(graph, settings), Recipe(graph, settings))
    network._states = [state.copy() for state in states]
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
