"""TOSA's data movement, with the shapes of its results. Idle steps are left out, and weights are moved at once."""

import math
from collections.abc import Sequence

import numpy as np

from ....layers import Padding
from ....tensor import Array, Shape
from ..program import Value, apply, cast, constant, reshape, with_rank
from ..specification import MAX_TENSOR_LIST


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def transpose(x: Value, permutation: Shape) -> Value:
    if permutation == tuple(range(x.rank)):
        return x
    if x.data is not None:
        return constant(x.data.transpose(permutation), x.type)
    return apply("TRANSPOSE", x, shape=tuple(x.shape[axis] for axis in permutation), perms=permutation)


def cut(x: Value, start: Shape, size: Shape) -> Value:
    if size == x.shape:
        return x
    if x.data is not None:
        return constant(x.data[*(slice(first, first + n) for first, n in zip(start, size, strict=True))], x.type)
    return apply("SLICE", x, constant(start, "shape"), constant(size, "shape"), shape=size)


def split(x: Value, axis: int, count: int) -> list[Value]:
    size = x.shape[axis] // count
    return [cut(x, resized((0,) * x.rank, axis, i * size), resized(x.shape, axis, size)) for i in range(count)]


def concat(parts: Sequence[Value], axis: int) -> Value:
    if len(parts) == 1:
        return parts[0]
    if len(parts) > MAX_TENSOR_LIST:
        starts = range(0, len(parts), MAX_TENSOR_LIST)
        return concat([concat(parts[start : start + MAX_TENSOR_LIST], axis) for start in starts], axis)
    return apply("CONCAT", *parts, shape=resized(parts[0].shape, axis, sum(x.shape[axis] for x in parts)), axis=axis)


def pad(x: Value, widths: Padding, filler: Value) -> Value:
    if not np.any(widths):
        return x
    shape = tuple(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True))
    return apply("PAD", x, constant(np.ravel(widths), "shape"), filler, shape=shape)


def tile(x: Value, repeats: Shape) -> Value:
    shape = tuple(size * count for size, count in zip(x.shape, repeats, strict=True))
    return x if shape == x.shape else apply("TILE", x, constant(repeats, "shape"), shape=shape)


def broadcast_to(x: Value, shape: Shape) -> Value:
    x = with_rank(x, len(shape))
    return tile(x, tuple(1 if old == new else new for old, new in zip(x.shape, shape, strict=True)))


def gather(x: Value, axis: int, indices: Value, batch_dims: int = 0) -> Value:
    """As the Gather layer, for indices from 0. GATHER itself picks from [batches, size, rest] by [batches, count]."""
    if x.type == "bool":
        return cast(gather(cast(x, "int8"), axis, indices, batch_dims), "bool")
    batches, between = math.prod(x.shape[:batch_dims]), math.prod(x.shape[batch_dims:axis])
    count, rest = math.prod(indices.shape[batch_dims:]), math.prod(x.shape[axis + 1 :])
    rows = reshape(cast(indices, "int64" if x.type == "int64" else "int32"), (batches, 1, count))
    rows = reshape(tile(rows, (1, between, 1)), (batches * between, count))
    picked = apply("GATHER", reshape(x, (rows.shape[0], x.shape[axis], rest)), rows, shape=(*rows.shape, rest))
    return reshape(picked, x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1 :])


def take(x: Value, axis: int, indices: Array) -> Value:
    is_idle = np.array_equal(indices, np.arange(x.shape[axis]))
    return x if is_idle else gather(x, axis, constant(indices, "int32"))
