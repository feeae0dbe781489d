"""Checks that the shape inference of many layers shares."""

from collections.abc import Sequence

import numpy as np

from ..errors import LayerError
from ..sizes import is_open, same
from ..tensor import INTEGERS, DType, Shape, TensorInfo


def broadcast(*shapes: Shape) -> Shape:
    """NumPy's broadcasting."""
    rank = max(map(len, shapes))
    result = [1] * rank
    for shape in shapes:
        for axis, size in enumerate(shape, rank - len(shape)):
            if (joint := _joint_size(result[axis], size)) is None:
                raise LayerError(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
            result[axis] = joint
    return tuple(result)


def _joint_size(a: int, b: int) -> int | None:
    """The questions come in the order that needs the fewest guards."""
    if same(b, 1):
        return a
    if same(a, 1):
        return b
    if a == b:
        return b if is_open(a) and not is_open(b) else a
    return b if a == 1 else a if b == 1 else None


def positive_axis(axis: int, rank: int) -> int:
    """An axis that may count from the end, as layers want it."""
    if not -rank <= axis < rank:
        raise LayerError(f"axis {axis} is outside a tensor of rank {rank}")
    return int(axis) % rank


def check_axes(axes: Sequence[int], x: TensorInfo) -> None:
    if len(set(axes)) != len(axes) or not all(0 <= axis < x.rank for axis in axes):
        raise LayerError(f"{list(axes)} are not distinct axes of the shape {list(x.shape)}")


def check_real(*infos: TensorInfo) -> None:
    for info in infos:
        if not info.is_real:
            raise LayerError(f"the input must be float or quantized, not {info.dtype}")


def check_alike(*infos: TensorInfo) -> None:
    """Operands of arithmetic are all real, however they are stored, or all of one plain type."""
    if not all(info.is_real for info in infos):
        check_same_encoding(*infos)


def check_same_encoding(first: TensorInfo, *others: TensorInfo) -> None:
    for other in others:
        if other.encoding != first.encoding:
            raise LayerError(f"the inputs must have one type, but are {first.encoding} and {other.encoding}")


def check_fits(value: float, dtype: DType) -> None:
    if dtype in INTEGERS and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        raise LayerError(f"the value {value} does not fit {dtype}")


def check_indices(info: TensorInfo) -> None:
    if not info.is_plain_integer:
        raise LayerError(f"indices must be plain integers, not {info.encoding}")
