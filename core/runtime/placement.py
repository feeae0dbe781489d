"""Gives each layer to the first backend that accepts it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..backends.protocol import Backend
from ..graph import Graph, Node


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
        verdicts = {backend: [why] if why else backend.rules.reasons(node) for backend, why in missing.items()}
        chosen = next((backend for backend, reasons in verdicts.items() if not reasons), None)
        placements.append(Placement(node, chosen, {backend.name: reasons for backend, reasons in verdicts.items()}))
    return placements
