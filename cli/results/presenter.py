"""Prints a result, and writes the files that the options ask for."""

from pathlib import Path

import click

from ... import replacing
from ...data.interface import Interface
from ...data.results.result import Result
from ...data.values import Arrays, real
from .saving import write_arrays


def print_views(result: Result) -> None:
    for view in result.views.values():
        for first, *others in view.paragraphs():
            click.echo("\n".join([click.style(first, bold=True), *others, ""]))


def as_written(outputs: Arrays, interface: Interface, dequantize: bool) -> Arrays:
    """As they are stored, or dequantized if that is asked for."""
    quantized = {name: info for name, info in interface.outputs.items() if dequantize and info.quantization}
    return {**outputs, **{name: real(outputs[name], info) for name, info in quantized.items()}}


def write_files(result: Result, outputs: Arrays, arrays: Path | None, picture: Path | None) -> None:
    if picture:
        from ...data.results.overlay import draw

        image = draw(result.feeds.values(), result.views.values())
        with replacing(picture) as draft:
            image.save(draft, "JPEG" if picture.suffix.lower() in (".jpg", ".jpeg") else "PNG")
    if arrays:
        write_arrays(arrays, outputs)
