"""A compiled model."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..backends.protocol import Executable, Options
from ..errors import InputError, within
from ..graph import Graph, Tensor
from ..tensor import Array, TensorInfo
from .partitions import Partition
from .report import Report


@dataclass(frozen=True)
class _Stage:
    """A compiled partition, and the slots that its arguments come from and its results go to."""

    run: Executable
    reads: list[int]
    writes: list[int]


class Network:
    """Runs a model. `inputs` and `outputs` describe its ends, and `report` says which backend runs which layer."""

    def __init__(self, graph: Graph, partitions: Sequence[Partition], report: Report, options: Options) -> None:
        self.inputs: Mapping[str, TensorInfo] = {name: tensor.info for name, tensor in graph.inputs.items()}
        self.outputs: Mapping[str, TensorInfo] = {name: tensor.info for name, tensor in graph.outputs.items()}
        self.report = report
        # Tensors are kept as slot numbers, so that the graph and its unpacked weights can be freed.
        crossing = [*graph.arguments, *(t for part in partitions for t in part.graph.results), *graph.results]
        slots = {tensor: slot for slot, tensor in enumerate(dict.fromkeys(crossing))}
        self._constants = {slot: tensor.value for tensor, slot in slots.items() if tensor.value is not None}
        self._stages = [_compile(part, slots, options) for part in partitions]
        self._results = [slots[tensor] for tensor in graph.results]
        self._must_copy = [t.producer is None or t in graph.results[:index] for index, t in enumerate(graph.results)]
        self._initial_states = [np.array(state.initial, order="C") for state in graph.states]
        self._states = self._initial_states
        self._source = graph.source
        self._lock = threading.Lock()

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Fresh arrays for the outputs, in the model's order. Recurrent state carries over to the next run."""
        with within(self._source), self._lock:
            values = dict(enumerate([*self._checked(inputs), *self._states])) | self._constants
            for stage in self._stages:
                values.update(zip(stage.writes, stage.run([values[slot] for slot in stage.reads]), strict=True))
            ends = zip(self._results, self._must_copy, strict=True)
            results = [values[slot].copy() if must_copy else values[slot] for slot, must_copy in ends]
            self._states = results[len(self.outputs) :]
        return dict(zip(self.outputs, results, strict=False))

    def reset(self) -> None:
        """Puts recurrent state back to what it was before the first run."""
        with self._lock:
            self._states = self._initial_states

    def _checked(self, inputs: Mapping[str, ArrayLike]) -> list[Array]:
        if not isinstance(inputs, Mapping) or inputs.keys() != self.inputs.keys():
            given = list(inputs) if isinstance(inputs, Mapping) else f"a {type(inputs).__name__}"
            raise InputError(f"the model takes a dictionary of the inputs {list(self.inputs)}, but was given {given}")
        arrays = [np.asarray(inputs[name], order="C") for name in self.inputs]
        for (name, info), array in zip(self.inputs.items(), arrays, strict=True):
            if array.shape != info.shape or array.dtype != info.dtype:
                raise InputError(f"input {name!r} must be {info}, not {array.dtype}{list(array.shape)}")
        return arrays


def _compile(partition: Partition, slots: Mapping[Tensor, int], options: Options) -> _Stage:
    backend, graph = partition.backend, partition.graph
    assert backend is not None
    executable = backend.compile(backend.rewrite(graph.detached()), options)
    return _Stage(
        executable, [slots[tensor] for tensor in graph.arguments], [slots[tensor] for tensor in graph.results]
    )
