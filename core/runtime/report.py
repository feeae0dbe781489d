"""What runs where, and why not elsewhere, as plain data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import UnsupportedError
from .partitions import Partition
from .placement import Placement


@dataclass(frozen=True)
class LayerReport:
    name: str
    type: str
    operators: tuple[str, ...]
    """The operators of the source model that the layer stands for."""
    backend: str | None
    reasons: dict[str, list[str]]
    """For each backend that was asked, every reason why it refuses the layer."""
    multiplies: int


@dataclass(frozen=True)
class PartitionReport:
    backend: str | None
    layer_count: int


@dataclass(frozen=True)
class Report:
    layers: tuple[LayerReport, ...]
    partitions: tuple[PartitionReport, ...]

    @property
    def supported(self) -> bool:
        return all(layer.backend for layer in self.layers)


def build_report(placements: Sequence[Placement], partitions: Sequence[Partition]) -> Report:
    parts = (PartitionReport(part.backend.name if part.backend else None, len(part.graph.nodes)) for part in partitions)
    return Report(tuple(map(_layer_report, placements)), tuple(parts))


def _layer_report(placement: Placement) -> LayerReport:
    node, backend = placement.node, placement.backend.name if placement.backend else None
    multiplies = node.layer.multiplies(node.input_infos, node.output.info)
    return LayerReport(node.name, node.layer.kind, node.origin.operators, backend, placement.reasons, multiplies)


def refuse_unplaced(report: Report) -> None:
    """Names every cause for which a layer has no backend, in one message."""
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for layer in report.layers:
        if layer.backend is None:
            causes[_cause(layer)].append(layer.name)
    if causes:
        places = {
            cause: f"{names[0]!r}" + f" and {len(names) - 1} more" * (len(names) > 1) for cause, names in causes.items()
        }
        listed = "; ".join(f"{cause} (at {place})" for cause, place in places.items())
        raise UnsupportedError(f"cannot run {listed}. armnn-check shows what each backend takes")


def _cause(layer: LayerReport) -> str:
    if layer.type == "StandIn":
        return next(iter(layer.reasons.values()))[-1]
    return f"{layer.type} " + " or ".join(f"on {name}: {', and '.join(why)}" for name, why in layer.reasons.items())
