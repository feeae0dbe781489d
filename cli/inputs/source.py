"""What every kind of input file offers, and the options that say how to understand them."""

from dataclasses import dataclass
from typing import Protocol

import click
import numpy as np

from ... import Error, Metadata, TensorInfo
from ..common.command import Options, option
from ..common.shapes import Declared, Shape
from ..common.values import Array, stored

MAX_BYTES = 2**32
"""Bytes in an input file of armnn-run, and in the arrays that it unpacks to."""


def _channel_numbers(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...]:
    if text is None:
        return ()
    try:
        numbers = tuple(map(float, text.strip("[]() ").replace(",", " ").split()))
    except ValueError:
        numbers = ()
    if len(numbers) not in (1, 3) or not all(abs(number) < 1e9 for number in numbers):
        raise click.BadParameter(f"{text!r} is not one number, or one for each of three channels")
    if "--std" in option.opts and min(numbers) < 1:
        # torchvision's constants are for pixels from 0 to 1, and would give nonsense here without a word.
        raise click.BadParameter(
            f"{text} is below 1, but pixels run from 0 to 255; multiply a mean and std for 0 to 1 by 255"
        )
    return numbers


@dataclass(frozen=True)
class Reading(Options):
    heading = "Inputs"

    mean: tuple[float, ...] = option(
        "--mean", metavar="R,G,B", callback=_channel_numbers, help="Subtract from pixels, which are 0 to 255."
    )
    std: tuple[float, ...] = option("--std", metavar="R,G,B", callback=_channel_numbers, help="Then divide by this.")
    bgr: bool = option("--bgr", is_flag=True, help="Feed pictures as blue, green, red.")
    quantize: bool = option("-q", "--quantize-input", is_flag=True, help="Files hold real values, to be quantized.")
    seed: int = option("--seed", metavar="NUMBER", type=click.IntRange(0), default=0, help="Of the random inputs.")


@dataclass(frozen=True)
class Wanted:
    """An input of the loaded model, with what the model and the user say of its values."""

    name: str
    info: TensorInfo
    metadata: Metadata
    reading: Reading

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
