"""Pooling, by windows and over whole images."""

import math

import numpy as np

from ....core.errors import UnsupportedError
from ....core.graph import Tensor
from ....core.layers import (
    ArgMinMax,
    BinaryOperation,
    Builder,
    Gather,
    Pooling2d,
    Pooling3d,
    PoolingAlgorithm,
    ReduceOperation,
    UnaryOperation,
)
from ....core.tensor import Array, Shape
from ..operator import Operator, handles
from ..tensors import check_generated
from .common import ADD, MUL, constant, coordinates, padded
from .windows import WindowAttributes, from_layer_layout, to_layer_layout


@handles("AveragePool")
def average_pool(op: Operator, build: Builder) -> Tensor:
    return average(op, build, op.input())


def average(op: Operator, build: Builder, x: Tensor) -> Tensor:
    window, counts_padding = _window(op, x), op.flag("count_include_pad")
    y = _pool(build, x, PoolingAlgorithm.AVERAGE, window, op.flag("ceil_mode"), counts_padding)
    # Does what ceil_mode adds count as padding? ONNX Runtime says no and onnx says yes. PyTorch, which the standard
    # cites, settles it as no, but has no dilation here.
    if (
        counts_padding
        and max(window.dilation) > 1
        and y.shape != _pool(build, x, PoolingAlgorithm.AVERAGE, window).shape
    ):
        raise UnsupportedError("engines disagree on count_include_pad where ceil_mode makes a dilated window overhang")
    return y


@handles("MaxPool")
def max_pool(op: Operator, build: Builder) -> list[Tensor]:
    x, column_major = op.input(), op.flag("storage_order")
    y = maximum(op, build, x)
    return [y, _indices_of_maxima(build, x, _window(op, x), y.shape, column_major)] if op.wants(1) else [y]


def maximum(op: Operator, build: Builder, x: Tensor) -> Tensor:
    return _pool(build, x, PoolingAlgorithm.MAX, _window(op, x), op.flag("ceil_mode"))


@handles("LpPool")
def lp_pool(op: Operator, build: Builder) -> Tensor:
    x, p = op.input(), op.integer("p", 2)
    window = _window(op, x)
    powers = build.binary(BinaryOperation.POWER, build.unary(UnaryOperation.ABS, x), p)
    # Windows that overhang get zeros to cover, so that every mean is over a whole window.
    positions = _pool(build, x, PoolingAlgorithm.AVERAGE, window, op.flag("ceil_mode")).shape[2:]
    axes = zip(x.shape[2:], positions, window.stride, window.spans, window.padding, strict=True)
    widths = [(before, (count - 1) * stride + span - size - before) for size, count, stride, span, (before, _) in axes]
    inside = WindowAttributes(window.size, window.stride, window.dilation, ((0, 0),) * len(widths))
    means = _pool(build, padded(build, powers, [(0, 0), (0, 0), *widths]), PoolingAlgorithm.AVERAGE, inside)
    return build.binary(BinaryOperation.POWER, build.binary(MUL, means, math.prod(window.size)), 1 / p)


@handles("GlobalAveragePool", "GlobalMaxPool")
def global_pool(op: Operator, build: Builder) -> Tensor:
    x, operation = op.input(), ReduceOperation.MAX if op.kind == "GlobalMaxPool" else ReduceOperation.MEAN
    return build.reduce(operation, x, range(2, x.info.rank))


@handles("GlobalLpPool")
def global_lp_pool(op: Operator, build: Builder) -> Tensor:
    x, p = op.input(), op.integer("p", 2)
    powers = build.binary(BinaryOperation.POWER, build.unary(UnaryOperation.ABS, x), p)
    return build.binary(BinaryOperation.POWER, build.reduce(ReduceOperation.SUM, powers, range(2, x.info.rank)), 1 / p)


def _window(op: Operator, x: Tensor) -> WindowAttributes:
    return WindowAttributes.over(op, x, op.integers("kernel_shape"))


def _pool(
    build: Builder,
    x: Tensor,
    algorithm: PoolingAlgorithm,
    window: WindowAttributes,
    ceil: bool = False,
    count_pads: bool = False,
) -> Tensor:
    window = window.for_layer()
    kind = Pooling2d if len(window.size) == 2 else Pooling3d
    y = build.add(kind(algorithm, window.size, count_pads, ceil, **window.sliding), to_layer_layout(build, x))
    return from_layer_layout(build, y, x.info.rank)


def _indices_of_maxima(build: Builder, x: Tensor, window: WindowAttributes, shape: Shape, column_major: bool) -> Tensor:
    """Where each window's maximum lies in the flattened input."""
    sizes, planes, area = x.shape[2:], math.prod(x.shape[:2]), math.prod(x.shape[2:])
    taps = _taps(window, sizes, shape[2:])
    windows = build.add(Gather(1), build.reshape(x, (planes, area)), constant(np.ravel_multi_index(taps, sizes)))
    places = np.ravel_multi_index(taps, sizes, order="F" if column_major else "C")
    winners = build.add(ArgMinMax(largest=True, axis=2), windows)
    entries = build.binary(ADD, winners, constant(np.arange(len(places)) * places.shape[1]))
    starts = build.binary(MUL, coordinates(winners.shape, 0), area)
    return build.reshape(build.binary(ADD, build.add(Gather(0), constant(places.ravel()), entries), starts), shape)


def _taps(window: WindowAttributes, sizes: Shape, positions: Shape) -> tuple[Array, ...]:
    """For each axis, the coordinates of [position, tap]. A tap on the padding repeats the nearest that is not."""
    check_generated(*positions, *window.size)
    rank, grid = len(sizes), np.indices((*positions, *window.size), sparse=True)
    taps = []
    for axis, (size, stride, gap) in enumerate(zip(sizes, window.stride, window.dilation, strict=True)):
        start = grid[axis] * stride - window.padding[axis][0]
        place = start + gap * np.clip(grid[rank + axis], -(start // gap), (size - 1 - start) // gap)
        taps.append(np.broadcast_to(place.clip(0, size - 1), (*positions, *window.size)))
    return tuple(place.reshape(math.prod(positions), -1) for place in taps)
