"""Every decision that is made before code is generated. Checking and compiling share it, so they cannot disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..backends.protocol import Backend
from ..errors import within
from ..graph import Graph
from ..optimizer import optimize
from ..optimizer.settling import fixed, settled
from ..optimizer.widening import to_float32
from ..sizes import Guard, guarding
from .memory import has_large_weights, kept_aside
from .partitions import Partition, partition
from .placement import place
from .report import Report, build_report
from .settings import CompileOptions
from .turbo import reduce_precision


@dataclass(frozen=True)
class Plan:
    graph: Graph
    """The optimized graph, whose tensors the partitions share."""
    partitions: list[Partition]
    report: Report
    guards: Sequence[Guard]

    @property
    def is_one_partition(self) -> bool:
        """Whether one partition has exactly the graph's ends."""
        if len(self.partitions) != 1 or self.graph.measures:
            return False
        ends = [(graph.arguments, graph.results, len(graph.states)) for graph in (self.graph, self.partitions[0].graph)]
        return ends[0] == ends[1]


def make_plan(graph: Graph, settings: CompileOptions, backends: Sequence[Backend] | None = None) -> Plan:
    backends = backends or settings.find_backends()
    with guarding(graph.guards) as guards:
        if graph.guards and not all(each.takes_open_sizes or each.why_unavailable() for each in backends):
            graph = fixed(graph)
        graph = optimize(to_float32(graph))
        with within(graph.source):
            graph = reduce_precision(settled(graph, guards), backends, settings.turbo)
            if has_large_weights(graph):
                graph = kept_aside(graph)  # What folding made would otherwise stay in memory beside the packed weights.
            placements = place(graph, backends)
        partitions = partition(graph, placements)
    return Plan(graph, partitions, build_report(placements, partitions, backends), list(guards))
