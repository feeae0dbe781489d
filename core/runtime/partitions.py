"""Groups placed layers into as few runs on one backend as their order allows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..backends.growth import in_place
from ..backends.protocol import Backend
from ..graph import Graph, Node, ancestors
from .placement import Placement


@dataclass(frozen=True)
class Partition:
    """A piece of the whole graph, between the tensors that cross its border. Without a backend it cannot run."""

    backend: Backend | None
    graph: Graph
    round: int = 0
    """How many of the graph's measures have been taken before it runs."""


def partition(graph: Graph, placements: Sequence[Placement]) -> list[Partition]:
    """The partitions, in an order in which they can run."""
    backends = list(dict.fromkeys(placement.backend for placement in placements))
    if len(backends) == 1 and backends[0] and backends[0].updates_states and not graph.measures:
        states = in_place(graph)
        if states is not None:
            return [Partition(backends[0], Graph(graph.inputs, graph.outputs, states))]
    # In each round the backends take turns, and a node runs in its backend's first turn at which its inputs are ready.
    rounds = _rounds(graph)
    turns: dict[Node | None, tuple[int, int]] = {}
    members: defaultdict[tuple[int, int], list[Node]] = defaultdict(list)
    for placement in placements:
        node, start = placement.node, (rounds[placement.node], 0)
        _, ready = max([start, *(turns.get(tensor.producer, start) for tensor in node.inputs)])
        turns[node] = rounds[node], ready + (backends.index(placement.backend) - ready) % len(backends)
        members[turns[node]].append(node)

    exported = {tensor for node in graph.nodes for tensor in node.inputs if turns.get(tensor.producer) != turns[node]}
    exported.update(graph.results)
    partitions = []
    for turn, nodes in sorted(members.items()):
        read = dict.fromkeys(tensor for node in nodes for tensor in node.inputs)
        inputs = [tensor for tensor in read if tensor.value is None and turns.get(tensor.producer) != turn]
        outputs = [tensor for node in nodes for tensor in node.outputs if tensor in exported]
        partitions.append(Partition(backends[turn[1] % len(backends)], Graph.between(inputs, outputs), turn[0]))
    return partitions


def _rounds(graph: Graph) -> dict[Node, int]:
    """A node runs as late as it can, so that the guards on all that was measured before it have been checked."""
    rounds: dict[Node, int] = {}
    arguments = set(graph.arguments)
    for number, needed in enumerate([*([tensor] for tensor in graph.measures), graph.results]):
        rounds.update(dict.fromkeys(ancestors(needed, lambda x: x in arguments or x.producer in rounds), number))
    return rounds
