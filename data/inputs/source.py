"""What every kind of input offers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from ... import Error, TensorInfo
from ..interface import Interface
from ..regions import Region
from ..settings import Settings
from ..shapes import Declared, Shape
from ..values import Array, stored

MAX_BYTES = 2**32
"""Bytes in an input file, and in the arrays that it unpacks to."""

Place = dict[str, float]
"""Where a piece is in its file: its `page`, or its `start` and `end` in seconds."""


@dataclass(frozen=True)
class Wanted:
    """An input of the loaded model, with what the model and the user say of its values."""

    name: str
    info: TensorInfo
    interface: Interface
    settings: Settings
    usual_resize: str
    """What suits the kind of model."""

    def quantized(self, real: Array, origin: str) -> Array:
        if np.isnan(real).any():
            raise Error(f"{origin}: NaN cannot be quantized for input {self.name!r}")
        return stored(real, self.info)


@dataclass(frozen=True)
class Feed:
    """One input's values, and in words the steps that made them."""

    array: Array
    source: "Source"
    steps: list[str]
    region: Region = field(default_factory=Region)


class Source(Protocol):
    """Where one input's values come from."""

    @property
    def origin(self) -> str:
        """Empty for values that are made up."""

    def shape_for(self, name: str, declared: Declared) -> Shape | None:
        """The shape to load the model with, if the source has a say in it."""

    def feed(self, wanted: Wanted) -> Feed: ...


@runtime_checkable
class Series(Protocol):
    """A source that stands for several runs: the pages of a file, or the windows of a sound."""

    def __len__(self) -> int: ...

    def pieces(self) -> Iterator[tuple[Place, Source]]: ...
