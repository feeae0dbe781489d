"""The -s of both programs, which never changed a size that a model fixes."""

from collections.abc import Iterable, Mapping

import click

from ...data.shapes import Declared, Shape, fits, shown
from ...data.words import quoted
from ..common.shapes import sizes_of
from ..common.text import notice


def usable_shapes(names: Iterable[str], texts: Iterable[str], declared: Mapping[str, Declared]) -> dict[str, Shape]:
    """Those that fit the inputs which they are paired with. The others are ignored, with a note."""
    names, shapes = list(names), list(map(sizes_of, texts))
    if shapes and len(names) != len(shapes):
        raise click.UsageError(f"-s needs a shape for each input name, but has {len(shapes)} for {len(names)}")
    usable = {}
    for name, shape in zip(names, shapes, strict=False):
        if name not in declared:
            notice(f"-s is ignored for {name!r}, since the inputs are {quoted(declared)}")
        elif fits(shape, declared[name]):
            usable[name] = shape
        else:
            notice(f"-s is ignored for {name!r}, which is {shown(declared[name])}; --shape resizes a model")
    return usable
