"""Shapes as a model declares them."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]
Declared: TypeAlias = tuple[int | str | None, ...] | None
"""A size that the model leaves open is a name or None, and so is the whole shape if even its rank is open."""
ShapeChooser: TypeAlias = Callable[[Mapping[str, Declared]], dict[str, Shape]]


def fits(shape: Shape, declared: Declared) -> bool:
    """Whether it has every size that the model fixes."""
    return declared is None or (
        len(shape) == len(declared)
        and all(size == wanted or not isinstance(wanted, int) for size, wanted in zip(shape, declared, strict=True))
    )


def shown(declared: Declared) -> str:
    if declared is None:
        return "of any shape"
    return f"[{', '.join('?' if size is None else str(size) for size in declared)}]"
