"""Groups placed layers into as few runs on one backend as their order allows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..backends.protocol import Backend
from ..graph import Graph, Node
from .placement import Placement


@dataclass(frozen=True)
class Partition:
    """A piece of the whole graph, between the tensors that cross its border. Without a backend it cannot run."""

    backend: Backend | None
    graph: Graph


def partition(graph: Graph, placements: Sequence[Placement]) -> list[Partition]:
    """The partitions, in an order in which they can run."""
    backends = list(dict.fromkeys(placement.backend for placement in placements))
    if len(backends) == 1 and backends[0] and backends[0].updates_states:
        return [Partition(backends[0], Graph(graph.inputs, graph.outputs, graph.states))]
    # The backends take turns, and a node runs in its backend's first turn at which its inputs are ready.
    turns: dict[Node | None, int] = {}
    members: defaultdict[int, list[Node]] = defaultdict(list)
    for placement in placements:
        ready = max((turns.get(tensor.producer, 0) for tensor in placement.node.inputs), default=0)
        turn = turns[placement.node] = ready + (backends.index(placement.backend) - ready) % len(backends)
        members[turn].append(placement.node)

    exported = {tensor for node in graph.nodes for tensor in node.inputs if turns.get(tensor.producer) != turns[node]}
    exported.update(graph.results)
    partitions = []
    for turn, nodes in sorted(members.items()):
        read = dict.fromkeys(tensor for node in nodes for tensor in node.inputs)
        inputs = [tensor for tensor in read if tensor.value is None and turns.get(tensor.producer) != turn]
        outputs = [tensor for node in nodes for tensor in node.outputs if tensor in exported]
        partitions.append(Partition(backends[turn % len(backends)], Graph.between(inputs, outputs)))
    return partitions
