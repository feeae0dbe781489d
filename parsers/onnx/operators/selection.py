"""Operators that keep some of their input, so that the data decides the size of their outputs."""

import math

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, Gather, NonMaxSuppression, positive_axis
from ....core.optimizer.tracing import count_in
from ....core.sizes import is_open
from ....core.tensor import FLOAT32, INT64, MAX_ELEMENTS
from ...selecting import equal_rows, indices_of_true, places_of_true, with_a_box
from ..operator import Operator, handles
from ..tensors import check_generated
from .common import ADD, MAXIMUM, MINIMUM, MUL, SUB, cast, constant, coordinates, filled, move_axis

LOWEST = float(np.finfo(FLOAT32).min)

FEW_BOXES = 4096
"""A limit up to this is the capacity of a suppression, however few boxes a run has."""


@handles("NonZero")
def non_zero(op: Operator, build: Builder) -> Tensor:
    x = _selector(op, 0)
    return places_of_true(build, build.reshape(x, x.shape or (1,)), op.name)


@handles("Compress")
def compress(op: Operator, build: Builder) -> Tensor:
    x, axis = _with_axis(op, build)
    return build.add(Gather(axis), x, indices_of_true(build, _selector(op, 1), op.name))


@handles("Unique")
def unique(op: Operator, build: Builder) -> list[Tensor]:
    _selector(op, 0)
    x, axis = _with_axis(op, build)
    slices = move_axis(build, x, axis, 0)
    rows = build.reshape(slices, (slices.shape[0], math.prod(slices.shape[1:])))
    groups = equal_rows(build, rows, op.name, op.flag("sorted", True))
    return [build.add(Gather(axis), x, groups.firsts), groups.firsts, groups.numbers, groups.counts(build)]


def _selector(op: Operator, index: int) -> Tensor:
    """If it is constant, it is worked out at once."""
    x = op.input(index)
    if x.is_static:
        check_generated(x.info.rank, x.info.size)
    return x


def _with_axis(op: Operator, build: Builder) -> tuple[Tensor, int]:
    """Without an axis, the input counts as flat."""
    x = op.input() if op.has("axis") else build.reshape(op.input(), (op.input().info.size,))
    return x, positive_axis(op.integer("axis", 0), x.info.rank)


@handles("NonMaxSuppression")
def non_max_suppression(op: Operator, build: Builder) -> Tensor:
    """A row of image, class and box for each box that is kept."""
    boxes, scores = op.inputs(2)
    images, _, count = scores.info.shape_of_rank(3, "score tensor")
    if boxes.shape != (images, count, 4):
        raise LayerError(f"boxes of {list(boxes.shape)} do not go with scores of {list(scores.shape)}")
    boxes = _corners(build, boxes) if op.flag("center_point_box") else boxes
    most, overlap, least = (
        build.reshape(op.optional(index) or default, ())
        for index, default in ((2, constant(0)), (3, constant(0, FLOAT32)), (4, constant(-math.inf, FLOAT32)))
    )
    if scores.info.is_empty:
        return filled(build, (0, 3), 0, INT64)
    if not op.has(input=4):
        scores = build.binary(MAXIMUM, scores, LOWEST)  # Without a threshold even the worst score counts.
    boxes, scores = with_a_box(build, boxes, scores)
    limit = count_in(build.clamp(cast(build, most, INT64), 0, MAX_ELEMENTS), f"{op.name}.limit", MAX_ELEMENTS)
    layer = NonMaxSuppression(_capacity(limit, scores.shape[2]))
    indices, _, counts = build.add_many(layer, boxes, scores, overlap, least, constant(0, FLOAT32))
    ends = build.stack([build.binary(MINIMUM, counts, limit)], 2)
    is_kept = build.compare(ComparisonOperation.LESS, coordinates(indices.shape, 2, ends.info.dtype), ends)
    kept = build.add(Gather(0), build.reshape(indices, (indices.info.size,)), indices_of_true(build, is_kept, op.name))
    owners = build.slice(places_of_true(build, is_kept, op.name), {0: slice(2)})
    return build.transpose(build.concat([owners, build.stack([cast(build, kept, INT64)], 0)], 0), (1, 0))


def _capacity(limit: int, boxes: int) -> int:
    """At least the smaller of the two, and at least 1."""
    if is_open(limit):
        return limit + 1 if limit < FEW_BOXES else boxes
    if is_open(boxes):
        return max(1, limit) if limit <= FEW_BOXES else boxes
    return max(1, min(limit, boxes))


def _corners(build: Builder, boxes: Tensor) -> Tensor:
    centres, sides = build.split(boxes, 2, [2, 2])
    halves = build.binary(MUL, sides, 0.5)
    return build.concat([build.binary(SUB, centres, halves), build.binary(ADD, centres, halves)], 2)
