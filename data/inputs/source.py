"""What every kind of input file offers, and the options that say how to understand them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ... import Error, Metadata, TensorInfo
from ..shapes import Declared, Shape
from ..values import Array, stored

MAX_BYTES = 2**32
"""Bytes in an input file of armnn-run, and in the arrays that it unpacks to."""


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """What the user says of the inputs. Each field is the option of armnn-run that has its name."""

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    bgr: bool = False
    quantize: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Wanted:
    """An input of the loaded model, with what the model and the user say of its values."""

    name: str
    info: TensorInfo
    metadata: Metadata
    preparation: Preparation

    def quantized(self, real: Array, origin: str) -> Array:
        if np.isnan(real).any():
            raise Error(f"{origin}: NaN cannot be quantized for input {self.name!r}")
        return stored(real, self.info)


class Source(Protocol):
    """Where one input's values come from."""

    @property
    def origin(self) -> str: ...

    def shape_for(self, name: str, declared: Declared) -> Shape | None:
        """The shape to load the model with, if the source has a say in it."""

    def values_for(self, wanted: Wanted) -> tuple[Array, list[str]]:
        """The array to feed, and in words each step that made it."""
