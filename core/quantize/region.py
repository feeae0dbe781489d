"""Decides which layers compute in integers, and which tensors must then share a scale."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from .. import layers
from ..graph import Graph, Node, Tensor
from ..layers import BinaryOperation, PoolingAlgorithm, ReduceOperation
from ..locks import cached_property
from ..tensor import FLOAT32

Member = TypeVar("Member", bound=Hashable)

_MOVING = (
    layers.BatchToSpaceNd,
    layers.BroadcastTo,
    layers.ChannelShuffle,
    layers.Concat,
    layers.DepthToSpace,
    layers.Pad,
    layers.Reshape,
    layers.Slice,
    layers.SpaceToBatchNd,
    layers.SpaceToDepth,
    layers.Tile,
    layers.Transpose,
)
_ARITHMETIC = [BinaryOperation[name] for name in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "PRELU")]


class Groups(Generic[Member]):
    """Disjoint sets, each known by one of its members."""

    def __init__(self) -> None:
        self._parents: dict[Member, Member] = {}

    def leader(self, member: Member) -> Member:
        path = []
        while member in self._parents:
            path.append(member)
            member = self._parents[member]
        self._parents.update(dict.fromkeys(path, member))
        return member

    def join(self, first: Member, second: Member) -> None:
        if self.leader(first) != self.leader(second):
            self._parents[self.leader(second)] = self.leader(first)


def has_weights(node: Node) -> bool:
    """Whether it multiplies float data by finite constant weights, a row for each output channel."""
    if not isinstance(node.layer, layers.Weighted) or isinstance(node.layer, layers.BatchMatMul):
        return False
    x, *parameters = node.inputs
    return _is_float32(node) and not x.is_static and all(p.value is not None for p in parameters)


def is_product(node: Node) -> bool:
    """Whether it is one of the layers for whose sake a model is quantized."""
    return has_weights(node) or (isinstance(node.layer, layers.BatchMatMul) and _is_float32(node))


def only_moves(node: Node) -> bool:
    return isinstance(node.layer, _MOVING) and not (isinstance(node.layer, layers.Pad) and node.layer.value)


def is_clamp(node: Node) -> bool:
    return isinstance(node.layer, layers.Activation) and node.layer.bounds is not None


def operands(node: Node) -> list[Tensor]:
    """The inputs of an integer layer that get one scale each. Weights and biases have their own ways."""
    return list(node.inputs[:1] if has_weights(node) else node.inputs)


def leading_to(graph: Graph, nodes: Iterable[Node]) -> set[Tensor]:
    """All that these nodes are computed from."""
    tensors = {tensor for node in nodes for tensor in node.inputs}
    for node in reversed(graph.nodes):
        if not tensors.isdisjoint(node.outputs):
            tensors.update(node.inputs)
    return tensors


def _is_float32(node: Node) -> bool:
    tensors = (*node.inputs, node.output)
    are_floats = all(tensor.info.dtype == FLOAT32 and tensor.info.size for tensor in tensors)
    return are_floats and all(np.isfinite(tensor.value).all() for tensor in tensors if tensor.value is not None)


def _suits_integers(node: Node, graph: Graph) -> bool:
    match node.layer:
        case layers.Activation() | layers.Resize():
            return True
        case layers.ElementwiseBinary(operation):
            return operation in _ARITHMETIC or (operation is BinaryOperation.DIV and node.inputs[1].info.size == 1)
        case layers.Pooling():
            return node.layer.algorithm is not PoolingAlgorithm.L2
        case layers.Reduce(operation):
            return operation is not ReduceOperation.PROD
        case layers.Softmax():  # One in the middle is attention's, whose masks are beyond any range.
            return node.output in graph.outputs.values()
    return only_moves(node)


@dataclass(frozen=True)
class IntegerRegion:
    """The products of a graph and the layers between them. What comes before the first and after the last is float.

    With `integer_ends` the region reaches the inputs and outputs. The `wide` products stay float.
    """

    graph: Graph
    integer_ends: bool = False
    wide: Collection[Node] = ()

    @cached_property
    def ends(self) -> list[Tensor]:
        """The inputs and outputs that become integers."""
        ends = (*self.graph.inputs.values(), *self.graph.outputs.values()) if self.integer_ends else ()
        return [tensor for tensor in ends if tensor.info.is_float and tensor.info.size]

    @cached_property
    def nodes(self) -> dict[Node, None]:
        """The layers that compute in integers, in order."""
        needed = self._needed(self._possible())
        made = {tensor for tensor in self.ends if not tensor.producer}
        nodes: dict[Node, None] = {}
        for node in self.graph.nodes:
            # Moving or clamping integers loses nothing, and shows which of the values matter.
            is_free = len(node.inputs) == 1 and node.inputs[0] in made and (only_moves(node) or is_clamp(node))
            if node in needed or is_free:
                nodes[node] = None
                made.add(node.output)
        return nodes

    def _possible(self) -> list[Node]:
        made = {tensor for tensor in self.ends if not tensor.producer}
        possible = []
        for node in self.graph.nodes:
            follows = all(x in made or x.value is not None for x in node.inputs) and _suits_integers(node, self.graph)
            if node not in self.wide and (is_product(node) or (follows and _is_float32(node))):
                possible.append(node)
                made.add(node.output)
        return possible

    def _needed(self, possible: list[Node]) -> set[Node]:
        wanted = set(self.ends)
        needed = set()
        for node in reversed(possible):
            if node.output in wanted or is_product(node):
                needed.add(node)
                wanted.update(node.inputs)
        return needed

    @cached_property
    def products(self) -> list[Node]:
        return [node for node in self.nodes if is_product(node)]

    @cached_property
    def tensors(self) -> list[Tensor]:
        """Those that need a range."""
        inner = (tensor for node in self.nodes for tensor in (*operands(node), node.output))
        return list(dict.fromkeys([*self.ends, *inner]))

    @cached_property
    def readers(self) -> dict[Tensor, list[Node | None]]:
        """None stands for the graph's end."""
        readers: dict[Tensor, list[Node | None]] = defaultdict(list)
        for node in self.graph.nodes:
            for tensor in node.inputs:
                readers[tensor].append(node)
        for tensor in self.graph.results:
            readers[tensor].append(None)
        return readers

    @cached_property
    def shared_weights(self) -> set[Tensor]:
        """Those of several layers, as in an unrolled recurrence. They are stored once, so they suit none specially."""
        counts = Counter(node.inputs[1] for node in self.products if has_weights(node))
        return {weights for weights, count in counts.items() if count > 1}

    def is_exit(self, tensor: Tensor) -> bool:
        """Whether something outside the region reads it, and gets it from integers."""
        is_integer = tensor.producer in self.nodes or tensor in self.ends
        return is_integer and any(reader not in self.nodes for reader in self.readers[tensor])

    @cached_property
    def before_products(self) -> set[Tensor]:
        """The tensors from which one of the region's products is computed."""
        return leading_to(self.graph, self.products)

    def keeps_scale(self, node: Node | None) -> bool:
        """Whether the node is in the region, and stores its output as its inputs are stored."""
        if node is None or node not in self.nodes:
            return False
        if is_clamp(node):
            return len(self.readers[node.inputs[0]]) == 1
        picks = isinstance(node.layer, layers.Pooling) and node.layer.algorithm is PoolingAlgorithm.MAX
        return picks or only_moves(node) or isinstance(node.layer, layers.Resize)

    def is_only_clamped(self, tensor: Tensor) -> bool:
        """Then its own range does not matter: storing it as the clamp's output does the clamping."""
        readers = self.readers[tensor]
        return all(reader and self.keeps_scale(reader) and is_clamp(reader) for reader in readers) and bool(readers)

    @cached_property
    def scale_groups(self) -> Groups[Tensor]:
        groups: Groups[Tensor] = Groups()
        for node in filter(self.keeps_scale, self.nodes):
            for tensor in node.inputs:
                groups.join(node.output, tensor)
        return groups
