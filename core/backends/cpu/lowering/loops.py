"""The loops that walk several views together."""

from collections.abc import Sequence

from ....tensor import Shape
from ..kernels.kernel import Axis


def axes_of(shape: Shape, *strides: Sequence[int]) -> list[Axis]:
    """One axis for each of the shape's, from each operand's strides; any further strides are left out."""
    return [Axis(count, tuple(each[axis] for each in strides)) for axis, count in enumerate(shape)]


def merged(axes: Sequence[Axis], operands: int) -> tuple[Axis, ...]:
    """The fewest loops, but at least one, that visit the same elements in the same order."""
    result: list[Axis] = []
    for axis in (axis for axis in axes if axis.count != 1):
        if result and result[-1].strides == tuple(stride * axis.count for stride in axis.strides):
            axis = Axis(result.pop().count * axis.count, axis.strides)
        result.append(axis)
    return tuple(result) or (Axis(1, (0,) * operands),)
