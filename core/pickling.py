"""Pickles a graph with its tensors by number, since pickle would follow their producers and run out of stack."""

import copyreg
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeAlias

from .graph import Graph, Node, Origin, State, Tensor
from .layer import Layer
from .provenance import PROVENANCES, Provenance
from .tensor import Array, TensorInfo

_Leaf: TypeAlias = tuple[type[Tensor], TensorInfo, Array | None]
_Row: TypeAlias = tuple[Layer, list[int], list[TensorInfo], Origin]


def _flattened(graph: Graph) -> tuple[Callable[..., Graph], tuple[Any, ...]]:
    read = (*graph.results, *(tensor for node in graph.nodes for tensor in node.inputs))
    leaves = dict.fromkeys([*graph.arguments, *(tensor for tensor in read if tensor.value is not None)])
    numbers = {tensor: n for n, tensor in enumerate([*leaves, *(x for node in graph.nodes for x in node.outputs)])}
    rows = [(n.layer, [numbers[x] for x in n.inputs], [x.info for x in n.outputs], n.origin) for n in graph.nodes]
    ends = [{name: numbers[x] for name, x in tensors.items()} for tensors in (graph.inputs, graph.outputs)]
    states = [(numbers[state.tensor], state.initial, numbers[state.update], state.varies) for state in graph.states]
    notes = {field.name: getattr(graph, field.name) for field in fields(graph) if field.kw_only}
    notes["measures"] = [numbers[tensor] for tensor in graph.measures]
    kinds = [(type(x) if x.value is None else Tensor, x.info, x.value) for x in leaves]
    return _rebuilt, (kinds, rows, ends, states, notes, PROVENANCES.get(graph))


def _rebuilt(
    leaves: list[_Leaf],
    rows: list[_Row],
    ends: list[dict[str, int]],
    states: list[tuple[int, Array, int, bool]],
    notes: dict[str, Any],
    provenance: Provenance | None,
) -> Graph:
    tensors = [kind(info, value=value) for kind, info, value in leaves]
    for layer, numbers, infos, origin in rows:
        tensors += Node.unchecked(layer, (tensors[number] for number in numbers), infos, origin).outputs
    inputs, outputs = ({name: tensors[number] for name, number in named.items()} for named in ends)
    kept = [State(tensors[old], first, tensors[new], varies) for old, first, new, varies in states]
    notes["measures"] = tuple(tensors[number] for number in notes["measures"])
    graph = Graph(inputs, outputs, kept, **notes)
    if provenance:
        PROVENANCES[graph] = provenance
    return graph


copyreg.pickle(Graph, _flattened)
