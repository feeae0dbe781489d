"""Operators that read an image at places computed at run time, as weighted gathers."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import BinaryOperation, Builder, ComparisonOperation, Gather, ReduceOperation, UnaryOperation
from ....core.layers.normalization import widened
from ....core.tensor import INT32
from ..operator import MICROSOFT, Operator, handles
from ..tensors import check_generated
from .common import ADD, MAXIMUM, MUL, SUB, affine, cast, channels_first, channels_last, constant, summed, unstacked
from .convolution import kernel_shape
from .matrices import multiply
from .windows import WindowAttributes

Tap: TypeAlias = tuple[Tensor, Tensor]
"""A whole coordinate along one axis, still as a float, and its weight."""

MODES = {"linear": "linear", "bilinear": "linear", "nearest": "nearest", "cubic": "cubic", "bicubic": "cubic"}
MAX_TAPS = 64


def cubic_weights(a: float) -> tuple[list[float], list[float]]:
    """The polynomials of Keys' kernel, highest power first, for distances up to 1 and from 1 to 2."""
    return [a + 2, -(a + 3), 0, 1], [a, -5 * a, 8 * a, -4 * a]


@handles("GridSample")
@handles("GridSample", domain=MICROSOFT)
def grid_sample(op: Operator, build: Builder) -> Tensor:
    x, grid = (widened(build, tensor)[0] for tensor in op.inputs(2))
    mode, corners = op.choice("mode", MODES, "linear"), op.flag("align_corners")
    padding = op.choice("padding_mode", ("zeros", "border", "reflection"), "zeros")
    if x.info.rank < 3 or grid.info.shape_of_rank(x.info.rank, "grid")[-1] != x.info.rank - 2:
        raise LayerError(f"a grid of {list(grid.shape)} does not fit an input of {list(x.shape)}")
    taps = []
    for size, unit in zip(x.shape[2:], unstacked(build, cast(build, grid, x.info.dtype), -1)[::-1], strict=True):
        place = affine(build, affine(build, unit, 0.5, 0.5), size - corners, 0 if corners else -0.5)
        around = _taps(build, place, mode)
        if padding == "reflection":
            around = [(_reflected(build, index, size, corners), weight) for index, weight in around]
        taps.append(_zero_outside(build, around, size) if padding == "zeros" else around)
    y = summed(build, _weighted_samples(build, channels_last(build, x), taps))
    return cast(build, channels_first(build, y), op.input().info.dtype)


@handles("RoiAlign")
def roi_align(op: Operator, build: Builder) -> Tensor:
    (x, boxes), images, ratio = widened(build, *op.inputs(2)), op.input(2), op.integer("sampling_ratio", 0)
    if ratio < 1:
        raise UnsupportedError("with a sampling_ratio of 0, the number of samples depends on the data")
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0.0}
    shift = op.choice("coordinate_transformation_mode", shifts, "half_pixel" if op.opset >= 16 else "output_half_pixel")
    count, bins = boxes.shape[0], (op.integer("output_height", 1), op.integer("output_width", 1))
    corners = affine(build, build.reshape(boxes, (1, count, 1, 1, 4)), op.real("spatial_scale", 1), -shift)
    left, top, right, bottom = unstacked(build, corners, -1)
    image = build.reshape(cast(build, images, x.info.dtype), top.shape)
    taps = [[(image, constant(1, x.info.dtype))]]
    for axis, (start, end, size) in enumerate(
        zip((top, left), (bottom, right), x.info.shape_of_rank(4)[2:], strict=True)
    ):
        check_generated(points := bins[axis] * ratio)
        fractions = constant(((np.arange(points) + 0.5) / points).reshape((-1, 1)[: 2 - axis]), x.info.dtype)
        extent = build.binary(SUB, end, start)
        place = build.binary(
            ADD, start, build.binary(MUL, fractions, extent if shift else build.binary(MAXIMUM, extent, 1))
        )
        is_near = build.compare(ComparisonOperation.EQUAL, place, build.clamp(place, -1, size))
        around = _taps(build, build.clamp(place, 0, size - 1), "linear")
        taps.append([(index, build.select(is_near, weight, 0)) for index, weight in around])
    last = channels_last(build, x)
    terms = _weighted_samples(build, build.reshape(last, (1, *last.shape)), taps)
    # In max mode the standard takes the largest of the four weighted neighbours, rather than their sum.
    combine, reduce = op.choice(
        "mode", {"avg": (ADD, ReduceOperation.MEAN), "max": (MAXIMUM, ReduceOperation.MAX)}, "avg"
    )
    samples = functools.reduce(functools.partial(build.binary, combine), terms)
    cells = build.reshape(samples, (count, bins[0], ratio, bins[1], ratio, x.shape[1]))
    return cast(build, channels_first(build, build.reduce(reduce, cells, (2, 4), False)), op.input().info.dtype)


@handles("DeformConv")
def deform_conv(op: Operator, build: Builder) -> Tensor:
    """Samples each window at its shifted places, and multiplies by the weights as a matrix."""
    (x, weights, offsets), bias, mask = widened(build, *op.inputs(3)), op.optional(3), op.optional(4)
    window = WindowAttributes.explicit(op, kernel_shape(op, weights))
    (batch, channels, *sizes), rank = x.info.shape_of_rank(weights.info.rank), len(window.size)
    groups, parts, positions = op.integer("group", 1), op.integer("offset_group", 1), offsets.shape[2:]
    area, pixels = math.prod(window.size), math.prod(positions)
    check_generated(area, pixels)
    shifts = unstacked(build, build.reshape(offsets, (batch * parts, area, rank, pixels)), 2)
    grid = np.indices((*window.size, *positions)).reshape(2 * rank, area, pixels)
    taps = []
    for axis, (shift, size) in enumerate(zip(shifts, sizes, strict=True)):
        start = grid[axis] * window.dilation[axis] + grid[rank + axis] * window.stride[axis] - window.padding[axis][0]
        place = build.binary(ADD, shift, constant(start, x.info.dtype))
        taps.append(_zero_outside(build, _taps(build, place, "linear"), size))
    images = channels_last(build, build.reshape(x, (batch * parts, channels // parts, *sizes)))
    columns = channels_first(build, summed(build, _weighted_samples(build, images, taps)))
    if mask:
        columns = build.binary(MUL, columns, build.reshape(cast(build, mask, x.info.dtype), (-1, 1, area, pixels)))
    rows = build.reshape(weights, (groups, weights.shape[0] // groups, -1))
    y = build.reshape(multiply(build, rows, build.reshape(columns, (batch, groups, -1, pixels))), (batch, -1, pixels))
    y = build.binary(ADD, y, build.reshape(bias, (weights.shape[0], 1))) if bias else y
    return cast(build, build.reshape(y, (batch, weights.shape[0], *positions)), op.input().info.dtype)


def _taps(build: Builder, place: Tensor, mode: str) -> list[Tap]:
    if mode == "nearest":
        return [(build.unary(UnaryOperation.ROUND, place), constant(1, place.info.dtype))]
    low = build.unary(UnaryOperation.FLOOR, place)
    behind = build.binary(SUB, place, low)
    ahead = build.binary(SUB, 1, behind)
    if mode == "linear":
        return [(low, ahead), (build.binary(ADD, low, 1), behind)]
    near, far = cubic_weights(-0.75)
    curves = ((build.binary(ADD, behind, 1), far), (behind, near), (ahead, near), (build.binary(ADD, ahead, 1), far))
    return [(build.binary(ADD, low, step), polynomial(build, *curve)) for step, curve in enumerate(curves, -1)]


def polynomial(build: Builder, x: Tensor, coefficients: Sequence[float]) -> Tensor:
    y = affine(build, x, *coefficients[:2])
    for coefficient in coefficients[2:]:
        y = build.binary(ADD, build.binary(MUL, y, x), coefficient)
    return y


def _reflected(build: Builder, index: Tensor, size: int, corners: bool) -> Tensor:
    """Mirrored at the centres of the outer pixels, or at their edges."""
    low, span = (0, size - 1) if corners else (-0.5, size)
    phase = build.binary(BinaryOperation.FLOOR_MOD, build.binary(SUB, index, low), max(2 * span, 1))
    mirrored = build.binary(SUB, span, build.unary(UnaryOperation.ABS, build.binary(SUB, phase, span)))
    return build.binary(ADD, mirrored, low)


def _zero_outside(build: Builder, taps: list[Tap], size: int) -> list[Tap]:
    inside = [build.compare(ComparisonOperation.EQUAL, index, build.clamp(index, 0, size - 1)) for index, _ in taps]
    return [(index, build.select(is_in, weight, 0)) for is_in, (index, weight) in zip(inside, taps, strict=True)]


def _weighted_samples(build: Builder, x: Tensor, taps: list[list[Tap]]) -> Iterator[Tensor]:
    """[batch, *places, channels] for each combination of taps in a channels-last x. Those outside read its border."""
    if (count := math.prod(map(len, taps))) > MAX_TAPS:
        raise UnsupportedError(f"each sample blends {count} values, above the limit of {MAX_TAPS}")
    batch, *sizes, channels = x.shape
    pixels = build.reshape(x, (batch, math.prod(sizes), channels))
    offsets = [
        [(_offset(build, index, sizes[axis:]), weight) for index, weight in around] for axis, around in enumerate(taps)
    ]
    for combination in itertools.product(*offsets):
        indices, weights = zip(*combination, strict=True)
        weight = functools.reduce(functools.partial(build.binary, MUL), weights)
        samples = build.add(Gather(1, batch_dims=1), pixels, summed(build, indices))
        weight = build.reshape(weight, (*weight.shape, 1))
        # Even times zero, a NaN on the border would reach the samples outside.
        is_read = build.compare(ComparisonOperation.NOT_EQUAL, weight, 0)
        yield build.select(is_read, build.binary(MUL, samples, weight), 0)


def _offset(build: Builder, index: Tensor, sizes: Sequence[int]) -> Tensor:
    return build.binary(MUL, cast(build, build.clamp(index, 0, sizes[0] - 1), INT32), math.prod(sizes[1:]))
