"""Slides a window by slicing: one strided view of the input for each tap, so no loop runs over pixels."""

from collections.abc import Iterator

import numpy as np

from ...layers import Sliding
from ...tensor import Shape

Region = tuple[slice, ...]


def taps(layer: Sliding, sizes: Shape, window: Shape, positions: Shape) -> Iterator[tuple[Shape, Region, Region]]:
    """For each tap that ever leaves the padding: its index, the input pixels it meets, and at which positions."""
    axes = [
        list(axis_taps(layer, axis, *extents))
        for axis, extents in enumerate(zip(sizes, window, positions, strict=True))
    ]
    for choice in np.ndindex(*map(len, axes)):
        index, pixels, places = zip(*(axis[i] for axis, i in zip(axes, choice, strict=True)), strict=True)
        yield index, (slice(None), *pixels), (slice(None), *places)


def axis_taps(layer: Sliding, axis: int, size: int, window: int, positions: int) -> Iterator[tuple[int, slice, slice]]:
    """The same along one spatial axis."""
    stride, gap, (before, _) = layer.stride[axis], layer.dilation[axis], layer.padding[axis]
    reachable = range(max(0, (before - (positions - 1) * stride) // gap), min(window, (before + size) // gap + 1))
    for tap in reachable:
        offset = tap * gap - before
        first, end = max(0, -(offset // stride)), min(positions, -((offset - size) // stride))
        if first < end:
            yield tap, slice(first * stride + offset, (end - 1) * stride + offset + 1, stride), slice(first, end)
