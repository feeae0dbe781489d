"""Spells DetectionPostProcess out around the one part that needs a kernel of its own: NonMaxSuppression."""

import math
from typing import NamedTuple

import numpy as np

from ....graph import Node, Tensor
from ....layers import (
    BinaryOperation,
    Builder,
    ComparisonOperation,
    DetectionPostProcess,
    Gather,
    NonMaxSuppression,
    Pad,
    ReduceOperation,
    TopK,
    UnaryOperation,
)
from ....optimizer.driver import Replacement, Rewriter, rewrite
from ....tensor import FLOAT32, FLOAT64, INT32, DType, Encoding, Shape


class _Found(NamedTuple):
    """A row for each box, of which the first `total` are real, and a column for each class that it is listed under."""

    boxes: Tensor
    classes: Tensor
    scores: Tensor
    total: Tensor


@rewrite(DetectionPostProcess)
def spell_out_detection(layer: DetectionPostProcess, node: Node, build: Rewriter) -> Replacement:
    encoded, scores, anchors = node.inputs
    near, far = _corners(layer, build, encoded, anchors)
    # A box that is inside out overlaps nothing, as does one without area.
    solid = build.transpose(build.concat([near, build.binary(BinaryOperation.MAXIMUM, near, far)], 0), (1, 0))
    scores = _stored_as(build, scores, FLOAT32) if scores.info.is_per_axis else scores
    scores = build.slice(build.reshape(scores, scores.shape[1:]), {1: slice(-layer.classes, None)})
    found = (_regular if layer.regular_nms else _fast)(layer, build, solid, scores)

    rows, columns = found.classes.shape
    corners = build.transpose(build.add(Gather(1), build.concat([near, far], 0), found.boxes), (1, 0))
    listed = (
        build.broadcast_to(build.reshape(corners, (rows, 1, 4)), (rows, columns, 4)),
        build.reshape(_stored_as(build, found.classes, FLOAT32), (rows, columns, 1)),
        build.reshape(found.scores, (rows, columns, 1)),
    )
    is_real = build.reshape(_is_below(build, rows, found.total), (rows, 1, 1))
    row_length = 1 if layer.regular_nms else layer.max_classes_per_detection
    outputs = [
        _padded(build, build.select(is_real, values, 0), row_length, output.shape)
        for values, output in zip(listed, node.outputs, strict=False)
    ]
    return [*outputs, _stored_as(build, found.total, FLOAT32)]


def _corners(layer: DetectionPostProcess, build: Builder, encoded: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
    """Rows of the tops and lefts, and of the bottoms and rights. LiteRT works them out in float64."""

    def in_rows(x: Tensor) -> Tensor:
        sides = build.slice(build.reshape(_stored_as(build, x, FLOAT32), x.shape[-2:]), {1: slice(4)})
        return _stored_as(build, build.transpose(sides, (1, 0)), FLOAT64)

    scales = Tensor.constant(np.array(layer.scales, FLOAT32).astype(FLOAT64)[:, None])
    shifts, logarithms = build.split(build.binary(BinaryOperation.DIV, in_rows(encoded), scales), 0, (2, 2))
    places, sizes = build.split(in_rows(anchors), 0, (2, 2))
    centres = build.binary(BinaryOperation.ADD, build.binary(BinaryOperation.MUL, shifts, sizes), places)
    extents = build.binary(BinaryOperation.MUL, build.unary(UnaryOperation.EXP, logarithms), sizes)
    centres = _stored_as(build, centres, FLOAT32)
    halves = _stored_as(build, build.binary(BinaryOperation.MUL, extents, 0.5), FLOAT32)
    return build.binary(BinaryOperation.SUB, centres, halves), build.binary(BinaryOperation.ADD, centres, halves)


def _fast(layer: DetectionPostProcess, build: Builder, corners: Tensor, scores: Tensor) -> _Found:
    """Only the best score of each box, and the scores of the boxes that are kept, are dequantized."""
    best = build.reshape(build.reduce(ReduceOperation.MAX, scores, [1]), (1, -1))
    boxes, _, count = _suppressed(layer, build, corners, best, layer.max_detections)
    boxes = build.reshape(boxes, [-1])
    ranking = TopK(min(layer.max_classes_per_detection, layer.classes), axis=1, dtype=INT32)
    top_scores, classes = build.add_many(ranking, _stored_as(build, build.add(Gather(0), scores, boxes), FLOAT32))
    return _Found(boxes, classes, top_scores, build.reshape(count, [1]))


def _regular(layer: DetectionPostProcess, build: Builder, corners: Tensor, scores: Tensor) -> _Found:
    most = min(layer.detections_per_class, layer.max_detections)
    boxes, kept_scores, counts = _suppressed(layer, build, corners, build.transpose(scores, (1, 0)), most)
    capacity = boxes.shape[-1]
    is_real = _is_below(build, capacity, build.reshape(counts, (1, -1, 1)))
    entries = build.reshape(build.select(is_real, kept_scores, -math.inf), (-1, 1))
    rows = min(layer.max_detections, entries.info.size)
    top_scores, places = build.add_many(TopK(rows, axis=0, dtype=INT32), entries)
    total = build.reduce(ReduceOperation.SUM, counts, [1], keep_dims=False)
    return _Found(
        boxes=build.add(Gather(0), build.reshape(boxes, [-1]), build.reshape(places, [-1])),
        classes=build.binary(BinaryOperation.DIV, places, capacity),
        scores=top_scores,
        total=build.binary(BinaryOperation.MINIMUM, total, rows),
    )


def _suppressed(
    layer: DetectionPostProcess, build: Builder, corners: Tensor, scores: Tensor, most: int
) -> tuple[Tensor, ...]:
    """Takes a row of scores for each class. Here a score that equals the threshold counts."""
    scores = _stored_as(build, scores, FLOAT32)
    counts = build.compare(ComparisonOperation.GREATER_OR_EQUAL, scores, layer.score_threshold)
    return build.add_many(
        NonMaxSuppression(min(most, corners.shape[0])),
        build.stack([corners], 0),
        build.stack([build.select(counts, scores, -math.inf)], 0),
        *(Tensor.constant(np.array(value, FLOAT32)) for value in (layer.iou_threshold, -math.inf, 0)),
    )


def _is_below(build: Builder, places: int, count: Tensor) -> Tensor:
    return build.compare(ComparisonOperation.LESS, Tensor.constant(np.arange(places, dtype=INT32)), count)


def _padded(build: Builder, values: Tensor, row_length: int, shape: Shape) -> Tensor:
    """Fills up each row with zeros, and then the output with such rows."""
    rows, columns, _ = values.shape
    widths = ((0, shape[1] // row_length - rows), (0, row_length - columns), (0, 0))
    return build.reshape(build.add(Pad(widths), values), shape)


def _stored_as(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    return build.convert(x, Encoding(dtype))


REWRITES = (spell_out_detection,)
