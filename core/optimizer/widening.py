"""Keeps float32 between the layers of a model in float16 or bfloat16, as ONNX Runtime does on a CPU.

Float16 ends at 65,504, so a normalization that is spelled out would overflow on the square of 256.
"""

from ..errors import LayerError
from ..graph import Graph, Node, Origin, Tensor
from ..layers import (
    BroadcastTo,
    Builder,
    Concat,
    ControlFlow,
    Gather,
    GatherElements,
    GatherNd,
    Pad,
    Reshape,
    Slice,
    StandIn,
    Tile,
    Transpose,
)
from ..tensor import BFLOAT16, FLOAT16, FLOAT32, Encoding
from .control import inside_control_flow
from .driver import apply_rewrites

_MOVES = (BroadcastTo, Concat, Gather, GatherElements, GatherNd, Pad, Reshape, Slice, Tile, Transpose)
"""These round nothing. So a table of embeddings stays narrow, and only the rows that are read are widened."""


def to_float32(graph: Graph) -> Graph:
    """The ends of each graph keep their types, and a Cast or a Dequantize to a narrow float still rounds."""
    if not _has_narrow_floats(graph):
        return graph
    graph = apply_rewrites(graph, [inside_control_flow(to_float32)])
    tensors = _Copies()
    for node in graph.nodes:
        copy = _widened(node, tensors) or node.with_inputs(map(tensors.as_stored, node.inputs))
        tensors.computed.update(zip(node.outputs, copy.outputs, strict=True))
    return graph.with_ends(graph.arguments, [tensors.as_stored(result) for result in graph.results])


def _is_narrow(x: Tensor) -> bool:
    return x.info.dtype in (FLOAT16, BFLOAT16)


def _has_narrow_floats(graph: Graph) -> bool:
    inner = (each for node in graph.nodes if isinstance(node.layer, ControlFlow) for each in node.layer.graphs)
    return any(_is_narrow(x) for node in graph.nodes for x in node.outputs) or any(map(_has_narrow_floats, inner))


def _widened(node: Node, tensors: "_Copies") -> Node | None:
    """The node on float32, if it would otherwise round an input or an output, and has such a form."""
    if isinstance(node.layer, ControlFlow | StandIn) or not any(map(_is_narrow, node.inputs)):
        return None
    rounds = any(map(_is_narrow, node.outputs)) and not isinstance(node.layer, _MOVES)
    if not (rounds or any(map(tensors.was_widened, node.inputs))):
        return None
    into = None if _is_narrow(node.output) else node.output.info.encoding
    try:
        return Node(node.layer, map(tensors.wide, node.inputs), into, node.origin)
    except LayerError:
        return None


class _Copies:
    """What stands for each tensor of the old graph. It is converted once, when asked for."""

    def __init__(self) -> None:
        self.computed: dict[Tensor, Tensor] = {}
        self._converted: dict[Tensor, Tensor] = {}

    def was_widened(self, old: Tensor) -> bool:
        return self.computed.get(old, old).info != old.info

    def wide(self, old: Tensor) -> Tensor:
        return self._in(old, Encoding(FLOAT32) if _is_narrow(old) else old.info.encoding)

    def as_stored(self, old: Tensor) -> Tensor:
        return self._in(old, old.info.encoding)

    def _in(self, old: Tensor, encoding: Encoding) -> Tensor:
        new = self.computed.get(old, old)
        if new.info.encoding == encoding:
            return new
        if old not in self._converted:
            self._converted[old] = Builder(Origin(f"to {encoding}")).convert(new, encoding)
        return self._converted[old]
