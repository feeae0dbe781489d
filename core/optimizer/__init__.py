"""Rewrites from graph to graph."""

from ..graph import Graph
from .driver import apply_rewrites
from .folding import fold_constants


def optimize(graph: Graph) -> Graph:
    """A graph that computes the same with less work, on any backend."""
    return apply_rewrites(graph, [fold_constants])
