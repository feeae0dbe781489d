"""What converters from PyTorch and JAX leave in StableHLO: arithmetic, and its general gather and scatter."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import (
    BinaryOperation,
    Builder,
    Gather,
    LogicalBinary,
    LogicalOperation,
    Pad,
    ScatterFunction,
    ScatterNd,
)
from ....core.layers.checks import check_axes
from ....core.tensor import BOOL, Shape
from ..lowering import as_index, counting, equal, plain, scalar
from ..operator import Operator, handles
from ..schema import listed, tflite

ARITHMETIC = {
    "STABLEHLO_ADD": (BinaryOperation.ADD, LogicalOperation.OR),
    "STABLEHLO_MULTIPLY": (BinaryOperation.MUL, LogicalOperation.AND),
    "STABLEHLO_MAXIMUM": (BinaryOperation.MAXIMUM, LogicalOperation.OR),
    "STABLEHLO_MINIMUM": (BinaryOperation.MINIMUM, LogicalOperation.AND),
    "STABLEHLO_AND": (BinaryOperation.BITWISE_AND, LogicalOperation.AND),
}
"""What each does to numbers, and to booleans."""

COMBINATIONS = {
    (): ScatterFunction.UPDATE,
    ("STABLEHLO_ADD",): ScatterFunction.ADD,
    ("STABLEHLO_MULTIPLY",): ScatterFunction.MUL,
    ("STABLEHLO_MAXIMUM",): ScatterFunction.MAX,
    ("STABLEHLO_MINIMUM",): ScatterFunction.MIN,
}
"""By the operators of the subgraph that combines an element with its update."""


@handles(*ARITHMETIC)
def arithmetic(op: Operator, build: Builder) -> Tensor:
    (on_numbers, on_booleans), x, y = ARITHMETIC[op.kind], op.input(0), op.input(1)
    return build.add(LogicalBinary(on_booleans), x, y) if x.info.dtype == BOOL else build.binary(on_numbers, x, y)


@handles("STABLEHLO_GATHER")
def gather(op: Operator, build: Builder) -> Tensor:
    """Cuts a window at each start. One that would stick out is moved until it fits."""
    x, options = op.input(0), op.options(tflite.StablehloGatherOptions)
    sizes, collapsed = listed(options.slice_sizes), listed(options.collapsed_slice_dims)
    check_axes(collapsed, x.info)
    if len(sizes) != x.info.rank or not all(0 <= size <= extent for size, extent in zip(sizes, x.shape, strict=True)):
        raise LayerError(f"windows of {list(sizes)} do not fit the shape {list(x.shape)}")
    starts = _starts(build, x, op.input(1), options.index_vector_dim, listed(options.start_index_map))
    starts = [build.clamp(start, 0, extent - size) for start, extent, size in zip(starts, x.shape, sizes, strict=True)]
    window = {axis: size for axis, size in enumerate(sizes) if axis not in collapsed}
    places = _flat(build, _coordinates(build, starts, window), x.shape)
    windows = build.add(Gather(0), build.reshape(x, [x.info.size]), places)
    return build.transpose(windows, np.argsort(_windows_last(windows, listed(options.offset_dims))).tolist())


@handles("STABLEHLO_SCATTER")
def scatter(op: Operator, build: Builder) -> Tensor:
    """Combines a window with the data at each start. Elements that fall outside go to a spare place at the end."""
    x, updates, options = plain(build, op.input(0)), op.input(2), op.options(tflite.StablehloScatterOptions)
    combination = op.scope.model.subgraph(options.update_computation_subgraph_index)
    if (kinds := tuple(operator.kind for operator in combination.operators)) not in COMBINATIONS:
        raise UnsupportedError("its updates must replace, add, multiply, or take the maximum or minimum")
    window_axes = listed(options.update_window_dims)
    axes = [axis for axis in range(x.info.rank) if axis not in listed(options.inserted_window_dims)]
    order = _windows_last(updates, window_axes)
    if len(axes) != len(window_axes):
        raise LayerError(f"windows of {len(window_axes)} dimensions do not fit the axes {axes}")
    window = {axis: updates.shape[at] for axis, at in zip(axes, window_axes, strict=True)}
    starts = _starts(build, x, op.input(1), options.index_vector_dim, listed(options.scatter_dims_to_operand_dims))
    coordinates = _coordinates(build, starts, window)
    places = _flat(build, coordinates, x.shape)
    for coordinate, extent in zip(coordinates, x.shape, strict=True):
        is_inside = equal(build, coordinate, build.clamp(coordinate, 0, extent - 1))
        places = build.select(is_inside, places, scalar(x.info.size))
    padded = build.add(Pad(((0, 1),)), build.reshape(x, [x.info.size]))
    operands = padded, build.stack([places], -1), build.transpose(plain(build, updates), order)
    return build.reshape(build.slice(build.add(ScatterNd(COMBINATIONS[kinds]), *operands), {0: slice(-1)}), x.shape)


def _starts(build: Builder, x: Tensor, indices: Tensor, vector_axis: int, axes: Shape) -> list[Tensor]:
    """Where the windows start along each axis of x. Along `vector_axis`, the indices give that for `axes`."""
    check_axes(axes, x.info)
    indices = as_index(build, build.stack([indices], -1) if vector_axis == indices.info.rank else indices)
    indices = build.transpose(indices, _windows_last(indices, (vector_axis,)))
    given, batch = dict(zip(axes, build.split(indices, -1, [1] * len(axes)), strict=True)), indices.shape[:-1]
    return [
        build.reshape(given[axis], batch) if axis in given else build.broadcast_to(scalar(0), batch)
        for axis in range(x.info.rank)
    ]


def _coordinates(build: Builder, starts: list[Tensor], window: dict[int, int]) -> list[Tensor]:
    """For each axis, where the windows' elements lie: shaped as the starts, and then as the window."""
    coordinates = [build.reshape(start, start.shape + (1,) * len(window)) for start in starts]
    for trailing, (axis, size) in enumerate(reversed(window.items())):
        coordinates[axis] = build.binary(BinaryOperation.ADD, coordinates[axis], counting(size, trailing))
    return coordinates


def _flat(build: Builder, coordinates: list[Tensor], shape: Shape) -> Tensor:
    strides = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    terms = (build.binary(BinaryOperation.MUL, *pair) for pair in zip(coordinates, strides, strict=True))
    return functools.reduce(functools.partial(build.binary, BinaryOperation.ADD), terms, scalar(0))


def _windows_last(x: Tensor, window_axes: Sequence[int]) -> list[int]:
    check_axes(window_axes, x.info)
    return [*(axis for axis in range(x.info.rank) if axis not in window_axes), *window_axes]
