"""What the user wants to see of the outputs."""

from dataclasses import dataclass
from pathlib import Path

import click

from ...data.settings import Settings
from ..common.command import OptionGroup, option
from ..common.options import PATH, not_negative


@dataclass(frozen=True)
class Showing(OptionGroup):
    heading = "Outputs"

    top: int = option("--top", metavar="COUNT", type=click.IntRange(1), default=5, help="Classes to show (5).")
    min_score: float | None = option(
        "--min-score", metavar="SCORE", type=float, callback=not_negative, help="Of a box (0.5) or a keypoint (0.3)."
    )
    overlap: float = option(
        "--overlap",
        metavar="SHARE",
        default=Settings.overlap,
        callback=not_negative,
        help=f"Above which two boxes are one object ({Settings.overlap}).",
    )
    draw: Path | None = option("--draw", metavar="OUT.png", type=PATH, help="Draw boxes, keypoints or a mask.")
    save_outputs: Path | None = option("--save-outputs", metavar="OUT.npz", type=PATH, help="Write the outputs.")
    dequantize: bool = option("-l", "--dequantize-output", is_flag=True, help="Write quantized outputs as floats.")
