"""Chooses the sizes that a model leaves open, from what its inputs are given."""

from collections.abc import Mapping
from contextlib import suppress

from ... import Error
from ..interface import Interface
from ..shapes import Shape, shown
from .source import Source


def shapes_for(sources: Mapping[str, Source], interface: Interface) -> dict[str, Shape]:
    """A size is that of its file, else that of another input's axis of the same name, else its usual one."""
    found = {name: _own_shape(source, name, interface) for name, source in sources.items()}
    pairs = (pair for name, own in found.items() for pair in zip(interface.open_shapes[name], own or (), strict=False))
    named = {key: size for key, size in pairs if isinstance(key, str)}
    return {name: _filled(name, interface, named) if own is None else own for name, own in found.items()}


def _own_shape(source: Source, name: str, interface: Interface) -> Shape | None:
    """A picture is resized to the size that a TfLite model usually has. A batch of 1 is no such size."""
    free = interface.open_shapes[name]
    sizes = zip(interface.inputs[name].shape, free, strict=True)
    usual = tuple(key if size in (None, 1) else size for size, key in sizes)
    if usual != free:
        with suppress(Error):
            if (shape := source.shape_for(name, usual)) is not None:
                return shape
    return source.shape_for(name, free)


def _filled(name: str, interface: Interface, named: Mapping[str, int]) -> Shape:
    free = interface.open_shapes[name]
    sizes = zip(interface.inputs[name].shape, free, strict=True)
    shape = tuple(named.get(key, size) if isinstance(key, str) else size for size, key in sizes)
    if None in shape:
        example = ",".join("SIZE" if size is None else str(size) for size in shape)
        raise Error(
            f"no file tells the shape of input {name!r}, {shown(free)}; give it, as in --shape {name}={example}"
        )
    return shape
