"""The options of armnn-convert that quantize."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import click

from ..common.command import OptionGroup, option

SCHEMES = ("int8", "int16x8", "weights8", "weights4")
ENDS = ("float", "int8", "uint8")


def _share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    """Without its unit, 0.5 could be a half or half a percent."""
    if text is None:
        return None
    number = text.strip().lower().replace(",", ".")
    try:
        if number.endswith("%") and 0 < (percent := float(number[:-1])) <= 100:
            return percent / 100
        if number.endswith("db") and 0 <= (decibels := float(number[:-2])) <= 200:
            return math.pow(10, -decibels / 20)
    except ValueError:
        pass
    raise click.BadParameter(f"{text!r} is neither a percentage up to 100, such as 5%, nor decibels, such as 26dB")


@dataclass(frozen=True)
class Quantizing(OptionGroup):
    heading = "Quantizing"

    scheme: str | None = option(
        "--quantize", metavar="SCHEME", type=click.Choice(SCHEMES, case_sensitive=False), help=f"{', '.join(SCHEMES)}."
    )
    calibrate: Sequence[str] = option(
        "--calibrate", metavar="[NAME=]FOLDER", multiple=True, help="Typical inputs; repeat for the model's others."
    )
    allowed_loss: float | None = option(
        "--allowed-loss", metavar="5%", callback=_share, help="Keep the worst layers wider until it is met."
    )
    ends: str | None = option(
        "--ends",
        metavar="TYPE",
        type=click.Choice(ENDS, case_sensitive=False),
        help="Of the inputs and outputs: float (the default), int8 or uint8.",
    )
    window: int | None = option("--window", metavar="SAMPLES", type=click.IntRange(1), help="Cut sounds into pieces,")
    hop: int | None = option("--hop", metavar="SAMPLES", type=click.IntRange(1), help="which start this far apart.")

    def __post_init__(self) -> None:
        if not self.scheme and any(vars(self).values()):
            raise click.UsageError(
                "--calibrate, --allowed-loss, --ends and --window are for quantizing; add --quantize"
            )
        if not self.calibrate and self.scheme in ("int8", "int16x8"):
            raise click.UsageError(f"--quantize {self.scheme} needs typical inputs; add --calibrate FOLDER")
        if not self.calibrate and (self.allowed_loss or self.window):
            raise click.UsageError("--allowed-loss and --window need samples; add --calibrate FOLDER")
