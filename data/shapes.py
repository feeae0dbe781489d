"""Shapes as a model declares them."""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

from .. import TensorInfo

Shape: TypeAlias = tuple[int, ...]
OpenShape: TypeAlias = tuple[int | str, ...]
"""With a name for each size that a run may choose."""
Declared: TypeAlias = tuple[int | str | None, ...] | None
"""A size that the model leaves open is a name or None, and so is the whole shape if even its rank is open."""
ShapeChooser: TypeAlias = Callable[[Mapping[str, Declared]], dict[str, Shape]]


def fits(shape: Shape, declared: Declared) -> bool:
    """Whether it has every size that the model fixes."""
    return declared is None or (
        len(shape) == len(declared)
        and all(size == wanted or not isinstance(wanted, int) for size, wanted in zip(shape, declared, strict=True))
    )


def is_open(shape: Declared) -> bool:
    return shape is None or not all(isinstance(size, int) for size in shape)


def named_shape(info: TensorInfo) -> OpenShape:
    """Its shape, with a name or a formula in the place of None."""
    return tuple(size if isinstance(size, int) else info.size_names[axis] for axis, size in enumerate(info.shape))


def brief(info: TensorInfo) -> str:
    """Its type and shape, without a quantization."""
    return f"{info.dtype}{shown(named_shape(info))}"


def shown(declared: Declared) -> str:
    if declared is None:
        return "of any shape"
    return f"[{', '.join('?' if size is None else str(size) for size in declared)}]"


def picture_layout(shape: Declared) -> str | None:
    """The first usual order of axes that has 1 or 3 channels."""
    for layout in ("NHWC", "NCHW", "CHW", "HWC"):
        if shape and len(shape) == len(layout) and shape[layout.index("C")] in (1, 3) and 0 not in shape:
            return layout
    return None


def picture_axes(shape: Shape) -> dict[str, int] | None:
    """The sizes by their letters in that layout, and in its order."""
    layout = picture_layout(shape)
    return dict(zip(layout, shape, strict=True)) if layout else None


def holding(count: int, declared: tuple[int | str | None, ...]) -> Shape | None:
    """These sizes, with the last open one chosen so that they hold `count` values, and any other as 1."""
    sizes = [size if isinstance(size, int) else 1 for size in declared]
    open_axes = [axis for axis, size in enumerate(declared) if not isinstance(size, int)]
    if open_axes and (unit := math.prod(sizes)):
        sizes[open_axes[-1]] = count // unit
    return tuple(sizes) if math.prod(sizes) == count else None
