"""Operators that cut a tensor, or replace a part of it."""

from typing import Any

import numpy as np

from ....core.errors import FormatError, LayerError
from ....core.graph import Tensor
from ....core.layers import BinaryOperation, Builder, Gather, LogicalBinary, LogicalOperation, positive_axis
from ....core.optimizer.tracing import current_trace
from ....core.tensor import Shape
from ..lowering import as_index, counting, equal, plain
from ..operator import Operator, handles
from ..schema import tflite


@handles("SPLIT")
def split(op: Operator, build: Builder) -> list[Tensor]:
    x, count = op.input(1), max(1, len(op.stored.outputs))
    axis = positive_axis(op.integer(0, "axis"), x.info.rank)
    return build.split(x, axis, [x.shape[axis] // count] * count)


@handles("SPLIT_V")
def split_by_sizes(op: Operator, build: Builder) -> list[Tensor]:
    x = op.input(0)
    count = len(op.stored.outputs)
    axis = positive_axis(op.integer(2, "axis"), x.info.rank)
    sizes = list(op.sizes(1, "list of sizes", count, guess=[*[0] * (count - 1), x.shape[axis]]))
    if -1 in sizes:
        sizes[sizes.index(-1)] = x.shape[axis] - sum(sizes) - 1
    return build.split(x, axis, sizes)


@handles("UNPACK")
def unpack(op: Operator, build: Builder) -> list[Tensor]:
    x = op.input(0)
    axis = positive_axis(op.options(tflite.UnpackOptions).axis, x.info.rank)
    parts = build.split(x, axis, [1] * len(op.stored.outputs))
    return [build.reshape(part, x.shape[:axis] + x.shape[axis + 1 :]) for part in parts]


@handles("REVERSE_V2")
def reverse(op: Operator, build: Builder) -> Tensor:
    return build.slice(op.input(0), dict.fromkeys(op.integers(1, "list of axes"), slice(None, None, -1)))


def _elements(build: Builder, vector: Tensor, count: int) -> list[Tensor]:
    """The elements of a vector of indices that is computed at run time, as scalars."""
    parts = build.split(build.reshape(as_index(build, vector), [count]), 0, [1] * count)
    return [build.reshape(part, ()) for part in parts]


@handles("SLICE")
def slice_by_size(op: Operator, build: Builder) -> Tensor:
    """A size of -1 runs to the end."""
    x = op.input(0)
    sizes = op.sizes(2, "size", count=x.info.rank, guess=x.shape)
    if not op.input(1).follows_from_shapes and not (-1 in sizes and current_trace().can_measure(op.input(1))):
        return _moving_slice(op, build, x, sizes)
    starts = op.sizes(1, "start", count=x.info.rank, guess=0)
    ends = [extent if size == -1 else start + size for start, size, extent in zip(starts, sizes, x.shape, strict=True)]
    if not all(0 <= start <= end <= extent for start, end, extent in zip(starts, ends, x.shape, strict=True)):
        raise LayerError(f"a slice of {list(sizes)} from {list(starts)} does not lie in the shape {list(x.shape)}")
    return build.slice(x, dict(enumerate(map(slice, starts, ends))))


def _moving_slice(op: Operator, build: Builder, x: Tensor, sizes: Shape) -> Tensor:
    """Gathering checks the indices at run time, so an axis that runs to the end is refused unless it starts at 0."""
    for axis, (start, size) in enumerate(zip(_elements(build, op.input(1), len(sizes)), sizes, strict=True)):
        extent = x.shape[axis]
        # A negative start would count from the end, so it is sent out of range instead.
        start = build.select(equal(build, start, build.clamp(start, 0, extent)), start, extent)
        x = build.add(
            Gather(axis), x, build.binary(BinaryOperation.ADD, counting(extent if size == -1 else size), start)
        )
    return x


def _entries(options: Any, count: int, rank: int) -> list[int | None]:
    """What each axis of the input is cut by: the number of an entry, or None where it is taken whole."""
    if count > 32 or (ellipses := options.ellipsis_mask % 2**count).bit_count() > 1:
        raise FormatError("a strided slice has at most 32 entries, and one ellipsis")
    cuts = [entry for entry in range(count) if not (options.new_axis_mask | ellipses) >> entry & 1]
    if len(cuts) > rank:
        raise LayerError(f"{len(cuts)} axes cannot be cut in a tensor of rank {rank}")
    ellipsis = ellipses.bit_length() - 1 if ellipses else count
    before, after = [e for e in range(count) if e < ellipsis], [e for e in range(count) if e > ellipsis]
    return [*before, *[None] * (rank - len(cuts)), *after]


@handles("STRIDED_SLICE")
def strided_slice(op: Operator, build: Builder) -> Tensor:
    """NumPy's indexing. Bit i of a mask makes entry i an open end, a single index, a new axis or the ellipsis."""
    x, options, steps = op.input(0), op.options(tflite.StridedSliceOptions), op.sizes(3, "list of strides", guess=1)
    ranges: dict[int, slice] = {}
    kept: list[int | None] = []
    for entry in _entries(options, len(steps), x.info.rank):
        axis = len(ranges)
        if entry is None:
            ranges[axis] = slice(None)
        elif options.new_axis_mask >> entry & 1:
            kept.append(None)
            continue
        elif options.shrink_axis_mask >> entry & 1:
            x, ranges[axis] = _picked(op, build, x, axis, entry, options), slice(None)
            continue
        else:
            ranges[axis] = _range(op, entry, options, steps, x.shape[axis])
        kept.append(axis)
    x = build.slice(x, ranges)
    return build.reshape(x, [1 if axis is None else x.shape[axis] for axis in kept])


def _range(op: Operator, entry: int, options: Any, steps: Shape, size: int) -> slice:
    start = None if options.begin_mask >> entry & 1 else op.sizes(1, "start", len(steps), guess=0)[entry]
    end = None if options.end_mask >> entry & 1 else op.sizes(2, "end", len(steps))[entry]
    if options.offset and end is not None and steps[entry]:  # The end counts from the start.
        end += slice(start, None, steps[entry]).indices(size)[0]
        end = end if end >= 0 else -size - 1
    return slice(start, end, steps[entry])


def _picked(op: Operator, build: Builder, x: Tensor, axis: int, entry: int, options: Any) -> Tensor:
    """One index of an axis, which stays in the shape. The index may be computed at run time, as in a loop."""
    starts, count = op.input(1), op.input(3).info.size
    if not starts.follows_from_shapes and not options.begin_mask >> entry & 1:
        return build.add(Gather(axis), x, build.reshape(_elements(build, starts, count)[entry], [1]))
    index = 0 if options.begin_mask >> entry & 1 else op.sizes(1, "start", count, guess=0)[entry]
    if not -x.shape[axis] <= index < x.shape[axis]:
        raise LayerError(f"the index {index} is outside axis {axis} of {list(x.shape)}")
    return build.slice(x, {axis: slice(index, index + 1 or None)})


@handles("DYNAMIC_UPDATE_SLICE")
def update_slice(op: Operator, build: Builder) -> Tensor:
    """A start that would let the update stick out is moved until it fits."""
    x, update = plain(build, op.input(0)), plain(build, op.input(1))
    sizes = update.info.shape_of_rank(x.info.rank, "update")
    if any(size > extent for size, extent in zip(sizes, x.shape, strict=True)):
        raise LayerError(f"an update of {list(sizes)} does not fit the shape {list(x.shape)}")
    if not update.info.size:
        return x
    is_inside = Tensor.constant(np.array(True))
    for axis, start in enumerate(_elements(build, op.input(2), x.info.rank)):
        if (size := sizes[axis]) < (extent := x.shape[axis]):
            places = counting(extent, trailing=x.info.rank - 1 - axis)
            offsets = build.binary(BinaryOperation.SUB, places, build.clamp(start, 0, extent - size))
            nearest = build.clamp(offsets, 0, size - 1)
            update = update if size == 1 else build.add(Gather(axis), update, build.reshape(nearest, [extent]))
            is_inside = build.add(LogicalBinary(LogicalOperation.AND), is_inside, equal(build, offsets, nearest))
    return build.select(is_inside, update, x)
