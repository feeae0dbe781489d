"""Turns an output and the input that it feeds on the next run into a state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.graph import Graph, State, Tensor
from ..core.provenance import OpenAxis
from ..core.sizes import example, is_open, same


def with_carried_states(graph: Graph, carry: Mapping[str, str]) -> Graph:
    """They come before the model's own states, in the order of `carry`."""
    if not carry:
        return graph
    for name in carry:
        if name not in graph.outputs:
            raise InputError(f"{name!r} is to be carried, but the outputs are {list(graph.outputs)}")
    states = [_state(name, graph.outputs[name], fed, graph.inputs[fed]) for name, fed in carry.items()]
    inputs = {name: tensor for name, tensor in graph.inputs.items() if name not in carry.values()}
    outputs = {name: tensor for name, tensor in graph.outputs.items() if name not in carry}
    if not outputs:
        raise InputError("every output is to be carried, which would leave the model with none")
    return replace(graph, inputs=inputs, outputs=outputs, states=[*states, *graph.states])


def with_starts(graph: Graph, open_axes: Sequence[OpenAxis]) -> tuple[OpenAxis, ...]:
    """The axes, each of a state with its size before the first run."""
    own = [axis for axis in open_axes if axis.argument < len(graph.inputs)]
    for position, state in enumerate(graph.states, len(graph.inputs)):
        fixed = set(range(state.tensor.info.rank)) - {axis.axis for axis in open_axes if axis.argument == position}
        if not all(same(state.tensor.shape[axis], state.update.shape[axis]) for axis in fixed):
            raise InputError(f"an output of {state.update.info} cannot be carried to an input of {state.tensor.info}")
    return (*own, *(replace(axis, start=_start(graph, axis, open_axes)) for axis in open_axes[len(own) :]))


def _state(name: str, update: Tensor, fed: str, tensor: Tensor) -> State:
    info = tensor.info
    if (update.info.encoding, update.info.rank) != (info.encoding, info.rank) or info.is_per_axis:
        raise InputError(f"output {name!r} is {update.info}, so it cannot be carried to {fed!r}, which is {info}")
    varies = info.is_open or not same(info.shape, update.shape)
    zeros = np.broadcast_to(np.array(info.zero_point, info.dtype), tuple(map(example, info.shape)))
    return State(tensor, zeros, update, varies)


def _start(graph: Graph, axis: OpenAxis, open_axes: Sequence[OpenAxis]) -> int | OpenAxis:
    """As an input's axis that it goes with, as the model demands, or empty if it grows."""
    state = graph.states[axis.argument - len(graph.inputs)]
    size = state.tensor.shape[axis.axis]
    own = [other for other in open_axes if other.argument < len(graph.inputs)]
    siblings = [other for other in open_axes if other.argument == axis.argument and other != axis]
    if namesake := next((other for other in own if other.name == axis.name), None):
        return namesake
    if not same(size, state.update.shape[axis.axis]):
        return 0
    if twin := next((other for other in own if same(graph.arguments[other.argument].shape[other.axis], size)), None):
        return twin
    if not is_open(size):
        return size
    # Exporters often leave sizes unnamed. The only open one of a state that keeps its shape is then the batch.
    batch = next((other for other in own if other.axis == 0 and other.default == 1), None)
    if batch and not siblings:
        return batch
    raise InputError(f"nothing tells the size of {axis.name}; give --shape for the input that is carried to")
