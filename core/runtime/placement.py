"""Gives each layer to the first backend that accepts it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..backends.protocol import Backend
from ..graph import Graph, Node
from ..sizes import guarding, record


@dataclass(frozen=True)
class Placement:
    """The backend that takes a node, if one does, and the reasons of each that would not."""

    node: Node
    backend: Backend | None
    reasons: dict[str, list[str]]


def place(graph: Graph, backends: Sequence[Backend]) -> list[Placement]:
    """One placement for each of the graph's nodes, in their order."""
    missing = {backend: backend.why_unavailable() for backend in backends}
    placements = []
    for node in graph.nodes:
        verdicts: dict[Backend, list[str]] = {}
        chosen = None
        for backend, why in missing.items():
            with guarding() as guards:
                verdicts[backend] = [why] if why else backend.rules.reasons(node)
            # A refusal is guarded too, or other sizes would fall back for no reason.
            if chosen is None and backend.relies_on_guards:
                record(*guards)
            if chosen is None and not verdicts[backend]:
                chosen = backend
        placements.append(Placement(node, chosen, {backend.name: reasons for backend, reasons in verdicts.items()}))
    return placements
