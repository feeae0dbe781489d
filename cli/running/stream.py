"""Runs every file of a folder, one at a time, and prints a line of JSON for each."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ... import Error
from ...data import Settings
from ...data.words import counted
from ..common.files import refuse_to_replace
from ..common.model import Model, Recipe
from ..common.text import notice
from ..results.options import Showing
from ..results.presenter import Keeper
from .folder import BadFile, Folder, Runner, blaming, progress_bar
from .session import Session
from .timeline import piece_as_json


class Stream:
    """Each file gets the result that it would get alone: in its own shape, and from fresh recurrent state."""

    def __init__(self, recipe: Recipe, arguments: Sequence[str], settings: Settings, showing: Showing) -> None:
        self._settings, self._showing = settings, showing
        self._folder = Folder(arguments, [])
        self._runner = Runner(recipe, settings, self._start)
        self._written = [path for file in self._folder.files for path in self._places(file)]

    def run(self, also_read: Sequence[Path | None]) -> None:
        files = self._folder.files
        refuse_to_replace([*also_read, *files], self._written)
        failures = 0
        with progress_bar() as progress:
            for file in progress.track(files, description="Running"):
                try:
                    result = self._result(file)
                except BadFile as error:
                    notice(str(error))
                    result, failures = {"error": str(error)}, failures + 1
                print(json.dumps({"file": str(file), **result}, allow_nan=False), flush=True)
        if failures:
            raise Error(f"{failures:,} of {counted(len(files), 'file')} in {self._folder.path} could not be run")

    def _result(self, file: Path) -> dict[str, Any]:
        session, sample = self._runner.ready_for(file, self._folder.given(file))
        places = self._places(file)
        keeper, pieces, milliseconds = Keeper(*places, self._showing.dequantize), [], 0.0
        with blaming(file):
            for run in session.runs(sample):
                keeper.add(run.result, run.outputs)
                pieces.append(piece_as_json(run))
                milliseconds += run.milliseconds
        for path in filter(None, places):
            path.parent.mkdir(parents=True, exist_ok=True)
        keeper.write(stacked=bool(run.inputs.place))
        outputs = {"pieces": pieces} if run.inputs.place else pieces[0]
        return {"inputs": run.result.as_json()["inputs"], **outputs, "milliseconds": {"inference": milliseconds}}

    def _places(self, file: Path) -> tuple[Path | None, Path | None]:
        """For its outputs and its drawing. The file's own suffix stays, so that a.jpg and a.png share no result."""
        relative = file.relative_to(self._folder.path)
        arrays, pictures = self._showing.save_outputs, self._showing.draw
        return arrays and arrays / f"{relative}.npz", pictures and pictures / f"{relative}.png"

    def _start(self, model: Model) -> Session:
        if self._runner.session is None:
            refuse_to_replace(model.files, self._written)
        return Session(model, self._settings, draws=bool(self._showing.draw))
