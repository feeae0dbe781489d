"""Gives each layer to the first backend that accepts it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..backends.protocol import Backend
from ..graph import Graph, Node
from ..layers import ControlFlow
from ..sizes import guarding, record


@dataclass(frozen=True)
class Placement:
    """The backend that takes a node, if one does, and the reasons of each that would not."""

    node: Node
    backend: Backend | None
    reasons: dict[str, list[str]]
    inner: tuple["Placement", ...] = ()
    """Of the layers in a branch or loop. They run where it does, so it needs a backend that takes them all."""

    @property
    def layer_count(self) -> int:
        return 1 + sum(placement.layer_count for placement in self.inner)


def place(graph: Graph, backends: Sequence[Backend]) -> list[Placement]:
    """One placement for each of the graph's nodes, in their order."""
    missing = {backend: backend.why_unavailable() for backend in backends}
    return [_placed(node, missing, None) for node in graph.nodes]


def _placed(node: Node, missing: Mapping[Backend, str | None], chosen: Backend | None) -> Placement:
    reasons: dict[str, list[str]] = {}
    for backend, why in missing.items():
        with guarding() as guards:
            reasons[backend.name] = [why] if why else backend.rules.reasons(node)
        # A refusal is guarded too, or other sizes would fall back for no reason.
        if chosen is None and backend.relies_on_guards:
            record(*guards)
        if chosen is None and not reasons[backend.name]:
            chosen = backend
    graphs = node.layer.graphs if isinstance(node.layer, ControlFlow) else ()
    inner = tuple(_placed(part, missing, chosen) for graph in graphs for part in graph.nodes)
    return Placement(node, chosen, reasons, inner)
