"""Operators whose outputs have a size that depends on the data, spelled in layers of fixed capacity and a count.

`name` is what the open size is called after.
"""

import math
from typing import NamedTuple

from ..core.errors import LayerError
from ..core.graph import Tensor
from ..core.layers import (
    BinaryOperation,
    Builder,
    ComparisonOperation,
    Cumulative,
    Gather,
    LogicalBinary,
    LogicalOperation,
    Pad,
    ReduceOperation,
    ScatterFunction,
    ScatterNd,
    Slice,
    TopK,
    UnaryOperation,
)
from ..core.optimizer.tracing import count_in, current_trace, sizes_in
from ..core.sizes import surely_at_least
from ..core.tensor import BOOL, INT64, Encoding


def indices_of_true(build: Builder, mask: Tensor, name: str) -> Tensor:
    """Where a tensor is not zero, counted as if it were flat."""
    selections = current_trace().selections
    if mask not in selections:
        selections[mask] = _compacted(build, build.convert(mask, Encoding(BOOL)), name)
    return selections[mask]


def _compacted(build: Builder, mask: Tensor, name: str) -> Tensor:
    """The index of each true element is written to its rank among them."""
    size = mask.info.size
    flat = build.reshape(mask, (size,))
    ones = build.convert(flat, Encoding(INT64))
    count = count_in(build.reduce(ReduceOperation.SUM, ones, [0], keep_dims=False), f"{name}.count", size)
    # All the other elements go to one spare place at the end.
    ranks = build.select(flat, build.add(Cumulative(ReduceOperation.SUM, 0, exclusive=True), ones), size)
    return build.add(Slice((0,), (count,), (1,)), _placed(build, build.positions(size), ranks, size + 1))


def places_of_true(build: Builder, mask: Tensor, name: str) -> Tensor:
    """The same as coordinates, with a row for each axis."""
    indices = indices_of_true(build, mask, name)
    rank = mask.info.rank
    if rank == 1:
        return build.stack([indices], 0)
    pitches = build.reshape(build.sizes(math.prod(mask.shape[axis + 1 :]) for axis in range(rank)), (rank, 1))
    quotients = build.binary(BinaryOperation.DIV, indices, pitches)
    return build.binary(BinaryOperation.TRUNCATE_MOD, quotients, build.reshape(build.sizes(mask.shape), (rank, 1)))


def with_a_box(build: Builder, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """NonMaxSuppression needs a box. If a run may have none, this adds one that is never kept."""
    if surely_at_least(boxes.shape[1], 1):
        return boxes, scores
    return build.add(Pad(((0, 0), (0, 1), (0, 0))), boxes), build.add(Pad(((0, 0), (0, 0), (0, 1)), -math.inf), scores)


class EqualRows(NamedTuple):
    """Of equal rows."""

    firsts: Tensor
    """For each group, the first row in it."""
    numbers: Tensor
    """For each row, its group."""

    def counts(self, build: Builder) -> Tensor:
        ones = build.broadcast_to(build.sizes([1]), self.numbers.shape)
        return _placed(build, ones, self.numbers, self.firsts.info.size, ScatterFunction.ADD)


def equal_rows(build: Builder, matrix: Tensor, name: str, is_sorted: bool) -> EqualRows:
    """The groups come in ascending order, or else in that of their first rows."""
    size = matrix.shape[0]
    order = _sorting_order(build, matrix)
    starts = _differs_from_last(build, build.add(Gather(0), matrix, order))
    firsts = build.add(Gather(0), order, indices_of_true(build, starts, name))
    started = build.add(Cumulative(ReduceOperation.SUM, 0), build.convert(starts, Encoding(INT64)))
    numbers = _placed(build, build.binary(BinaryOperation.SUB, started, 1), order, size)
    if is_sorted:
        return EqualRows(firsts, numbers)
    count = firsts.info.size
    firsts, sources = build.add_many(TopK(count, 0, largest=False), firsts)
    return EqualRows(firsts, build.add(Gather(0), _placed(build, build.positions(count), sources, count), numbers))


def _sorting_order(build: Builder, matrix: Tensor) -> Tensor:
    """TopK keeps the order of equal elements, so sorting by each column from the last sorts by all of them."""
    size, columns = matrix.shape
    order = build.positions(size)
    for column in reversed(range(columns)):
        keys = build.reshape(build.slice(matrix, {1: slice(column, column + 1)}), (size,))
        _, sources = build.add_many(TopK(size, 0, largest=False), build.add(Gather(0), keys, order))
        order = build.add(Gather(0), order, sources)
    return order


def _differs_from_last(build: Builder, matrix: Tensor) -> Tensor:
    rows = build.positions(matrix.shape[0])
    last = build.binary(BinaryOperation.MAXIMUM, build.binary(BinaryOperation.SUB, rows, 1), 0)
    changes = build.compare(ComparisonOperation.NOT_EQUAL, matrix, build.add(Gather(0), matrix, last))
    differs = build.reduce(ReduceOperation.MAX, changes, [1], keep_dims=False)
    return build.add(LogicalBinary(LogicalOperation.OR), differs, build.compare(ComparisonOperation.EQUAL, rows, 0))


def _placed(
    build: Builder, values: Tensor, places: Tensor, size: int, function: ScatterFunction = ScatterFunction.UPDATE
) -> Tensor:
    """A vector of zeros, with each value at its place."""
    zeros = build.broadcast_to(build.sizes([0]), (size,))
    return build.add(ScatterNd(function), zeros, build.stack([places], 1), values)


def steps_between(build: Builder, start: Tensor, limit: Tensor, step: Tensor, name: str) -> int:
    """The length of a range, from three scalars of one type. It is negative if the step leads away from the limit."""
    (is_moving,) = sizes_in(build.compare(ComparisonOperation.NOT_EQUAL, step, 0), f"{name}.step", [1])
    if not is_moving:
        raise LayerError("its step must not be 0")
    if start.info.is_float:
        ratio = build.binary(BinaryOperation.DIV, build.binary(BinaryOperation.SUB, limit, start), step)
        steps = build.unary(UnaryOperation.CEIL, ratio)
    else:
        back = build.binary(BinaryOperation.FLOOR_DIV, build.binary(BinaryOperation.SUB, start, limit), step)
        steps = build.unary(UnaryOperation.NEG, back)
    return sizes_in(build.convert(steps, Encoding(INT64)), f"{name}.count")[0]


def stepped(build: Builder, start: Tensor, step: Tensor, count: int) -> Tensor:
    """The values of a range."""
    distances = build.binary(BinaryOperation.MUL, build.positions(count, start.info.dtype), step)
    return build.binary(BinaryOperation.ADD, start, distances)
