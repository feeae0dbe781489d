"""What a network was made from, which is what its pickle holds. Generated code suits only the machine that made it."""

import copyreg
import weakref
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeAlias

from ..graph import Graph, Node, Origin, State, Tensor
from ..layer import Layer
from ..tensor import Array, Encoding, TensorInfo
from .plan import Settings

_Leaf: TypeAlias = tuple[TensorInfo, Array | None]
_Row: TypeAlias = tuple[Layer, list[int], Encoding, Origin]


class Recipe:
    """A graph that can be read from its file again is not kept alive: most networks are never pickled."""

    def __init__(self, graph: Graph, settings: Settings) -> None:
        self.settings = settings
        self._alive = weakref.ref(graph)
        self._recover: Callable[[], Graph] = graph.reload or (lambda: graph)

    def graph(self) -> Graph:
        return self._alive() or self._recover()


def _flattened(graph: Graph) -> tuple[Callable[..., Graph], tuple[Any, ...]]:
    """Tensors go by number, since pickle would follow their producers by recursion and run out of stack."""
    read = (*graph.results, *(tensor for node in graph.nodes for tensor in node.inputs))
    leaves = dict.fromkeys([*graph.arguments, *(tensor for tensor in read if tensor.value is not None)])
    numbers = {tensor: n for n, tensor in enumerate([*leaves, *(x for node in graph.nodes for x in node.outputs)])}
    rows = [(n.layer, [numbers[x] for x in n.inputs], n.output.info.encoding, n.origin) for n in graph.nodes]
    ends = [{name: numbers[x] for name, x in tensors.items()} for tensors in (graph.inputs, graph.outputs)]
    states = [(numbers[state.tensor], state.initial, numbers[state.update]) for state in graph.states]
    notes = {field.name: getattr(graph, field.name) for field in fields(graph) if field.kw_only and field.init}
    return _rebuilt, ([(x.info, x.value) for x in leaves], rows, ends, states, notes)


def _rebuilt(
    leaves: list[_Leaf],
    rows: list[_Row],
    ends: list[dict[str, int]],
    states: list[tuple[int, Array, int]],
    notes: dict[str, Any],
) -> Graph:
    tensors = [Tensor(info, value=value) for info, value in leaves]
    for layer, numbers, into, origin in rows:
        tensors += Node(layer, (tensors[number] for number in numbers), into, origin).outputs
    inputs, outputs = ({name: tensors[number] for name, number in named.items()} for named in ends)
    return Graph(inputs, outputs, [State(tensors[old], first, tensors[new]) for old, first, new in states], **notes)


copyreg.pickle(Graph, _flattened)
