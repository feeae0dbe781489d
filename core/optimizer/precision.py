"""Trades accuracy for speed, where the user asks for it."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..errors import LayerError
from ..graph import Graph, Node, Origin, Tensor
from ..layer import Layer
from ..layers import (
    Activation,
    BinaryOperation,
    Builder,
    Cast,
    Convolution2d,
    ElementwiseBinary,
    ElementwiseUnary,
    FullyConnected,
    UnaryOperation,
)
from ..tensor import BFLOAT16, FLOAT16, FLOAT32, Encoding
from .control import inside_control_flow
from .driver import Replacement, Rewriter, apply_rewrites, producer, rewrite
from .idle import drop_idle_layer

Approval: TypeAlias = Callable[[Node, Node], bool]
"""Whether a float32 node should give way to its narrow form."""

_FLOAT16_LIMIT = float(np.finfo(FLOAT16).max)

_PRODUCT = ElementwiseBinary(BinaryOperation.MUL)
_SQUARED_DIFFERENCE = ElementwiseBinary(BinaryOperation.SQUARED_DIFFERENCE)
_SHRINKING = [ElementwiseUnary(UnaryOperation[name]) for name in ("SQRT", "RSQRT", "LOG")]


def to_bfloat16(graph: Graph, approves: Approval) -> Graph:
    """Rounds the inputs and weights of float32 Convolution2d and FullyConnected layers to bfloat16."""

    @rewrite(Convolution2d, FullyConnected)
    def narrow_operands(layer: Layer, node: Node, build: Rewriter) -> Replacement:
        if any(x.info.dtype != FLOAT32 for x in (*node.inputs[:2], node.output)):
            return None
        narrow = node.with_inputs([*map(_rounded, node.inputs[:2]), *node.inputs[2:]])
        return narrow.output if approves(node, narrow) else None

    return apply_rewrites(graph, [narrow_operands, inside_control_flow(lambda inner: to_bfloat16(inner, approves))])


def _rounded(x: Tensor) -> Tensor:
    if x.value is not None:
        return Tensor.constant(x.value.astype(BFLOAT16))
    return Builder(Origin("to bfloat16")).add(Cast(Encoding(BFLOAT16)), x)


def to_float16(graph: Graph, approves: Approval) -> Graph:
    """Runs float32 layers in float16. The ends of the graph keep their types."""
    graph = apply_rewrites(graph, [inside_control_flow(lambda inner: to_float16(inner, approves))])
    tensors = _BothWidths()
    large = _counts(graph) | _squares(graph)
    for node in graph.nodes:
        narrow = _narrowed(node, tensors) if large.isdisjoint((*node.inputs, *node.outputs)) else None
        chosen = narrow if narrow and approves(node, narrow) else node.with_inputs(map(tensors.wide, node.inputs))
        tensors.computed.update(zip(node.outputs, chosen.outputs, strict=True))
    narrowed = graph.with_ends(graph.arguments, [tensors.wide(result) for result in graph.results])
    return apply_rewrites(narrowed, [drop_idle_layer])


def _counts(graph: Graph) -> set[Tensor]:
    """The floats that come from wide integers alone, such as indices and sums. Float16 holds few of those."""
    counts: set[Tensor] = set()
    for node in graph.nodes:
        variables = (x for x in node.inputs if x.value is None)
        is_wide_integer = (x.info.is_plain_integer and x.info.dtype.itemsize > 1 for x in node.inputs)
        if all(is_wide_integer) or counts.issuperset(variables):
            counts.update(x for x in node.outputs if x.info.dtype == FLOAT32)
    return counts


def _squares(graph: Graph) -> set[Tensor]:
    """Squares, and what comes from them alone, up to a root or a logarithm. Float16 cannot hold the square of 256."""
    squares: set[Tensor] = set()
    for node in graph.nodes:
        variables = {x for x in node.inputs if x.value is None}
        is_square = node.layer == _SQUARED_DIFFERENCE or (node.layer == _PRODUCT and len(set(node.inputs)) == 1)
        if is_square or (variables <= squares and node.layer not in _SHRINKING):
            squares.update(x for x in node.outputs if x.info.dtype == FLOAT32)
    return squares


def _narrowed(node: Node, tensors: "_BothWidths") -> Node | None:
    """The node on float16, if it has such a form and that gives outputs of the same types but for their width."""
    if all(x.info.dtype != FLOAT32 for x in node.inputs):
        return None
    into = node.output.info.encoding if node.output.info.dtype != FLOAT32 else None
    try:
        narrow = Node(node.layer, map(tensors.narrow, node.inputs), into, node.origin)
    except LayerError:
        return None
    pairs = list(zip(node.outputs, narrow.outputs, strict=True))
    is_alike = all(old.info == new.info or (old.info.dtype, new.info.dtype) == (FLOAT32, FLOAT16) for old, new in pairs)
    # A layer that keeps its output, as Quantize does, is not worth a conversion.
    is_worth_it = any(old.info != new.info for old, new in pairs) or any(map(tensors.was_narrowed, node.inputs))
    return narrow if is_alike and is_worth_it else None


class _BothWidths:
    """What stands for each tensor of the old graph. It is converted once, when asked for, so no pair would cancel."""

    def __init__(self) -> None:
        self.computed: dict[Tensor, Tensor] = {}
        self._converted: dict[Tensor, Tensor] = {}

    def was_narrowed(self, old: Tensor) -> bool:
        return self.computed.get(old, old).info != old.info

    def wide(self, old: Tensor) -> Tensor:
        new = self.computed.get(old, old)
        return self._other_width(new) if self.was_narrowed(old) else new

    def narrow(self, old: Tensor) -> Tensor:
        new = self.computed.get(old, old)
        return self._other_width(new) if new.info.dtype == FLOAT32 else new

    def _other_width(self, x: Tensor) -> Tensor:
        if x not in self._converted:
            widened = x.info.dtype == FLOAT16
            self._converted[x] = (
                Builder(Origin("to float32")).add(Cast(Encoding(FLOAT32)), x) if widened else _saturated(x)
            )
        return self._converted[x]


def _saturated(x: Tensor) -> Tensor:
    """As in Arm NN, what is too large for float16 becomes its largest number. A mask of -1e9 then stays a number."""
    if x.value is not None:
        return Tensor.constant(np.asarray(x.value.clip(-_FLOAT16_LIMIT, _FLOAT16_LIMIT), FLOAT16))
    if (cast := producer(x, Cast)) and cast.inputs[0].info.dtype == FLOAT16:
        return cast.inputs[0]
    build = Builder(Origin("to float16"))
    return build.add(Cast(Encoding(FLOAT16)), build.add(Activation.clamp(-_FLOAT16_LIMIT, _FLOAT16_LIMIT), x))
