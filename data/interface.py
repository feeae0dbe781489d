"""What a model takes and gives. Unlike its graph, this does not keep the weights in memory."""

from collections.abc import Mapping
from dataclasses import dataclass

from .. import Graph, Metadata, TensorInfo


@dataclass(frozen=True)
class Interface:
    inputs: Mapping[str, TensorInfo]
    outputs: Mapping[str, TensorInfo]
    metadata: Metadata
    detections: Mapping[tuple[str, ...], int]
    """For each detection post-processing: its outputs of corners, classes and scores, and the number of classes."""

    @classmethod
    def of(cls, graph: Graph) -> "Interface":
        names = {tensor: name for name, tensor in graph.outputs.items()}
        detections = {
            tuple(names[tensor] for tensor in node.outputs[:3]): vars(node.layer)["classes"]
            for node in graph.nodes
            if node.layer.kind == "DetectionPostProcess" and all(tensor in names for tensor in node.outputs[:3])
        }
        inputs, outputs = ({name: x.info for name, x in ends.items()} for ends in (graph.inputs, graph.outputs))
        return cls(inputs, outputs, graph.metadata, detections)
