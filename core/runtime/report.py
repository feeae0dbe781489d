"""What runs where, and why not elsewhere, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..backends.protocol import Backend
from ..errors import UnsupportedError, listed_causes
from ..graph import Node
from ..sizes import example
from ..tensor import TensorInfo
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
    inputs: tuple[int, ...]
    """The places in the report of the layers that it reads."""
    outputs: tuple[TensorInfo, ...]


@dataclass(frozen=True)
class PartitionReport:
    backend: str | None
    layer_count: int
    copied_bytes: int
    """What each run copies to and from the backend's own memory, if it has any."""


@dataclass(frozen=True)
class BackendReport:
    name: str
    description: str
    """The CPU target or the device that it runs on."""
    why_unavailable: str | None


@dataclass(frozen=True)
class Report:
    layers: tuple[LayerReport, ...]
    partitions: tuple[PartitionReport, ...]
    backends: tuple[BackendReport, ...]
    """Those that were asked, in order of preference."""

    @property
    def supported(self) -> bool:
        return all(layer.backend for layer in self.layers)


def build_report(
    placements: Sequence[Placement], partitions: Sequence[Partition], backends: Sequence[Backend]
) -> Report:
    places = {placement.node: place for place, placement in enumerate(placements)}
    layers = tuple(_layer_report(placement, places) for placement in placements)
    return Report(layers, tuple(map(_partition_report, partitions)), tuple(map(_backend_report, backends)))


def _backend_report(backend: Backend) -> BackendReport:
    why = backend.why_unavailable()
    return BackendReport(backend.name, "" if why else backend.describe(), why)


def _partition_report(partition: Partition) -> PartitionReport:
    backend, graph = partition.backend, partition.graph
    copied = (*graph.arguments, *graph.results) if backend and backend.has_own_memory else ()
    return PartitionReport(backend.name if backend else None, len(graph.nodes), sum(x.info.nbytes for x in copied))


def _layer_report(placement: Placement, places: Mapping[Node, int]) -> LayerReport:
    node, backend = placement.node, placement.backend.name if placement.backend else None
    multiplies = example(node.layer.multiplies(node.input_infos, node.output.info))
    inputs = tuple(dict.fromkeys(places[x.producer] for x in node.inputs if x.producer))
    outputs = tuple(tensor.info.shown() for tensor in node.outputs)
    name, kind, operators = node.name, node.layer.kind, node.origin.operators
    return LayerReport(name, kind, operators, backend, placement.reasons, multiplies, inputs, outputs)


def refuse_unplaced(report: Report) -> None:
    """Names every cause for which a layer has no backend, in one message."""
    if all(backend.why_unavailable for backend in report.backends) and not report.supported:
        raise UnsupportedError("; ".join(f"{b.name} is not available: {b.why_unavailable}" for b in report.backends))
    if listed := listed_causes((_cause(layer), layer.name) for layer in report.layers if layer.backend is None):
        raise UnsupportedError(f"cannot run {listed}. armnn-check shows what each backend takes")


def _cause(layer: LayerReport) -> str:
    if layer.type == "StandIn":
        return next(iter(layer.reasons.values()))[-1]
    return f"{layer.type} " + " or ".join(f"on {name}: {', and '.join(why)}" for name, why in layer.reasons.items())
