"""Writes a graph as machine code, for a program that has no Python."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.backends.cpu.backend import CpuAcc
from ..core.backends.cpu.export.capacities import refuse_pinned, with_capacities
from ..core.backends.cpu.export.header import refuse_foreign_header
from ..core.backends.cpu.export.libraries import find_linker
from ..core.backends.cpu.export.names import header_of, prefix_of
from ..core.backends.cpu.export.program import ExportedProgram
from ..core.backends.cpu.targets import Target, find_target
from ..core.errors import UnsupportedError, listed_causes, within
from ..core.graph import Graph
from ..core.layers import Weighted
from ..core.runtime.plan import Plan, make_plan
from ..core.runtime.settings import CompileOptions
from ..core.sizes import guarding

SMALLEST_SCALE = 2**-100
"""From here up, whatever a CPU takes for zero is far less than a step, so that 8-bit results are the same on all."""


def export(graph: Graph, path: Path, settings: CompileOptions) -> None:
    """Whatever can be refused without compiling is refused first."""
    prefix = prefix_of(path)
    refuse_foreign_header(header_of(path))
    linker = find_linker(find_target(settings.cpu)) if path.suffix.lower() == ".so" else None
    graph = _bounded(graph)
    _compiled(graph, settings, prefix).write(path, graph, linker)


def compiled(graph: Graph, settings: CompileOptions) -> ExportedProgram:
    return _compiled(_bounded(graph), settings, "net")


def _bounded(graph: Graph) -> Graph:
    with within(graph.source):
        return with_capacities(graph)


def _compiled(graph: Graph, settings: CompileOptions, prefix: str) -> ExportedProgram:
    backend = CpuAcc(settings.options)
    plan = make_plan(graph, settings)
    # Constants made from extreme scales overflow here as they would while running.
    with within(graph.source), np.errstate(all="ignore"):
        if listed := listed_causes(_refusals(plan, backend.target)):
            raise UnsupportedError(
                f"an export has only CpuAcc, which cannot run {listed}. "
                "End the model at their inputs with --outputs, and compute the rest in your program"
            )
        with guarding(plan.guards) as guards:
            rewritten = backend.rewrite(plan.graph)
        refuse_pinned(guards)
        return ExportedProgram(replace(rewritten, guards=list(guards)), backend.target, prefix)


def _refusals(plan: Plan, target: Target) -> Iterator[tuple[str, str]]:
    """Pairs of a cause and a layer's name."""
    for layer in plan.report.layers:
        yield from ((f"{layer.type}: {reason}", layer.name) for reason in layer.reasons[CpuAcc.name])
    for node in plan.graph.nodes if target.flushes_subnormals else ():
        # The scales of weights only ever multiply a sum that is rounded at once.
        tensors = (*node.inputs[: 1 if isinstance(node.layer, Weighted) else None], *node.outputs)
        scales = [scale for x in tensors if x.info.quantization for scale in x.info.quantization.scales if scale]
        if min(scales, default=1) < SMALLEST_SCALE:
            yield f"{node.layer.kind}: {target.name} takes a scale as small as {min(scales):.3g} for zero", node.name
