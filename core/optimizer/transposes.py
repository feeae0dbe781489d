"""Moves transposes towards the outputs, through layers that take any layout, until they meet and cancel.

One that puts channels first always moves, since its inverse waits before the next convolution. Any other moves
only where that makes no more work.
"""

from dataclasses import replace

from ..graph import Node, Tensor
from ..layer import Layer
from ..layers import (
    ArgMinMax,
    BroadcastTo,
    ChannelShuffle,
    Concat,
    Cumulative,
    Elementwise,
    Gather,
    LogSoftmax,
    Pad,
    Reduce,
    Reshape,
    Slice,
    Softmax,
    Tile,
    Transpose,
)
from ..sizes import estimate, same
from ..tensor import MAX_RANK, Shape
from .axes import Regrouping, argsort, channels_first, moves_data, regrouping, untransposed
from .driver import Replacement, Rewriter, producer, rewrite


@rewrite(Transpose)
def merge_transposes(layer: Transpose, node: Node, build: Rewriter) -> Replacement:
    """Transpose(Transpose(x)) -> Transpose(x), or x."""
    x, order = untransposed(node.inputs[0])
    return None if x is node.inputs[0] else build.transpose(x, (order[axis] for axis in layer.permutation))


@rewrite(Elementwise, Concat)
def sink_through_operands(layer: Layer, node: Node, build: Rewriter) -> Replacement:
    """f(Transpose(x), y) -> Transpose(f(x, y in x's layout))."""
    rank = node.output.info.rank
    transposed = [x for x in node.inputs if producer(x, Transpose) and not x.is_static]
    leader = max((x for x in transposed if x.info.rank == rank), key=_work, default=None)
    if not leader or not _may_move(leader, node, build) or any(x.info.is_per_axis for x in node.inputs):
        return None
    source, order = untransposed(leader)
    costly = [x for x in node.inputs if not x.is_static and moves_data(*_seen_from(x, order)[1:])]
    before, after = (sum(map(_work, operands)) for operands in (transposed, costly))
    if order == channels_first(rank):
        # An image that joins from outside, as the input does in a skip connection, is worth transposing once.
        joins = rank > 3 and moves_data(source.shape, order) and not any(producer(x, Transpose) for x in costly)
        if after >= before and not joins:
            return None
    elif costly or _work(node.output) > before:
        return None
    if isinstance(layer, Concat):
        layer = Concat(order[layer.axis])
    inner = build.like(node, layer, *(_in_layout(x, order, build) for x in node.inputs))
    return _after(leader).transpose(inner, order)


def _work(x: Tensor) -> int:
    return estimate(x.info.size)


def _seen_from(x: Tensor, order: Shape) -> tuple[Tensor, Shape, Shape]:
    """What x is made of, its shape at the rank of `order`, and the permutation that takes it to before `order`."""
    source, own = untransposed(x)
    missing = len(order) - len(own)
    widened = (*range(missing), *(axis + missing for axis in own))
    return source, (1,) * missing + source.shape, tuple(widened[axis] for axis in argsort(order))


def _in_layout(x: Tensor, order: Shape, build: Rewriter) -> Tensor:
    source, shape, permutation = _seen_from(x, order)
    if same(x.info.size, 1) and x.info.rank < len(order):
        return source
    if moves_data(shape, permutation):
        return build.transpose(build.reshape(source, shape), permutation)
    return build.reshape(source, (shape[axis] for axis in permutation))


@rewrite(ArgMinMax, BroadcastTo, ChannelShuffle, Cumulative, Gather, LogSoftmax, Pad, Reduce, Slice, Softmax, Tile)
def sink_through_axes(layer: Layer, node: Node, build: Rewriter) -> Replacement:
    """f(Transpose(x)) -> Transpose(f(x)), with f on the axes of x."""
    transposed, *others = node.inputs
    x, order = untransposed(transposed)
    if not _may_move(transposed, node, build) or not (moved := _on_source_axes(layer, node, order)):
        return None
    if _work(node.output) > _work(x) and order != channels_first(len(order)):
        return None
    kept = [axis for place, axis in enumerate(order) if place not in _dropped_axes(layer)]
    return _after(transposed).transpose(build.like(node, moved, x, *others), argsort(argsort(kept)))


def _on_source_axes(layer: Layer, node: Node, order: Shape) -> Layer | None:
    inverse, last = argsort(order), len(order) - 1
    match layer:
        case Slice(start, size, step):
            return Slice(*(tuple(values[axis] for axis in inverse) for values in (start, size, step)))
        case Pad(widths):
            return replace(layer, widths=tuple(widths[axis] for axis in inverse))
        case Tile(sizes) | BroadcastTo(sizes) if len(sizes) == len(order):
            return type(layer)(tuple(sizes[axis] for axis in inverse))
        case Reduce(_, axes):
            return replace(layer, axes=tuple(sorted(order[axis] for axis in axes)))
        case Gather(axis, 0) if node.inputs[1].info.rank == 1:
            return Gather(order[axis])
        case Softmax() | LogSoftmax() if layer.axis == last != order[last]:
            return None  # They are fastest along the last axis.
        case ArgMinMax() | ChannelShuffle() | Cumulative() | LogSoftmax() | Softmax():
            return replace(layer, axis=order[layer.axis])
    return None


def _dropped_axes(layer: Layer) -> Shape:
    if isinstance(layer, ArgMinMax):
        return (layer.axis,)
    return layer.axes if isinstance(layer, Reduce) and not layer.keep_dims else ()


@rewrite(Reshape)
def sink_through_reshape(layer: Reshape, node: Node, build: Rewriter) -> Replacement:
    """Reshape(Transpose(x)) -> Transpose(Reshape(x)), where each new axis is in one piece in x too.

    A channel or pixel shuffle ends in a reshape for which that does not hold. Its transpose is split in two:
    the shuffle itself with channels last, and one that puts channels first and moves on.
    """
    (transposed,) = node.inputs
    x, order = untransposed(transposed)
    if x is not transposed and not moves_data(x.shape, order):
        return build.reshape(x, layer.shape)
    if not _may_move(transposed, node, build) or not (regrouped := regrouping(x.shape, order, layer.shape)):
        return None
    after, rank = _after(transposed), len(layer.shape)
    if (outer := _whole_axes_order(regrouped)) is not None:
        return after.transpose(build.reshape(x, (layer.shape[axis] for axis in argsort(outer))), outer)
    if not _is_shuffle(regrouped):
        return None
    inverse = argsort(channels_first(rank))
    shuffled = after.transpose(build.reshape(x, regrouped.pieces), regrouped.order(inverse))
    return after.transpose(build.reshape(shuffled, (layer.shape[axis] for axis in inverse)), channels_first(rank))


def _whole_axes_order(regrouped: Regrouping) -> Shape | None:
    """A permutation that does all the moving. Axes of size 1 fit anywhere, so channels first gets the first try."""
    starts: list[float] = []
    for group in regrouped.groups:
        starts.append(group[0] if group else starts[-1] if starts else -1)
    orders = [channels_first(len(starts))] * (len(starts) > 2) + [argsort(argsort(starts))]
    in_place = tuple(range(len(regrouped.pieces)))
    return next((order for order in orders if regrouped.order(argsort(order)) == in_place), None)


def _is_shuffle(regrouped: Regrouping) -> bool:
    """Whether the result looks like NCHW made from NHWC: rows begin first, and columns before the channels end."""
    if len(regrouped.groups) != 4 or not all(regrouped.groups[1:]) or len(regrouped.pieces) > MAX_RANK:
        return False
    _, channels, rows, columns = regrouped.groups
    return min(rows) < min(channels) and min(rows) < min(columns) < max(channels)


def _may_move(x: Tensor, node: Node, build: Rewriter) -> bool:
    """Whether a Transpose makes x, and moving it past this node leaves no copy behind for long."""
    if not producer(x, Transpose) or node.output.info.is_per_axis:
        return False
    return untransposed(x)[1] == channels_first(x.info.rank) or build.uses[x] == node.inputs.count(x)


def _after(transposed: Tensor) -> Rewriter:
    """Builds a moved Transpose under its own name."""
    assert transposed.producer
    return Rewriter(transposed.producer.origin)
