"""Runs every file of a folder, one at a time, and prints a line of JSON for each."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ... import Error
from ...data.inputs.reader import is_folder, read_argument, read_file, split
from ...data.inputs.sample import Sample, arrays_of
from ...data.results.explainer import Explainer
from ...data.shapes import Declared, Shape, ShapeChooser
from ...data.words import counted
from ..common.files import refuse_to_replace
from ..common.model import Model, Recipe, timed
from ..common.reading import Reading
from ..common.text import notice
from ..results.options import Showing
from ..results.presenter import as_written, write_files


class BadFile(Error):
    """One file cannot be run, and the others still can."""


class Stream:
    """Each file gets the result that it would get alone: in its own shape, and from fresh recurrent state."""

    def __init__(self, recipe: Recipe, arguments: Sequence[str], reading: Reading, showing: Showing) -> None:
        self._recipe, self._reading, self._showing = recipe, reading, showing
        place, *others = (index for index, argument in enumerate(arguments) if is_folder(argument))
        if others:
            raise click.UsageError("Give one folder; for several inputs, fill it with .npz files that hold them all")
        self._name, folder = split(arguments[place])
        self._folder = Path(folder)
        self._before, self._after = (
            [given for argument in side for given in read_argument(argument)]
            for side in (arguments[:place], arguments[place + 1 :])
        )
        self._ready: tuple[Model, Explainer] | None = None
        self._written: list[Path | None] = []

    def run(self, also_read: Sequence[Path | None]) -> None:
        if not (files := list(_files_in(self._folder))):
            raise Error(f"{self._folder}: this folder holds no file")
        self._written = [path for file in files for path in self._places(Path(file))]
        refuse_to_replace([*also_read, *map(Path, files)], self._written)
        failures = 0
        with _progress() as progress:
            for file in progress.track(files, description="Running"):
                try:
                    result = self._result(Path(file))
                except BadFile as error:
                    notice(str(error))
                    result, failures = {"error": str(error)}, failures + 1
                print(json.dumps({"file": file, **result}, allow_nan=False), flush=True)
        if failures:
            raise Error(f"{failures:,} of {counted(len(files), 'file')} in {self._folder} could not be run")

    def _result(self, file: Path) -> dict[str, Any]:
        with _blaming(file):
            given = [*self._before, *read_file(file, self._name), *self._after]

        def choose_shapes(declared: Mapping[str, Declared]) -> dict[str, Shape]:
            chosen = self._recipe.loading.given_shapes(declared)
            with _blaming(file):
                return Sample(given, list(declared)).shapes(declared, chosen)

        if self._ready is None:
            self._ready = self._prepare(choose_shapes)
        elif choose_shapes(self._ready[0].declared) != self._ready[0].shapes:
            with _blaming(file):
                self._ready = self._prepare(choose_shapes)
        model, explainer = self._ready
        with _blaming(file):
            feeds = Sample(given, list(model.declared)).feeds(model.interface, self._reading.preparation)
            model.network.reset()
            outputs, milliseconds = timed(model.network.run, arrays_of(feeds))
        result = explainer.explain(feeds, outputs)
        places = self._places(file)
        for path in filter(None, places):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_files(result, as_written(outputs, model.interface, self._showing.dequantize), *places)
        return {**result.as_json(), "milliseconds": {"inference": milliseconds}}

    def _places(self, file: Path) -> tuple[Path | None, Path | None]:
        """For its outputs and its drawing. The file's own suffix stays, so that a.jpg and a.png share no result."""
        relative = file.relative_to(self._folder)
        arrays, pictures = self._showing.save_outputs, self._showing.draw
        return arrays and arrays / f"{relative}.npz", pictures and pictures / f"{relative}.png"

    def _prepare(self, choose_shapes: ShapeChooser) -> tuple[Model, Explainer]:
        model = Model(self._recipe, choose_shapes)
        if self._ready is None:
            refuse_to_replace(model.files, self._written)
        return model, Explainer(model.interface, self._showing.explanation)


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise BadFile(str(error) if str(file) in str(error) else f"{file}: {error}") from error


def _files_in(folder: Path) -> Iterator[str]:
    """In order of their names, those of inner folders too, without hidden ones."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (str(Path(parent, name)) for name in sorted(files) if not name.startswith("."))


def _progress() -> Progress:
    """A bar on a terminal. Results that go to the same one are printed above it."""
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
