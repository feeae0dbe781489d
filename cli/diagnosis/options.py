"""armnn-run's options for comparing. They stand apart from the code that only they need."""

from dataclasses import dataclass
from pathlib import Path

import click

from ..common.command import OptionGroup, option
from ..common.options import PATH, backend_list, names, not_negative


@dataclass(frozen=True)
class Comparing(OptionGroup):
    heading = "Accuracy"

    backends: list[str] | None = backend_list(
        "-B", "--compare-with", also="--compare-output-with-backend", help="Find the first layer that differs."
    )
    files: list[str] = option(
        "-C", "--compare-output", metavar="FILE,...", multiple=True, callback=names, help="Compare with saved outputs."
    )
    peer: bool = option(
        "-A",
        "--compare-with-peer",
        also="--compare-with-tflite",
        is_flag=True,
        help="Compare with LiteRT or ONNX Runtime.",
    )
    tolerance: float | None = option(
        "--tolerance", metavar="ERROR", type=float, callback=not_negative, help="In quantization steps, or relative."
    )
    reproducer: Path | None = option(
        "--reproducer", metavar="FILE.armnn", type=PATH, help="Save that layer, with its inputs."
    )

    def __post_init__(self) -> None:
        if self.reproducer and not self.backends:
            raise click.UsageError("--reproducer saves the layer that --compare-with finds, so add that")
        if self.reproducer and self.reproducer.suffix != ".armnn":
            raise click.UsageError(f"--reproducer is {self.reproducer}, but must end in .armnn")
        if self.tolerance is not None and not self.is_wanted:
            raise click.UsageError("--tolerance applies to -A, -B and -C, and none was given")

    @property
    def reproducer_inputs(self) -> Path | None:
        return self.reproducer and self.reproducer.with_suffix(".npz")

    @property
    def is_wanted(self) -> bool:
        return bool(self.backends or self.files or self.peer)
