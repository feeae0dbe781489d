"""Looks into branches and loops."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace

from ..graph import Graph, Node, Tensor
from ..layers import (
    Concat,
    ControlFlow,
    Elementwise,
    If,
    LayerNormalization,
    Pad,
    Pooling,
    Reduce,
    Reshape,
    Slice,
    Softmax,
    Transpose,
    Weighted,
    While,
)
from .driver import Replacement, Rewrite, Rewriter, rewrite

MAX_WASTED_WORK = 2**20
"""Generated code does this many multiplications in the time that CpuRef takes over one or two layers."""

_NEVER_FAIL = (
    Concat,
    Elementwise,
    LayerNormalization,
    Pad,
    Pooling,
    Reduce,
    Reshape,
    Slice,
    Softmax,
    Transpose,
    Weighted,
)


@rewrite(If)
def take_known_branch(layer: If, node: Node, build: Rewriter) -> Replacement:
    """If(a constant, ...) -> the layers of the branch that it takes."""
    condition, *arguments = node.inputs
    if condition.value is None:
        return None
    return (layer.then_branch if condition.value.item() else layer.else_branch).applied_to(arguments)


@rewrite(If)
def take_both_branches(layer: If, node: Node, build: Rewriter) -> Replacement:
    """An If around small networks -> both of them and a Select, since whatever an If holds runs on CpuRef."""
    inner = [each for graph in layer.graphs for each in graph.nodes]
    if not all(isinstance(each.layer, _NEVER_FAIL) for each in inner) or any(x.info.is_per_axis for x in node.outputs):
        return None
    multiplies = sum(each.layer.multiplies(each.input_infos, each.output.info) for each in inner)
    elements = sum(x.info.size for each in inner for x in each.inputs)
    if not multiplies or multiplies + elements > MAX_WASTED_WORK:
        return None
    condition, *arguments = node.inputs
    pairs = zip(*(graph.applied_to(arguments) for graph in layer.graphs), strict=True)
    return [build.select(build.reshape(condition, ()), *pair) for pair in pairs]


def inside_control_flow(transform: Callable[[Graph], Graph]) -> Rewrite:
    """Transforms each inner graph once, after showing it the constants that it is always given."""
    done: set[ControlFlow] = set()

    @rewrite(ControlFlow)
    def transform_graphs(layer: ControlFlow, node: Node, build: Rewriter) -> Replacement:
        if layer in done:
            return None
        unchanging = node.inputs[layer.carried if isinstance(layer, While) else 1 :]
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
