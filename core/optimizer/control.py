"""Looks into branches and loops."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace

from ..graph import Graph, Node, Tensor
from ..layers import ControlFlow, If
from .driver import Replacement, Rewrite, Rewriter, rewrite


@rewrite(If)
def take_known_branch(layer: If, node: Node, build: Rewriter) -> Replacement:
    """If(a constant, ...) -> the layers of the branch that it takes."""
    condition, *arguments = node.inputs
    if condition.value is None:
        return None
    return (layer.then_branch if condition.value.item() else layer.else_branch).applied_to(arguments)


def inside_control_flow(transform: Callable[[Graph], Graph]) -> Rewrite:
    """Transforms each inner graph once, after showing it the constants that it is always given."""
    done: set[ControlFlow] = set()

    @rewrite(ControlFlow)
    def transform_graphs(layer: ControlFlow, node: Node, build: Rewriter) -> Replacement:
        if layer in done:
            return None
        unchanging = node.inputs[layer.changing :]
        graphs = zip(fields(layer), layer.graphs, strict=False)
        layer = replace(layer, **{field.name: transform(_given(graph, unchanging)) for field, graph in graphs})
        done.add(layer)
        return build.add_many(layer, *node.inputs)

    return transform_graphs


def _given(graph: Graph, last: Sequence[Tensor]) -> Graph:
    """The graph with the constants among `last` read in place of its last arguments."""
    arguments = graph.arguments
    outside = [*arguments[: len(arguments) - len(last)], *last]
    read = [own if given.value is None else given for own, given in zip(arguments, outside, strict=True)]
    return graph.with_ends(arguments, graph.applied_to(read))
