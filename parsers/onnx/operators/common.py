"""Shorthands that handlers of many families use."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import BinaryOperation, Builder, Pad, PaddingMode
from ....core.layers.checks import positive_axis
from ....core.sizes import same
from ....core.tensor import INT64, DType, Encoding, Shape
from ..operator import MAX_LIST_LENGTH
from ..tensors import check_generated

ADD, SUB, MUL, DIV = BinaryOperation.ADD, BinaryOperation.SUB, BinaryOperation.MUL, BinaryOperation.DIV
MINIMUM, MAXIMUM = BinaryOperation.MINIMUM, BinaryOperation.MAXIMUM


def constant(value: ArrayLike, dtype: DType = INT64) -> Tensor:
    return Tensor.constant(np.asarray(value).astype(dtype))


def filled(build: Builder, shape: Iterable[int], value: ArrayLike, dtype: DType) -> Tensor:
    return build.broadcast_to(constant(value, dtype), tuple(shape))


def cast(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    return build.convert(x, Encoding(dtype))


def affine(build: Builder, x: Tensor, factor: float, offset: float) -> Tensor:
    return build.binary(ADD, build.binary(MUL, x, factor), offset)


def summed(build: Builder, terms: Iterable[Tensor]) -> Tensor:
    return functools.reduce(functools.partial(build.binary, ADD), terms)


def unstacked(build: Builder, x: Tensor, axis: int) -> list[Tensor]:
    axis = positive_axis(axis, x.info.rank)
    if x.shape[axis] > MAX_LIST_LENGTH:
        raise LayerError(f"axis {axis} of {list(x.shape)} has more than {MAX_LIST_LENGTH} parts")
    return [
        build.reshape(part, x.shape[:axis] + x.shape[axis + 1 :]) for part in build.split(x, axis, [1] * x.shape[axis])
    ]


def positive_axes(axes: Sequence[int], rank: int) -> list[int]:
    positive = [positive_axis(axis, rank) for axis in axes]
    if len(set(positive)) != len(positive):
        raise LayerError(f"the axes {list(axes)} are not distinct")
    return positive


def along(build: Builder, vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to broadcast along one axis of a tensor of this rank."""
    return build.reshape(vector, [vector.info.size] + [1] * (rank - 1 - positive_axis(axis, rank)))


def coordinates(shape: Shape, axis: int, dtype: DType = INT64) -> Tensor:
    """0, 1, 2, ... along an axis, shaped to broadcast against `shape`."""
    check_generated(size := shape[positive_axis(axis, len(shape))])
    return along(Builder(), Builder().positions(size, dtype), axis, len(shape))


def move_axis(build: Builder, x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.info.rank))
    order.insert(positive_axis(destination, x.info.rank), order.pop(positive_axis(source, x.info.rank)))
    return build.transpose(x, order)


def channels_last(build: Builder, x: Tensor) -> Tensor:
    return move_axis(build, x, 1, -1)


def channels_first(build: Builder, x: Tensor) -> Tensor:
    return move_axis(build, x, -1, 1)


def padded(
    build: Builder,
    x: Tensor,
    widths: Sequence[tuple[int, int]],
    value: float = 0,
    mode: PaddingMode = PaddingMode.CONSTANT,
) -> Tensor:
    """Negative widths crop, before the others pad."""
    if len(widths) != x.info.rank or any(size + sum(pair) < 0 for size, pair in zip(x.shape, widths, strict=True)):
        raise LayerError(f"{list(widths)} is not a padding for the shape {list(x.shape)}")
    crops = (-width > size for size, pair in zip(x.shape, widths, strict=True) for width in pair)
    if mode is PaddingMode.CONSTANT and any(crops):
        return filled(
            build, [size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)], value, x.info.dtype
        )
    added = tuple((before if before >= 0 else 0, after if after >= 0 else 0) for before, after in widths)
    cuts = enumerate(zip(x.shape, widths, added, strict=True))
    x = build.slice(x, {i: slice(more[0] - a, max(size + b - more[1], 0)) for i, (size, (a, b), more) in cuts})
    return build.add(Pad(added, value, mode), x) if not same(added, ((0, 0),) * len(added)) else x
