"""Looks up each node's lowering, and lowers a graph node by node.

A lowering does not judge types, ranks or attributes: it emits what the layer means, and `conformance` judges that.
Where no operators give the layer's result, it raises an UnsupportedError that says what the layer does.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ....graph import Graph, Tensor
from ....layer import Layer
from ....layers import Composite, expansion
from ...reference import evaluate
from ..program import Program, Value, apply
from .encodings import entering, held_constant, held_type, leaving

Lowering = TypeVar("Lowering", bound=Callable[..., Value])

LOWERINGS: dict[type[Layer], Callable[..., Value]] = {}


def lowers(*kinds: type[Layer]) -> Callable[[Lowering], Lowering]:
    """Registers a function from (layer, node, *inputs) to the output, all held as `encodings` describes."""

    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(kinds, lowering))
        return lowering

    return register


def lower(graph: Graph) -> Program:
    inputs = [Value(tensor.shape, held_type(tensor.info)) for tensor in graph.arguments]
    arguments = [entering(value, tensor.info) for value, tensor in zip(inputs, graph.arguments, strict=True)]
    outputs: dict[Value, None] = {}
    for result, tensor in zip(_results(graph, arguments, folds=False), graph.results, strict=True):
        output = leaving(result, tensor.info)
        outputs[output if output.inputs and output not in outputs else apply("IDENTITY", output)] = None
    return Program(inputs, list(outputs))


def _results(graph: Graph, arguments: Sequence[Value], folds: bool) -> list[Value]:
    """The optimizer has not seen inside a composite layer, so there the work on constants alone is folded."""
    values = dict(zip(graph.arguments, arguments, strict=True))
    folded = {tensor: tensor.value for node in graph.nodes for tensor in node.inputs if tensor.value is not None}

    def value_of(tensor: Tensor) -> Value:
        if tensor not in values:
            values[tensor] = held_constant(folded[tensor] if tensor.value is None else tensor.value)
        return values[tensor]

    for node in graph.nodes:
        if folds and all(tensor in folded for tensor in node.inputs):
            folded.update(zip(node.outputs, evaluate(node, [folded[tensor] for tensor in node.inputs]), strict=True))
        elif isinstance(node.layer, Composite):
            body = expansion(node)
            values.update(zip(node.outputs, _results(body, [*map(value_of, body.arguments)], folds=True), strict=True))
        else:
            values[node.output] = LOWERINGS[type(node.layer)](node.layer, node, *map(value_of, node.inputs))
    return [value_of(tensor) for tensor in graph.results]
