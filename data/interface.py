"""What a model takes and gives. Unlike its graph, this does not keep the weights in memory."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .. import Graph, Metadata, TensorInfo, open_shapes
from .shapes import OpenShape, Shape, is_open, picture_axes
from .values import is_integer

MOVES = ("Transpose", "Reshape", "Slice", "Cast")
"""Layers that leave values as they are."""


@dataclass(frozen=True)
class FirstQuantization:
    """How an input's values are first quantized, which tells the range that they had when that was chosen."""

    info: TensorInfo
    is_symmetric: bool
    """Whether the range was widened to lie evenly around zero, which hides its lower end."""


@dataclass(frozen=True)
class Interface:
    inputs: Mapping[str, TensorInfo]
    outputs: Mapping[str, TensorInfo]
    """A size that is open is None in these two, or 1 if it is a batch."""
    open_shapes: Mapping[str, OpenShape]
    metadata: Metadata
    calibrations: Mapping[str, FirstQuantization]
    makers: Mapping[str, str]
    """For each output, the kind of the last layer that does more than move, convert or offset its values."""
    detections: Mapping[tuple[str, ...], int]
    """For each detection post-processing: its outputs of corners, classes and scores, and the number of classes."""
    graph: Callable[[], Graph | None]
    """The graph, if it can still be had."""

    @classmethod
    def of(cls, graph: "Graph | Interface") -> "Interface":
        if isinstance(graph, Interface):
            return graph
        producers = {tensor: node for node in graph.nodes for tensor in node.outputs}
        return cls(
            inputs={name: tensor.info for name, tensor in graph.inputs.items()},
            outputs={name: tensor.info for name, tensor in graph.outputs.items()},
            open_shapes=open_shapes(graph),
            metadata=graph.metadata,
            calibrations=_calibrations(graph),
            makers={name: _maker(tensor, producers) for name, tensor in graph.outputs.items()},
            detections=_detections(graph),
            graph=weakref.ref(graph),
        )

    @property
    def is_open(self) -> bool:
        return any(is_open(info.shape) for info in (*self.inputs.values(), *self.outputs.values()))

    @property
    def example(self) -> "Interface":
        """With a number for each open size."""
        inputs, outputs = ({name: x.example for name, x in ends.items()} for ends in (self.inputs, self.outputs))
        return replace(self, inputs=inputs, outputs=outputs)

    def with_shapes(self, inputs: Mapping[str, Shape], outputs: Mapping[str, Shape]) -> "Interface":
        """As it is in one run."""
        return replace(self, inputs=_shaped(self.inputs, inputs), outputs=_shaped(self.outputs, outputs))

    @property
    def picture(self) -> dict[str, int] | None:
        """The size along each axis, by its letter, of the first input that could be a batch of pictures."""
        batches = (picture_axes(info.shape) for info in self.inputs.values() if len(info.shape) == 4)
        return next(filter(None, batches), None)


def _shaped(infos: Mapping[str, TensorInfo], shapes: Mapping[str, Shape]) -> dict[str, TensorInfo]:
    return {name: replace(info, shape=shapes[name]) if name in shapes else info.example for name, info in infos.items()}


def _calibrations(graph: Graph) -> dict[str, FirstQuantization]:
    # Each tensor that still holds an input's real values or its stored integers, and that input's name.
    origins = {tensor: name for name, tensor in graph.inputs.items()}
    for node in graph.nodes:
        if node.layer.kind in (*MOVES, "Quantize") and (before := node.inputs[0]) in origins:
            after = node.outputs[0]
            if not is_integer(before.info) or after.info.dtype == before.info.dtype:
                origins[after] = origins[before]
    firsts = {name: tensor.info for tensor, name in reversed(origins.items()) if _has_one_scale(tensor.info)}
    if not firsts:
        return {}
    inner = {node.outputs[0].info for node in graph.nodes if _has_one_scale(node.outputs[0].info)}
    all_are_centred = len({info.quantization for info in inner}) > 1 and all(map(_is_centred, inner))
    return {
        name: FirstQuantization(info.example, _is_centred(info) and (all_are_centred or info.dtype.itemsize > 1))
        for name, info in firsts.items()
    }


def _has_one_scale(info: TensorInfo) -> bool:
    return is_integer(info) and info.quantization is not None and info.quantization.axis is None


def _is_centred(info: TensorInfo) -> bool:
    return info.dtype.kind == "i" and info.quantization is not None and not any(info.quantization.zero_points)


def _maker(tensor: Any, producers: Mapping[Any, Any]) -> str:
    while node := producers.get(tensor):
        varying = [operand for operand in node.inputs if not operand.is_static]
        if len(varying) != 1 or node.layer.kind not in (*MOVES, "Quantize", "Dequantize", "ElementwiseBinary"):
            return str(node.layer.kind)
        (tensor,) = varying
    return "Input"


def _detections(graph: Graph) -> dict[tuple[str, ...], int]:
    names = {tensor: name for name, tensor in graph.outputs.items()}
    return {
        tuple(names[tensor] for tensor in node.outputs[:3]): vars(node.layer)["classes"]
        for node in graph.nodes
        if node.layer.kind == "DetectionPostProcess" and all(tensor in names for tensor in node.outputs[:3])
    }
