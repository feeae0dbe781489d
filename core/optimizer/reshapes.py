"""Merges reshapes, and moves them out from between a layer and the bias or activation that follows it."""

import math

from ..graph import Node, Tensor
from ..layers import Elementwise, Reshape, Transpose
from ..sizes import same
from ..tensor import Shape
from .axes import moves_data, regrouping, untransposed
from .driver import Replacement, Rewriter, producer, rewrite

MAX_MERGED_RANK = 5
"""As far as Arm NN goes."""

MAX_MOVES = 4
"""How many reshapes and transposes a layer climbs through. Else each of a long chain would climb through them all."""


@rewrite(Reshape)
def merge_reshapes(layer: Reshape, node: Node, build: Rewriter) -> Replacement:
    """Reshape(Reshape(x)) -> Reshape(x)."""
    first = producer(node.inputs[0], Reshape)
    return build.reshape(first.inputs[0], layer.shape) if first else None


@rewrite(Elementwise)
def sink_reshape(layer: Elementwise, node: Node, build: Rewriter) -> Replacement:
    """f(Reshape(x), y) -> Reshape(f(x, y)), where y was reshaped alike or is a constant that fits both shapes."""
    shape = node.output.shape
    reshapes = (build.sole_producer(x, Reshape) for x in node.inputs if same(x.shape, shape) and not x.is_static)
    if not (reshape := next(filter(None, reshapes), None)) or node.output.info.is_per_axis:
        return None
    inputs = [_before_reshape(x, reshape.inputs[0].shape, shape, build) for x in node.inputs]
    if not all(inputs) or _ends_long_run_of_moves(reshape.output):
        return None
    return Rewriter(reshape.origin).reshape(build.like(node, layer, *filter(None, inputs)), shape)


def _ends_long_run_of_moves(x: Tensor) -> bool:
    for _ in range(MAX_MOVES + 1):
        if not (node := producer(x, Reshape, Transpose)):
            return False
        (x,) = node.inputs
    return True


def _before_reshape(x: Tensor, before: Shape, after: Shape, build: Rewriter) -> Tensor | None:
    reshape = producer(x, Reshape)
    if reshape and same((reshape.inputs[0].shape, x.shape), (before, after)):
        return reshape.inputs[0]
    if x.is_static and x.info.size == 1:
        return build.reshape(x, ())
    if x.is_static and (x.info.size,) == x.shape[-1:] and same(x.shape[-1:], before[-1:]):
        return build.reshape(x, before[-1:])
    return None


@rewrite(Transpose)
def transpose_to_reshape(layer: Transpose, node: Node, build: Rewriter) -> Replacement:
    """A Transpose that moves only axes of size 1 -> Reshape."""
    (x,) = node.inputs
    return None if moves_data(x.shape, layer.permutation) else build.reshape(x, node.output.shape)


@rewrite(Transpose)
def merge_transposes_across_reshape(layer: Transpose, node: Node, build: Rewriter) -> Replacement:
    """Transpose(Reshape(Transpose(x))) -> one Transpose between two reshapes."""
    reshape = build.sole_producer(node.inputs[0], Reshape)
    if not reshape or not build.sole_producer(reshape.inputs[0], Transpose):
        return None
    x, order = untransposed(reshape.inputs[0])
    if not (regrouped := regrouping(x.shape, order, reshape.output.shape)):
        return None
    runs = _runs(regrouped.order(layer.permutation))
    if len(runs) > MAX_MERGED_RANK:
        return None
    cut = build.reshape(x, (math.prod(regrouped.pieces[piece] for piece in run) for run in sorted(runs)))
    return build.reshape(build.transpose(cut, map(sorted(runs).index, runs)), node.output.shape)


def _runs(order: Shape) -> list[list[int]]:
    """The axes that stay next to each other, and so can move as one."""
    runs: list[list[int]] = []
    for axis in order:
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs
