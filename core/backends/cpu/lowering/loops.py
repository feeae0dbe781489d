"""The loops that walk several views together."""

from collections.abc import Sequence

import numpy as np

from ....sizes import common_factor, is_open, same
from ....tensor import DType, Shape
from ...views import View
from ..kernels.kernel import Axis
from ..kernels.transposition import Transposition

SHORT_LOOP, LONG_LOOP = 32, 2048


def axes_of(shape: Shape, *strides: Sequence[int]) -> list[Axis]:
    """One axis for each of the shape's, from each operand's strides; any further strides are left out."""
    return [Axis(count, tuple(each[axis] for each in strides)) for axis, count in enumerate(shape)]


def merged(axes: Sequence[Axis], operands: int) -> tuple[Axis, ...]:
    """The fewest loops, but at least one, that visit the same elements in the same order."""
    result: list[Axis] = []
    for axis in (axis for axis in axes if not same(axis.count, 1)):
        if result and same(result[-1].strides, tuple(stride * axis.count for stride in axis.strides)):
            axis = Axis(result.pop().count * axis.count, axis.strides)
        result.append(axis)
    return tuple(result) or (Axis(1, (0,) * operands),)


def lengthened(axes: tuple[Axis, ...], views: tuple[View, ...]) -> tuple[tuple[Axis, ...], tuple[View, ...]]:
    """Repeats the constants that alone keep an inner loop short, such as the mean of each colour."""
    if len(axes) < 2 or is_open(axes[-1].count) or axes[-1].count >= SHORT_LOOP:
        return axes, views
    (*others, outer, inner), divisors = axes, range(1, LONG_LOOP // axes[-1].count)
    common = common_factor(outer.count)
    times, repeated = max(number for number in divisors if common % number == 0), []
    for view, *above, across in zip(views, *(axis.strides for axis in axes), strict=True):
        if same(above[-1], across * inner.count):
            repeated.append(view)
        elif same((across, *above), (1, *[0] * len(above))) and view.buffer.value is not None and not view.is_open:
            repeated.append(View.constant(np.tile(view.buffer.value.ravel()[view.offset :][: inner.count], times)))
        else:
            return axes, views
    blocks = Axis(outer.count // times, tuple(stride * times for stride in outer.strides))
    return (*others, blocks, Axis(inner.count * times, inner.strides)), tuple(repeated)


def transposition(source: View, destination: View, dtype: DType, lanes: int) -> Transposition | None:
    """The kernel for a copy, if it is one that would otherwise gather its source element by element."""
    *outer, across = merged(axes_of(source.shape, source.strides, destination.strides), 2)
    down = next((axis for axis in outer if same(axis.strides[0], 1)), None)
    if down is None or same(across.strides[0], 0) or same(across.strides[0], 1) or not same(across.strides[1], 1):
        return None
    outer = [axis for axis in outer if axis is not down]
    # A short axis, such as that of colours, is taken whole.
    height, width = (
        most if is_open(axis.count) else axis.count if axis.count <= 4 else min(most, 1 << axis.count.bit_length() - 1)
        for axis, most in ((down, max(lanes, 16 // dtype.itemsize)), (across, 8))
    )
    return Transposition((*outer, down, across), (height, width), dtype)
