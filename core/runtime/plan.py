"""Every decision that is made before code is generated. Checking and compiling share it, so they cannot disagree."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ..arguments import check_graph, check_items, check_type
from ..backends.cores import usable_cores
from ..backends.protocol import Backend, Options
from ..backends.registry import find_backends
from ..errors import UnsupportedError, within
from ..graph import Graph
from ..optimizer import optimize
from ..optimizer.widening import to_float32
from ..tensor import BFLOAT16, FLOAT16, DType
from .partitions import Partition, partition
from .placement import place
from .report import Report, build_report
from .turbo import reduce_precision


@dataclass(frozen=True)
class Settings:
    """What the user asked for. Nothing in it depends on this machine."""

    backends: Iterable[str | Backend] | None = None
    threads: int | None = None
    cpu: str | None = None
    device: str | None = None
    fp16_turbo_mode: bool = False
    bf16_turbo_mode: bool = False
    fast_math: bool = False

    def __post_init__(self) -> None:
        if self.backends is not None and not isinstance(self.backends, str):
            wanted = 'a list of names, such as ["CpuAcc", "CpuRef"]'
            check_type("backends", self.backends, Iterable, wanted)
            object.__setattr__(self, "backends", tuple(self.backends))
            check_items("backends", self.backends, str | Backend, wanted)
        check_type("cpu", self.cpu, str | None, "a name")
        check_type("device", self.device, str | None, "a name")
        for name in ("fp16_turbo_mode", "bf16_turbo_mode", "fast_math"):
            check_type(name, getattr(self, name), Integral | np.bool_ | None, "True or False")
        if self.threads is not None and not (isinstance(self.threads, Integral) and self.threads >= 1):
            raise UnsupportedError(f"threads is {self.threads!r}, but must be a whole number from 1")
        if self.fp16_turbo_mode and self.bf16_turbo_mode:
            raise UnsupportedError("the fp16 and bf16 turbo modes exclude each other; choose one")

    @property
    def options(self) -> Options:
        return Options(int(self.threads or usable_cores()), self.cpu, self.device, self.fast_math)

    @property
    def turbo(self) -> DType | None:
        return FLOAT16 if self.fp16_turbo_mode else BFLOAT16 if self.bf16_turbo_mode else None


@dataclass(frozen=True)
class Plan:
    graph: Graph
    """The optimized graph, whose tensors the partitions share."""
    partitions: list[Partition]
    report: Report

    @property
    def is_one_partition(self) -> bool:
        """Whether one partition has exactly the graph's ends."""
        ends = [(graph.arguments, graph.results) for graph in (self.graph, *(part.graph for part in self.partitions))]
        return len(ends) == 2 and ends[0] == ends[1] and len(self.partitions[0].graph.states) == len(self.graph.states)


def make_plan(graph: Graph, settings: Settings) -> Plan:
    check_graph(graph)
    backends = find_backends(settings.backends, settings.options)
    graph = optimize(to_float32(graph))
    with within(graph.source):
        graph = reduce_precision(graph, backends, settings.turbo)
        placements = place(graph, backends)
    partitions = partition(graph, placements)
    return Plan(graph, partitions, build_report(placements, partitions, backends))
