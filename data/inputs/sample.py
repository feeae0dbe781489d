"""Matches the sources that were given with a model's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ... import Error
from ..interface import Interface
from ..shapes import Declared, Shape
from ..values import Array, random_values
from ..words import counted, quoted
from .reader import Given, Suggested
from .source import Preparation, Source, Wanted


@dataclass(frozen=True)
class Feed:
    """One input's values, and in words the steps that made them."""

    array: Array
    source: Source | None
    steps: list[str]


class Sample:
    """The sources for one run, each bound to an input. Those without a name take what is left, in order."""

    def __init__(self, given: Sequence[Given], names: Sequence[str]) -> None:
        self._sources: dict[str, Source] = {}
        unnamed = []
        for name, source in given:
            if name in self._sources:
                raise Error(f"input {name!r} is given twice, by {self._sources[name].origin} and by {source.origin}")
            if name is not None and name in names:
                self._sources[name] = source
            elif name is None or (isinstance(name, Suggested) and len(names) == 1):
                unnamed.append(source)
            else:
                raise Error(f"{source.origin} is given for {str(name)!r}, but the inputs are {quoted(names)}")
        left = [name for name in names if name not in self._sources]
        if len(unnamed) > len(left):
            origins = f"{len(given):,} ({quoted(source.origin for _, source in given)})"
            raise Error(f"the model has {counted(len(names), 'input')} ({quoted(names)}), but was given {origins}")
        self._sources.update(zip(left, unnamed, strict=False))

    def shapes(self, declared: Mapping[str, Declared], given: Mapping[str, Shape]) -> dict[str, Shape]:
        """The shapes that were given, else those of the files."""
        shapes = dict(given)
        for name, source in self._sources.items():
            if (shape := source.shape_for(name, shapes.get(name, declared[name]))) is not None:
                shapes[name] = shape
        return shapes

    def feeds(self, interface: Interface, preparation: Preparation, zeros: bool = False) -> dict[str, Feed]:
        """An input without a source gets random values, or zeros."""
        if (preparation.mean or preparation.std or preparation.bgr) and not any(
            map(is_picture, self._sources.values())
        ):
            raise Error("--mean, --std and --bgr apply to pictures, and none was given")
        feeds = {}
        for index, (name, info) in enumerate(interface.inputs.items()):
            if source := self._sources.get(name):
                array, steps = source.values_for(Wanted(name, info, interface.metadata, preparation))
            elif zeros:
                array, steps = np.zeros(info.shape, info.dtype), ["zeros"]
            else:
                array, steps = (
                    random_values(info, (preparation.seed, index)),
                    ["random values", f"seed {preparation.seed}"],
                )
            feeds[name] = Feed(array, source, steps)
        return feeds


def arrays_of(feeds: Mapping[str, Feed]) -> dict[str, Array]:
    return {name: feed.array for name, feed in feeds.items()}


def is_picture(source: Source | None) -> bool:
    """Asked without importing Pillow."""
    return hasattr(source, "image")
