"""Operators whose outputs have a size that depends on the data, spelled in layers of fixed capacity and a count."""

import math

from ..core.graph import Tensor
from ..core.layers import BinaryOperation, Builder, Cumulative, ReduceOperation, ScatterNd, Slice
from ..core.optimizer.tracing import count_in, current_trace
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
    room = build.broadcast_to(build.sizes([0]), (size + 1,))
    indices = build.add(ScatterNd(), room, build.reshape(ranks, (size, 1)), build.positions(size))
    return build.add(Slice((0,), (count,), (1,)), indices)


def places_of_true(build: Builder, mask: Tensor, name: str) -> Tensor:
    """The same as coordinates, with a row for each axis."""
    indices = indices_of_true(build, mask, name)
    rank = mask.info.rank
    pitches = build.reshape(build.sizes(math.prod(mask.shape[axis + 1 :]) for axis in range(rank)), (rank, 1))
    quotients = build.binary(BinaryOperation.DIV, indices, pitches)
    return build.binary(BinaryOperation.TRUNCATE_MOD, quotients, build.reshape(build.sizes(mask.shape), (rank, 1)))
