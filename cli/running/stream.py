"""Runs every file of a folder, one at a time. It prints a line of JSON for each, or else their score."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ... import Error
from ...data import Settings
from ...data.words import counted
from ..common.command import AnswerIsNo
from ..common.files import refuse_to_replace
from ..common.model import CompiledModel, Recipe
from ..common.text import notice, print_facts, print_json
from ..diagnosis.options import Comparing
from ..placement.shares import run_facts, run_json
from ..results.options import Showing
from ..results.presenter import Keeper
from .folder import BadFile, FolderArguments, Runner, blaming, progress_bar
from .options import Scoring
from .scoreboard import Scoreboard
from .session import Run, Session
from .timeline import piece_as_json
from .times import Times

if TYPE_CHECKING:
    from ..diagnosis.comparison import Verdict


@dataclass(frozen=True)
class Wishes:
    """All that the command line asks of a folder."""

    settings: Settings
    showing: Showing
    comparing: Comparing
    scoring: Scoring
    page: Path | None
    as_json: bool

    def __post_init__(self) -> None:
        if self.page and not self.scoring.is_wanted:
            raise click.UsageError("For a folder, --report shows its score, so add --truth or --against")
        if self.comparing.reproducer:
            raise click.UsageError("--reproducer is for one file, not a folder; run the one that fails alone")
        if (saved := self.comparing.files) and (len(saved) > 1 or not Path(saved[0]).is_dir()):
            raise click.UsageError("For a folder, -C names the one folder that --save-outputs wrote")


class Stream:
    """Each file gets the result that it would get alone: in its own shape, and from fresh recurrent state."""

    def __init__(
        self, recipe: Recipe, arguments: Sequence[str], wishes: Wishes, also_read: Sequence[Path | None]
    ) -> None:
        self._wishes = wishes
        self._folder = FolderArguments(arguments, not_samples=[wishes.scoring.truth_file, wishes.settings.labels_file])
        self._runner = Runner(recipe, wishes.settings, self._start)
        self._scoreboard = None
        if wishes.scoring.is_wanted:
            self._scoreboard = Scoreboard(wishes.scoring, self._folder, wishes.settings, self._guard)
        self._files = self._scoreboard.files if self._scoreboard else self._folder.files
        self._written = [wishes.page, *(path for file in self._files for path in self._places(file))]
        self._errors: dict[Path, str] = {}
        self._differences: dict[Path, str] = {}
        self._milliseconds: list[float] = []
        refuse_to_replace([*also_read, *self._folder.files, *map(self._saved, self._files)], self._written)

    def run(self) -> None:
        with progress_bar() as progress:
            for file in progress.track(self._files, description="Running"):
                try:
                    line = self._run_file(file)
                except BadFile as error:
                    notice(str(error))
                    self._errors[file] = str(error)
                    line = {"error": str(error)}
                if not self._scoreboard:
                    print(json.dumps({"file": str(file), **line}, allow_nan=False), flush=True)
        if self._scoreboard and self._runner.session and self._milliseconds:
            self._report(self._scoreboard, self._runner.session.model)
        share = f"of {counted(len(self._files), 'file')} in {self._folder.path}"
        if self._errors:
            raise Error(f"{len(self._errors):,} {share} could not be run")
        if self._differences:
            file, failure = next(iter(self._differences.items()))
            raise AnswerIsNo(f"{len(self._differences):,} {share} did not pass, and first {file}: {failure}")

    def _start(self, model: CompiledModel) -> Session:
        session = Session(model, self._wishes.settings, draws=bool(self._wishes.showing.draw))
        if self._runner.session is None:
            self._guard(model)
            if self._scoreboard:
                self._scoreboard.begin(session)
        return session

    def _guard(self, model: CompiledModel) -> None:
        refuse_to_replace(model.files, self._written)

    def _run_file(self, file: Path) -> dict[str, Any]:
        given = self._folder.given(file)
        session, sample = self._runner.ready_for(file, given)
        runs = _blamed(file, session.runs(sample))
        places = self._places(file)
        keeper, pieces, times = Keeper(*places, self._wishes.showing.dequantize), [], []
        for run in self._scoreboard.watch(file, given, runs) if self._scoreboard else runs:
            keeper.add(run.result, run.outputs)
            times.append(run.milliseconds)
            if not self._scoreboard:
                pieces.append(piece_as_json(run))
        self._milliseconds += times
        verdicts = self._verdicts(file, session.model, run)
        for path in filter(None, places):
            path.parent.mkdir(parents=True, exist_ok=True)
        keeper.write(stacked=bool(run.inputs.place))
        if self._scoreboard:
            return {}
        outputs = {"pieces": pieces} if run.inputs.place else pieces[0]
        comparisons = {"comparisons": [verdict.as_json() for verdict in verdicts]} if verdicts else {}
        return {
            "inputs": run.result.inputs_as_json(),
            **outputs,
            "milliseconds": {"inference": sum(times)},
            **comparisons,
        }

    def _verdicts(self, file: Path, model: CompiledModel, run: Run) -> list["Verdict"]:
        comparing, saved = self._wishes.comparing, None
        if not comparing.is_wanted:
            return []
        from ..diagnosis.comparison import verdicts
        from ..diagnosis.saved import Saved

        with blaming(file):
            if run.inputs.place:
                raise Error("-A, -B and -C compare one run, not windows or pages")
            if path := self._saved(file):
                comparing = replace(comparing, files=[str(path)])
                saved = Saved(comparing.files, model.network.outputs, self._wishes.showing.dequantize)
            found = list(verdicts(model, comparing, run.inputs, run.outputs, saved))
        if failures := [verdict.failure for verdict in found if verdict.failure]:
            self._differences[file] = "; ".join(failures)
        return found

    def _places(self, file: Path) -> tuple[Path | None, Path | None]:
        """For its outputs and its drawing."""
        showing = self._wishes.showing
        return self._within(showing.save_outputs, file, ".npz"), self._within(showing.draw, file, ".png")

    def _saved(self, file: Path) -> Path | None:
        return self._within(next(map(Path, self._wishes.comparing.files), None), file, ".npz")

    def _within(self, folder: Path | None, file: Path, suffix: str) -> Path | None:
        """The file's own suffix stays, so that a.jpg and a.png share no result."""
        return folder and folder / f"{file.relative_to(self._folder.path)}{suffix}"

    def _report(self, scoreboard: Scoreboard, model: CompiledModel) -> None:
        report, times = model.network.report, Times(model, self._milliseconds)
        facts = [*scoreboard.facts(), *self._file_facts(), *run_facts(report), *times.facts()]
        if page := self._wishes.page:
            from ..page.writer import write_page

            write_page(page, model.recipe.path, report, facts)
        if not self._wishes.as_json:
            print_facts(facts)
            return
        files = {
            "run": len(self._files) - len(self._errors),
            "without_truth": len(self._folder.files) - len(self._files),
            "errors": {str(file): error for file, error in self._errors.items()},
            "differences": {str(file): failure for file, failure in self._differences.items()},
        }
        heading = {"model": str(model.recipe.path), "files": files}
        print_json({**heading, **scoreboard.as_json(), **run_json(report), **times.as_json()})

    def _file_facts(self) -> list[tuple[str, str]]:
        ran, left_out = len(self._files) - len(self._errors), len(self._folder.files) - len(self._files)
        parts = [f"{ran:,} of {len(self._folder.files):,} in {self._folder.path} ran"]
        parts += [f"{left_out:,} without a truth did not"] * bool(left_out)
        parts += [f"{len(self._errors):,} failed, and the score is without them"] * bool(self._errors)
        passed = f"{ran - len(self._differences):,} of {ran:,} files pass"
        return [("Files", "; ".join(parts)), *[("Compared", passed)] * self._wishes.comparing.is_wanted]


def _blamed(file: Path, runs: Iterator[Run]) -> Iterator[Run]:
    with blaming(file):
        yield from runs
