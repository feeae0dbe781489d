"""Maxima over boxes that are computed at run time."""

import math

from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, Gather, ReduceOperation, UnaryOperation
from ....core.tensor import INT64
from ..operator import Operator, handles
from .common import ADD, DIV, MAXIMUM, MUL, SUB, cast, coordinates, move_axis, unstacked


@handles("MaxRoiPool")
def max_roi_pool(op: Operator, build: Builder) -> Tensor:
    """Takes the maxima along one axis and then the other, with all that lies outside a bin masked."""
    x, boxes = op.inputs(2)
    images, *corners = unstacked(build, build.reshape(boxes, (-1, 1, 1, 1, 1, 5)), -1)
    left, top, right, bottom = (_nearest(build, corner, op.real("spatial_scale", 1)) for corner in corners)
    y = build.add(Gather(0), x, build.reshape(cast(build, images, INT64), (-1,)))
    for bins, start, end in zip(op.integers("pooled_shape"), (top, left), (bottom, right), strict=True):
        lines = move_axis(build, y, 2, 3)
        lines = build.reshape(lines, (*lines.shape[:3], 1, lines.shape[3]))
        y = build.select(_bin_mask(build, start, end, bins, lines.shape[4]), lines, -math.inf)
        y = build.reduce(ReduceOperation.MAX, y, [4], keep_dims=False)
    return build.select(build.compare(ComparisonOperation.NOT_EQUAL, y, -math.inf), y, 0)


def _nearest(build: Builder, corner: Tensor, scale: float) -> Tensor:
    """Halves round away from zero."""
    place = build.binary(MUL, corner, scale)
    size = build.unary(UnaryOperation.FLOOR, build.binary(ADD, build.unary(UnaryOperation.ABS, place), 0.5))
    return build.binary(MUL, size, build.unary(UnaryOperation.SIGN, place))


def _bin_mask(build: Builder, start: Tensor, end: Tensor, bins: int, size: int) -> Tensor:
    """[..., bin, index]: whether a bin touches an index. Together they span from start to end, both included."""
    extent = build.binary(MAXIMUM, build.binary(ADD, build.binary(SUB, end, start), 1), 1)
    numbers, width = coordinates((bins, size), 0, start.info.dtype), build.binary(DIV, extent, bins)
    low = build.unary(UnaryOperation.FLOOR, build.binary(MUL, numbers, width))
    high = build.binary(MUL, build.binary(ADD, numbers, 1), width)
    places = build.binary(SUB, coordinates((size,), 0, start.info.dtype), start)
    is_begun = build.compare(ComparisonOperation.GREATER_OR_EQUAL, places, low)
    return build.select(is_begun, build.compare(ComparisonOperation.LESS, places, high), 0)
