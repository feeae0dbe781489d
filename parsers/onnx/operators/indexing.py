"""Operators that are steered by the values of an input."""

import math

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import (
    BinaryOperation,
    Builder,
    ComparisonOperation,
    Gather,
    GatherElements,
    GatherNd,
    ScatterElements,
    ScatterFunction,
    ScatterNd,
    TopK,
    positive_axis,
)
from ....core.optimizer.folding import value_of
from ....core.optimizer.tracing import sizes_in
from ....core.tensor import FLOAT64, INT64
from ..operator import MICROSOFT, Operator, handles
from .common import ADD, DIV, MUL, SUB, along, cast, coordinates, filled

REDUCTIONS = {
    "none": ScatterFunction.UPDATE,
    "mean": ScatterFunction.ADD,
    **{name: ScatterFunction[name.upper()] for name in ("add", "mul", "max", "min")},
}


@handles("Gather")
def gather(op: Operator, build: Builder) -> Tensor:
    x, indices = op.inputs(2)
    axis = positive_axis(op.integer("axis", 0), x.info.rank)
    y = build.add(Gather(axis), x, indices)
    if (
        indices.is_static
        and indices.info.size == 1
        and -x.shape[axis] <= (at := value_of(indices).item()) < x.shape[axis]
    ):
        # One known index is a slice, which the optimizer can see through.
        return build.reshape(build.slice(x, {axis: slice(at, at + 1 or None)}), y.shape)
    return y


@handles("GatherElements")
def gather_elements(op: Operator, build: Builder) -> Tensor:
    return build.add(GatherElements(positive_axis(op.integer("axis", 0), op.input().info.rank)), *op.inputs(2))


@handles("GatherND")
@handles("GatherND", domain=MICROSOFT)
def gather_nd(op: Operator, build: Builder) -> Tensor:
    return build.add(GatherNd(op.integer("batch_dims", 0)), *op.inputs(2))


@handles("ScatterND", "ScatterElements", "Scatter")
def scatter(op: Operator, build: Builder) -> Tensor:
    (x, indices, updates), function = op.inputs(3), op.choice("reduction", REDUCTIONS, "none")
    layer: ScatterNd | ScatterElements = ScatterNd(function)
    if op.kind != "ScatterND":
        layer = ScatterElements(function, positive_axis(op.integer("axis", 0), x.info.rank))
    if op.text("reduction", "none") != "mean":
        return build.add(layer, x, indices, updates)
    wide, divide = (FLOAT64, DIV) if x.info.is_float else (INT64, BinaryOperation.FLOOR_DIV)
    sums = build.add(layer, cast(build, x, wide), indices, cast(build, updates, wide))
    counts = build.add(layer, filled(build, x.shape, 1, wide), indices, filled(build, updates.shape, 1, wide))
    return cast(build, build.binary(divide, sums, counts), x.info.dtype)


@handles("TensorScatter")
def tensor_scatter(op: Operator, build: Builder) -> Tensor:
    """Writes a stretch of a sequence into a cache, from a place that each sample has for itself."""
    (cache, update), starts = op.inputs(2), op.optional(2)
    axis = positive_axis(op.integer("axis", -2), cache.info.rank)
    places = coordinates(update.shape, axis)
    places = build.binary(ADD, places, along(build, starts, 0, cache.info.rank)) if starts else places
    if op.choice("mode", ("linear", "circular"), "linear") == "circular":
        places = build.binary(BinaryOperation.FLOOR_MOD, places, cache.shape[axis])
    return build.add(
        ScatterElements(ScatterFunction.UPDATE, axis), cache, build.broadcast_to(places, update.shape), update
    )


@handles("MaxUnpool")
def max_unpool(op: Operator, build: Builder) -> Tensor:
    (x, indices), window = op.inputs(2), op.integers("kernel_shape")
    rank = len(window)
    strides, pads = op.integers("strides", (1,) * rank), op.integers("pads", (0,) * 2 * rank)
    axes = zip(x.shape[2:], strides, window, pads[:rank], pads[rank:], strict=True)
    inferred = (*x.shape[:2], *((size - 1) * stride + taps - a - b for size, stride, taps, a, b in axes))
    shape = op.sizes("output_shape", inferred, input=2, guess=inferred)
    zeros = filled(build, [math.prod(shape)], 0, x.info.dtype)
    y = build.add(ScatterNd(), zeros, build.reshape(indices, (x.info.size, 1)), build.reshape(x, (x.info.size,)))
    return build.reshape(y, shape)


@handles("OneHot")
def one_hot(op: Operator, build: Builder) -> Tensor:
    indices = cast(build, op.input(), INT64)
    (depth,) = sizes_in(build.reshape(cast(build, op.input(1), INT64), ()), f"{op.name}.depth")
    axis = positive_axis(op.integer("axis", -1), indices.info.rank + 1)
    if depth < 1:
        raise LayerError(f"the depth is {depth}, but must be at least 1")
    is_negative = cast(build, build.compare(ComparisonOperation.LESS, indices, 0), INT64)
    indices = build.binary(ADD, indices, build.binary(MUL, is_negative, depth))
    before, after = indices.shape[:axis], indices.shape[axis:]
    classes = coordinates((*before, depth, *after), axis)
    is_hot = build.compare(ComparisonOperation.EQUAL, build.reshape(indices, (*before, 1, *after)), classes)
    off, on = (build.reshape(value, ()) for value in build.split(op.input(2), 0, [1, 1]))
    return build.select(is_hot, on, off)


@handles("TopK")
def top_k(op: Operator, build: Builder) -> tuple[Tensor, ...]:
    op.ignore("sorted")  # Sorted is one of the orders that unsorted allows.
    axis = positive_axis(op.integer("axis", -1), op.input().info.rank)
    return build.add_many(TopK(op.size("k", input=1, guess=1), axis, op.flag("largest", True)), op.input())


@handles("ReverseSequence")
def reverse_sequence(op: Operator, build: Builder) -> Tensor:
    x, time = op.input(), positive_axis(op.integer("time_axis", 0), op.input().info.rank)
    lengths = along(build, cast(build, op.input(1), INT64), op.integer("batch_axis", 1), x.info.rank)
    steps = coordinates(x.shape, time)
    mirrored = build.binary(SUB, build.binary(SUB, lengths, 1), steps)
    sources = build.select(build.compare(ComparisonOperation.LESS, steps, lengths), mirrored, steps)
    return build.add(GatherElements(time), x, build.broadcast_to(sources, x.shape))
