"""Shapes as a model declares them, and as the command line sets them."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from .. import Error
from .options import Shapes
from .text import quoted

Shape: TypeAlias = tuple[int, ...]
Declared: TypeAlias = tuple[int | str | None, ...] | None
"""A size that the model leaves open is a name or None, and so is the whole shape if even its rank is open."""


def by_name(shapes: Shapes, declared: Mapping[str, Declared]) -> dict[str, Shape]:
    """The --shape options, each with its input's name."""
    if None in shapes and len(declared) != 1:
        raise Error(f"the inputs are {quoted(declared)}, so --shape must say which it is for, as in --shape NAME=1,8")
    return {name or next(iter(declared)): shape for name, shape in shapes.items()}


def fits(shape: Shape, declared: Declared) -> bool:
    """Whether it has every size that the model fixes."""
    return declared is None or (
        len(shape) == len(declared)
        and all(size == wanted or not isinstance(wanted, int) for size, wanted in zip(shape, declared, strict=True))
    )


def shown(declared: Declared) -> str:
    return (
        "of any shape"
        if declared is None
        else str(["?" if size is None else size for size in declared]).replace("'", "")
    )


def given_shapes(shapes: Shapes) -> Callable[[Mapping[str, Declared]], dict[str, Shape]]:
    """For `load`, where --shape is all that there is to go by."""
    return lambda declared: by_name(shapes, declared)
