"""What a network was made from, which is what its pickle holds. Generated code suits only the machine that made it."""

import copyreg
import mmap
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields
from typing import Any, TypeAlias

from ..arguments import check_graph
from ..graph import Graph, Node, Origin, State, Tensor
from ..layer import Layer
from ..layers import ControlFlow
from ..tensor import Array, Encoding, TensorInfo
from .plan import Settings

_Leaf: TypeAlias = tuple[TensorInfo, Array | None]
_Row: TypeAlias = tuple[Layer, list[int], Encoding, Origin]


MAX_KEPT_BYTES = 2**22
"""A graph with more weights than this is kept on disk, and not in memory beside the packed ones."""

LARGE_FILES = "/var/tmp"
"""Unlike /tmp, this is on a disk by convention."""


class Recipe:
    """Keeps a graph for the rare network that is pickled. The model's own files may have changed or gone by then."""

    def __init__(self, graph: Graph, settings: Settings) -> None:
        check_graph(graph)
        self.settings = settings
        self._kept: Graph | mmap.mmap = graph
        if sum(tensor.info.nbytes for tensor in _constants(graph)) > MAX_KEPT_BYTES:
            with suppress(OSError):  # Without room on a disk, memory has to do.
                self._kept = _on_disk(graph)

    def graph(self) -> Graph:
        return self._kept if isinstance(self._kept, Graph) else pickle.loads(self._kept)


def _constants(graph: Graph) -> Iterator[Tensor]:
    """Those of inner graphs too."""
    yield from {tensor for node in graph.nodes for tensor in node.inputs if tensor.value is not None}
    for inner in {inner for node in graph.nodes if isinstance(node.layer, ControlFlow) for inner in node.layer.graphs}:
        yield from _constants(inner)


def _on_disk(graph: Graph) -> mmap.mmap:
    """The file has no name, so nobody else can change it and it goes with the map, which takes no memory until read."""
    import tempfile  # Slow to import, and small models do without it.

    folder = None if "TMPDIR" in os.environ or not os.access(LARGE_FILES, os.W_OK) else LARGE_FILES
    with tempfile.TemporaryFile(dir=folder) as file:
        pickle.dump(graph, file, pickle.HIGHEST_PROTOCOL)
        file.flush()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _flattened(graph: Graph) -> tuple[Callable[..., Graph], tuple[Any, ...]]:
    """Tensors go by number, since pickle would follow their producers by recursion and run out of stack."""
    read = (*graph.results, *(tensor for node in graph.nodes for tensor in node.inputs))
    leaves = dict.fromkeys([*graph.arguments, *(tensor for tensor in read if tensor.value is not None)])
    numbers = {tensor: n for n, tensor in enumerate([*leaves, *(x for node in graph.nodes for x in node.outputs)])}
    rows = [(n.layer, [numbers[x] for x in n.inputs], n.output.info.encoding, n.origin) for n in graph.nodes]
    ends = [{name: numbers[x] for name, x in tensors.items()} for tensors in (graph.inputs, graph.outputs)]
    states = [(numbers[state.tensor], state.initial, numbers[state.update]) for state in graph.states]
    notes = {field.name: getattr(graph, field.name) for field in fields(graph) if field.kw_only}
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
