"""Prints a result, and writes the files that the options ask for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from ... import Error, replacing
from ...data.interface import Interface
from ...data.results.result import Result
from ...data.values import Arrays, real
from .saving import write_arrays

FRAME_MILLISECONDS = 500


def print_views(result: Result) -> None:
    for view in result.views.values():
        for first, *others in view.paragraphs():
            click.echo("\n".join([click.style(first, bold=True), *others, ""]))


def as_written(outputs: Arrays, interface: Interface, dequantize: bool) -> Arrays:
    """As they are stored, or dequantized if that is asked for."""
    quantized = {name: info for name, info in interface.outputs.items() if dequantize and info.quantization}
    return {**outputs, **{name: real(outputs[name], info) for name, info in quantized.items()}}


def _stacked(runs: Sequence[Arrays]) -> Arrays:
    """An output whose shape differs from run to run stays in pieces, as name/0, name/1 and so on."""
    arrays = {}
    for name in runs[0]:
        pieces = [run[name] for run in runs]
        if len({piece.shape for piece in pieces}) == 1:
            arrays[name] = np.stack(pieces)
        else:
            arrays.update({f"{name}/{number}": piece for number, piece in enumerate(pieces)})
    return arrays


class Keeper:
    """Gathers what --save-outputs and --draw write, from one run or from one for each piece of a file."""

    def __init__(self, arrays: Path | None, picture: Path | None, dequantize: bool) -> None:
        self._arrays = arrays
        self._picture = picture
        self._dequantize = dequantize
        self._outputs: list[Arrays] = []
        self._images: list[Any] = []

    def add(self, result: Result, outputs: Arrays) -> None:
        if self._picture:
            self._images.append(result.draw())
        if self._arrays:
            self._outputs.append(as_written(outputs, result.interface, self._dequantize))

    def write(self, stacked: bool = False) -> None:
        if self._picture:
            self._write_picture(self._picture)
        if self._arrays:
            write_arrays(self._arrays, _stacked(self._outputs) if stacked else self._outputs[0])

    def _write_picture(self, path: Path) -> None:
        first, *others = self._images
        is_jpeg = path.suffix.lower() in (".jpg", ".jpeg")
        if others and is_jpeg:
            raise Error(f"{path}: a JPEG cannot hold {len(self._images):,} pages; name a .png, which can")
        animation = {"save_all": True, "append_images": others, "duration": FRAME_MILLISECONDS} if others else {}
        with replacing(path) as draft:
            first.save(draft, "JPEG" if is_jpeg else "PNG", **animation)
