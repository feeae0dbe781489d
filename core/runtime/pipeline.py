"""From a graph to a report or a network. The two share every step, so they cannot disagree."""

from collections.abc import Iterable

from ..backends.protocol import Backend, Options
from ..backends.registry import find_backends
from ..errors import UnsupportedError, within
from ..graph import Graph
from ..optimizer import optimize
from .network import Network
from .partitions import Partition, partition
from .placement import place
from .report import Report, build_report, refuse_unplaced


def check(graph: Graph, backends: Iterable[str | Backend] | None = None) -> Report:
    """Says which of the backends would run each layer, and every reason why the others would not."""
    return _plan(graph, find_backends(backends))[2]


def compile(graph: Graph, backends: Iterable[str | Backend] | None = None, threads: int | None = None) -> Network:
    """Makes a graph runnable. Each layer goes to the first of the backends (CpuAcc, CpuRef) that takes it."""
    if threads is not None and threads < 1:
        raise UnsupportedError(f"threads is {threads}, but must be at least 1")
    graph, partitions, report = _plan(graph, find_backends(backends))
    with within(graph.source):
        refuse_unplaced(report)
        return Network(graph, partitions, report, Options(threads or 1))


def _plan(graph: Graph, backends: list[Backend]) -> tuple[Graph, list[Partition], Report]:
    graph = optimize(graph)
    with within(graph.source):
        placements = place(graph, backends)
    partitions = partition(graph, placements)
    return graph, partitions, build_report(placements, partitions)
