"""The options that say how files become a model's inputs."""

from dataclasses import dataclass

import click

from ...data.inputs.source import Preparation
from .command import Options, option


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

    @property
    def preparation(self) -> Preparation:
        return Preparation(**vars(self))
