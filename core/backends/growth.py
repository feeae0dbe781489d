"""States that only ever get longer, as a cache of keys does. They lie in spare room, so a step copies none of them."""

from collections import Counter
from dataclasses import replace

from ..graph import Graph, State, Tensor
from ..layers import Append, Concat
from ..sizes import same


def in_place(graph: Graph) -> list[State] | None:
    """The states, with the axis along which each grows. None unless every one either does that or keeps its shape."""
    readers = Counter([*graph.results, *(tensor for node in graph.nodes for tensor in node.inputs)])
    states = [replace(state, grows_along=_growing_axis(state, readers)) for state in graph.states]
    is_steady = (state.grows_along is not None or same(state.tensor.shape, state.update.shape) for state in states)
    return states if all(is_steady) else None


def _growing_axis(state: State, readers: Counter[Tensor]) -> int | None:
    node = state.update.producer
    if not (state.varies and node and node.inputs and node.inputs[0] is state.tensor):
        return None
    if isinstance(node.layer, Concat):
        return node.layer.axis
    # It may write over the end of its past, which nothing else must then read.
    is_append = isinstance(node.layer, Append) and readers[state.tensor] == 1
    return 2 if is_append and state.update.shape[2] >= state.tensor.shape[2] else None
