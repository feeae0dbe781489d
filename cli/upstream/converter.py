"""ArmnnConverter's flags. It counted the names and shapes that it was given, but always converted the whole model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from ...data.shapes import Declared, Shape
from ..common.command import OptionGroup, option
from ..common.options import PATH
from .shapes import usable_shapes


@dataclass(frozen=True)
class Converter(OptionGroup):
    heading = "ArmnnConverter's flags"

    model: Path | None = option("-m", "--model-path", metavar="MODEL", type=PATH)
    out: Path | None = option("-p", "--output-path", metavar="OUT", type=PATH)
    input_names: Sequence[str] = option("-i", "--input-name", metavar="NAME", multiple=True, help="The input for -s.")
    sizes: Sequence[str] = option(
        "-s", "--input-tensor-shape", metavar="1,8", multiple=True, help="Fills in sizes that the model leaves open."
    )
    output_names: Sequence[str] = option("-o", "--output-name", metavar="NAME", multiple=True, help="See --outputs.")
    format: str | None = option("-f", "--model-format", metavar="FORMAT", help="The content decides.")

    def paths(self, arguments: Sequence[Path]) -> tuple[Path, Path]:
        given = [path for path in (self.model, *arguments, self.out) if path]
        if len(given) != 2:
            raise click.UsageError(
                "Give the model and the file to write, as in: armnn-convert model.tflite model.armnn"
            )
        return given[0], given[1]

    def shapes(self, declared: Mapping[str, Declared]) -> dict[str, Shape]:
        return usable_shapes(self.input_names, self.sizes, declared)
