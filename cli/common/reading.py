"""The options that say how files become a model's inputs, and what its outputs mean."""

from dataclasses import dataclass, fields
from pathlib import Path

import click

from ... import Error
from ...data.settings import LAYOUTS, PIXELS, RESIZES, Settings
from .command import OptionGroup, option
from .options import PATH


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...]:
    if text is None:
        return ()
    try:
        return tuple(map(float, text.strip("[]() ").replace(",", " ").split() or [""]))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not one number, or one for each of three channels") from None


def _choice(choices: tuple[str, ...]) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


@dataclass(frozen=True)
class Describing(OptionGroup):
    """What a model may say of itself, and armnn-convert stores."""

    heading = "What the model takes and gives (its own metadata, unless given)"

    pixels: str | None = option("--pixels", metavar="RANGE", type=_choice(PIXELS), help=f"{', '.join(PIXELS)}.")
    mean: tuple[float, ...] = option(
        "--mean", metavar="R,G,B", callback=_numbers, help="Subtract from pixels, which are 0 to 255."
    )
    std: tuple[float, ...] = option("--std", metavar="R,G,B", callback=_numbers, help="Then divide by this.")
    bgr: bool | None = option("--bgr/--rgb", default=None, help="The order of the colours.")
    invert: bool | None = option("--invert/--no-invert", default=None, help="Swap dark and light.")
    resize: str | None = option("--resize", metavar="HOW", type=_choice(RESIZES), help=f"{', '.join(RESIZES)}.")
    sample_rate: int | None = option("--sample-rate", metavar="HZ", type=click.IntRange(1), help="Resample sounds.")
    labels: Path | None = option("--labels", metavar="FILE", type=PATH, help="The classes' names, one a line.")
    decode: str | None = option(
        "--decode", metavar="LAYOUT", type=_choice(LAYOUTS), help="Of the outputs, such as yolov8 or mask."
    )


@dataclass(frozen=True)
class Reading(OptionGroup):
    heading = "Inputs"

    window: int | None = option(
        "--window", metavar="SAMPLES", type=click.IntRange(1), help="Run a sound in pieces this long."
    )
    hop: int | None = option("--hop", metavar="SAMPLES", type=click.IntRange(1), help="From one piece to the next.")
    quantize_input: bool = option(
        "-q", "--quantize-input", is_flag=True, help="Files hold real values, to be quantized."
    )
    seed: int = option("--seed", metavar="NUMBER", type=click.IntRange(0), default=0, help="Of the random inputs.")


def settings_of(*groups: OptionGroup) -> Settings:
    """From the options that have a setting's name."""
    names = {field.name for field in fields(Settings)}
    try:
        return Settings(**{name: value for group in groups for name, value in vars(group).items() if name in names})
    except Error as error:
        raise click.UsageError(str(error)) from error
