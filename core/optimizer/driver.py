"""Applies rewrites to a graph. It owns traversal, repetition and dead layers, so a rewrite is only its pattern."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from ..errors import Error, within
from ..graph import Graph, Node, Tensor, ancestors
from ..layer import Layer
from ..layers import Builder, StandIn

Replacement: TypeAlias = Tensor | Sequence[Tensor] | None
"""Tensors that equal a node's outputs for every input, or None to keep the node."""

MAX_SWEEPS = 8
"""A sweep follows each chain of rewrites to its end; another only finds what a dropped consumer has freed."""

MAX_DEPTH = 32
"""How long a chain of rewrites, each of what the last one added, grows in one sweep. So no graph can make it hang."""

MAX_COMPARED_BYTES = 4096
"""Constants up to this size count as one if their values are equal; larger ones only if they are one tensor."""


@dataclass(frozen=True)
class Rewriter(Builder):
    """Builds a node's replacement, under that node's origin."""

    uses: Counter[Tensor] = field(default_factory=Counter)

    def sole_producer(self, tensor: Tensor, *kinds: type[Layer]) -> Node | None:
        """The node of one of these kinds that makes this tensor, if nothing else reads it."""
        return producer(tensor, *kinds) if self.uses[tensor] == 1 else None

    def like(self, node: Node, layer: Layer, *inputs: Tensor) -> Tensor:
        """The output of another layer, stored as this node stores its own."""
        return self.add(layer, *inputs, into=node.output.info.encoding)

    def absorbing(self, *nodes: Node) -> Self:
        """A rewriter whose layers keep the first node's name, and stand for the operators of all."""
        first, *others = (node.origin for node in nodes)
        return replace(self, origin=first.joined(*others, self.origin))


@dataclass(frozen=True)
class Rewrite:
    kinds: tuple[type[Layer], ...]
    function: Callable[[Any, Node, Rewriter], Replacement]


def rewrite(*kinds: type[Layer]) -> Callable[[Callable[[Any, Node, Rewriter], Replacement]], Rewrite]:
    """Marks a function of (layer, node, build) as a rewrite for these layers. It sees producers, not consumers."""
    return lambda function: Rewrite(kinds, function)


def producer(tensor: Tensor, *kinds: type[Layer]) -> Node | None:
    """The node that makes this tensor, if it is of one of these kinds."""
    return tensor.producer if tensor.producer and isinstance(tensor.producer.layer, kinds) else None


def apply_rewrites(graph: Graph, rewrites: Sequence[Rewrite]) -> Graph:
    """Rewrites until nothing fires. The first rewrite that takes a node wins."""

    @functools.cache
    def rewrites_for(kind: type[Layer]) -> list[Rewrite]:
        return [candidate for candidate in rewrites if issubclass(kind, candidate.kinds)]

    for _ in range(MAX_SWEEPS):
        sweep = _Walk(graph, rewrites_for)
        if (results := sweep.run()) != graph.results:
            graph = graph.with_ends(graph.arguments, results)
        if not sweep.left_work():
            break
    return graph


class _Walk:
    """One walk from inputs to outputs. What a rewrite adds is walked at once, so the time is linear."""

    def __init__(self, graph: Graph, rewrites_for: Callable[[type[Layer]], list[Rewrite]]) -> None:
        self.graph, self.rewrites_for = graph, rewrites_for
        self.uses = Counter([*graph.results, *(tensor for node in graph.nodes for tensor in node.inputs)])
        self.successors: dict[Tensor, Tensor] = {}
        self.settled: set[Node] = set()
        self.twins: dict[object, Sequence[Tensor]] = {}
        self.most_uses: dict[Tensor, int] = {}
        self.was_cut_short = False

    def run(self) -> list[Tensor]:
        pending = [(node, 0) for node in reversed(self.graph.nodes)]
        while pending:
            node, depth = pending.pop()
            node = self._with_current_inputs(node)
            identity = _identity(node)
            self.was_cut_short |= depth == MAX_DEPTH
            replacement = self._twin(identity) or (self._rewritten(node) if depth < MAX_DEPTH else ())
            if replacement:
                pending += [(added, depth + 1) for added in reversed(self._replace(node, replacement))]
            else:
                self.settled.add(node)
                self.most_uses.update((x, max(self.uses[x], self.most_uses.get(x, 0))) for x in node.inputs)
            # Folded layers are remembered too, or weights that many layers share would be copied for each.
            if all(tensor.value is not None for tensor in replacement):
                self.twins[identity] = replacement or node.outputs
        return [self._current(tensor) for tensor in self.graph.results]

    def left_work(self) -> bool:
        """Whether a rewrite may have held back, for the depth limit or for a reader that has gone since."""
        return self.was_cut_short or any(0 < self.uses[x] < most for x, most in self.most_uses.items())

    def _current(self, tensor: Tensor) -> Tensor:
        while tensor in self.successors:
            tensor = self.successors[tensor]
        return tensor

    def _with_current_inputs(self, node: Node) -> Node:
        if not any(tensor in self.successors for tensor in node.inputs):
            return node
        copy = node.with_inputs(map(self._current, node.inputs))
        self._redirect(node.outputs, copy.outputs)
        return copy

    def _twin(self, identity: object) -> Sequence[Tensor]:
        """The outputs of an earlier node that computes the same."""
        outputs = self.twins.get(identity, ())
        return outputs if any(self.uses[tensor] or tensor.value is not None for tensor in outputs) else ()

    def _rewritten(self, node: Node) -> Sequence[Tensor]:
        build = Rewriter(node.origin, self.uses)
        for candidate in self.rewrites_for(type(node.layer)):
            try:
                result = candidate.function(node.layer, node, build)
            except Error:
                with within(repr(node)):  # Only now, since it takes longer than most rewrites.
                    raise
            if result:
                tensors = [result] if isinstance(result, Tensor) else result
                same = [tensor.info for tensor in tensors] == [tensor.info for tensor in node.outputs]
                assert same, f"{candidate.function.__name__} turned {node.outputs} of {node} into {tensors}"
                return tensors
        return ()

    def _replace(self, node: Node, replacement: Sequence[Tensor]) -> list[Node]:
        """Puts the replacement in the node's place, and returns the nodes that it brings."""
        added = ancestors(replacement, lambda tensor: tensor.producer in self.settled)
        self.uses.update(tensor for new in added for tensor in new.inputs)
        self._redirect(node.outputs, replacement)
        dead = [node]
        while dead:
            for tensor in dead.pop().inputs:
                self.uses[tensor] -= 1
                if tensor.producer and not self._is_used(tensor.producer):
                    dead.append(tensor.producer)
        return added

    def _redirect(self, old: Iterable[Tensor], new: Iterable[Tensor]) -> None:
        for tensor, successor in zip(old, new, strict=True):
            self.successors[tensor] = successor
            self.uses[successor] += self.uses.pop(tensor, 0)

    def _is_used(self, node: Node) -> bool:
        return any(self.uses[tensor] for tensor in node.outputs)


def _identity(node: Node) -> object:
    """Equal for nodes that compute the same. What a StandIn computes is not known."""
    if type(node.layer) is StandIn:
        return node
    return node.layer, node.output.info, *map(_content, node.inputs)


def _content(tensor: Tensor) -> object:
    if tensor.value is None or tensor.value.nbytes > MAX_COMPARED_BYTES:
        return tensor
    return tensor.info, tensor.value.tobytes()
