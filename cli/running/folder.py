"""Runs a model on each file of a folder as it would run on that file alone."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ... import Error
from ...data import Settings
from ...data.inputs.folders import files_in
from ...data.inputs.reader import Given, is_folder, read_argument, read_file, split
from ...data.inputs.sample import Sample
from ...data.inputs.scaling import UnknownScaling
from ...data.shapes import Declared
from ..common.demand import Demand
from ..common.model import CompiledModel, Recipe
from .session import Session


class BadFile(Error):
    """One file cannot be run, and the others still can."""


@contextmanager
def blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except UnknownScaling:
        raise
    except Error as error:
        raise BadFile(str(error) if str(file) in str(error) else f"{file}: {error}") from error


class FolderArguments:
    """The one folder among the arguments, and the others, which are the same for each of its files."""

    def __init__(self, arguments: Sequence[str], not_samples: Iterable[Path | None]) -> None:
        place, *others = (index for index, argument in enumerate(arguments) if is_folder(argument))
        if others:
            raise click.UsageError("Give one folder; for several inputs, fill it with .npz files that hold them all")
        self._name, folder = split(arguments[place])
        self.path = Path(folder)
        self._before, self._after = (
            [given for argument in side for given in read_argument(argument)]
            for side in (arguments[:place], arguments[place + 1 :])
        )
        left_out = {path.resolve() for path in not_samples if path}
        names = {path.name for path in left_out}
        self.files = [file for file in files_in(self.path) if file.name not in names or file.resolve() not in left_out]
        if not self.files:
            raise Error(f"{self.path}: this folder holds no file to run")

    def given(self, file: Path) -> list[Given]:
        with blaming(file):
            return [*self._before, *read_file(file, self._name), *self._after]


class Runner:
    """Keeps a session for as long as its model takes the files. `start` makes one of a model."""

    def __init__(self, recipe: Recipe, settings: Settings, start: Callable[[CompiledModel], Session]) -> None:
        self._recipe = recipe
        self._settings = settings
        self._start = start
        self.session: Session | None = None

    def ready_for(self, file: Path, given: Sequence[Given]) -> tuple[Session, Sample]:
        def ask(declared: Mapping[str, Declared]) -> Demand:
            chosen = self._recipe.loading.given_shapes(declared)
            with blaming(file):
                demand = Demand(declared, chosen, Sample.of(given, list(declared)), self._settings)
                demand.shapes({})
            return demand

        if self.session is None:
            self.session = self._start(CompiledModel(self._recipe, ask))
        demand = ask(self.session.model.declared)
        with blaming(file):
            if not self.session.model.serves(demand):
                self.session = self._start(CompiledModel(self._recipe, ask))
        return self.session, demand.sample


def progress_bar() -> Progress:
    """On a terminal. Results that go to the same one are printed above it."""
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
