"""What the user wants to see of the outputs."""

from dataclasses import dataclass
from pathlib import Path

import click

from ...data.results.view import Explanation
from ..common.command import Options, option
from ..common.options import PATH, not_negative


@dataclass(frozen=True)
class Showing(Options):
    heading = "Outputs"

    labels: Path | None = option("--labels", metavar="FILE", type=PATH, help="The classes' names, one a line.")
    top: int = option("--top", metavar="COUNT", type=click.IntRange(1), default=5, help="Classes to show (5).")
    least_score: float = option(
        "--min-score", metavar="SCORE", default=0.5, callback=not_negative, help="Of a detection (0.5)."
    )
    draw: Path | None = option("--draw", metavar="OUT.png", type=PATH, help="Draw boxes or a mask on the picture.")
    save_outputs: Path | None = option("--save-outputs", metavar="OUT.npz", type=PATH, help="Write the outputs.")
    dequantize: bool = option("-l", "--dequantize-output", is_flag=True, help="Write quantized outputs as floats.")

    @property
    def explanation(self) -> Explanation:
        return Explanation(labels=self.labels, top=self.top, min_score=self.least_score, draws=bool(self.draw))
