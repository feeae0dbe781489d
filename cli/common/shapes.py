"""Shapes as the command line sets them."""

from collections.abc import Mapping
from typing import TypeAlias

import click

from ... import Error
from ...data.shapes import Declared, Shape
from ...data.words import quoted

Shapes: TypeAlias = dict[str | None, Shape]
"""By input name. The key None stands for a model's only input."""


def sizes_of(text: str) -> Shape:
    """Reads 1,3,224,224, also as it is printed or typed elsewhere: [1, 3, 224, 224] or 1x3x224x224."""
    sizes = text.strip("[]() ").lower().replace("x", " ").replace(",", " ").split()
    if not all(size.isdecimal() and len(size) < 20 for size in sizes):
        raise click.BadParameter(f"{text!r} is not a shape; write whole numbers, as in 1,3,224,224")
    return tuple(map(int, sizes))


def by_name(shapes: Shapes, declared: Mapping[str, Declared]) -> dict[str, Shape]:
    """The --shape options, each with its input's name."""
    if None in shapes and len(declared) != 1:
        raise Error(f"the inputs are {quoted(declared)}, so --shape must say which it is for, as in --shape NAME=1,8")
    return {name or next(iter(declared)): shape for name, shape in shapes.items()}
