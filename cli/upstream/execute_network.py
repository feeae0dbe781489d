"""ExecuteNetwork's own flags, which give inputs and take outputs as lists of files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from ... import Error
from ...data import Settings
from ...data.inputs.reader import Given, read_argument, read_file
from ...data.inputs.sample import Sample
from ...data.shapes import Declared
from ...data.words import counted, quoted
from ..common.command import OptionGroup, option
from ..common.demand import Demand
from ..common.options import PATH, Loading, names
from ..common.text import notice
from .shapes import usable_shapes

Item = TypeVar("Item")
EXECUTORS = click.Choice(["parser", "delegate", "opaquedelegate", "tflite"])


def _list(*flags: str) -> Any:
    return option(*flags, multiple=True, callback=names, hidden=True)


def _switch(*flags: str) -> Any:
    return option(*flags, is_flag=True, hidden=True)


def _executor(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value == "tflite":
        raise click.UsageError("--tflite-executor tflite would leave this engine out; -A compares with LiteRT")
    return value


@dataclass(frozen=True)
class ExecuteNetwork(OptionGroup):
    heading = "ExecuteNetwork's flags"

    model: Path | None = option("-m", "--model-path", type=PATH, hidden=True)
    """Given this way, it also asks for ExecuteNetwork's printed format, and for zeros as the default input."""
    input_names: list[str] = _list("-i", "--input-name")
    output_names: list[str] = _list("-o", "--output-name")
    input_files: list[str] = _list("-d", "--input-tensor-data")
    output_files: list[str] = _list("-w", "--write-outputs-to-file")
    sizes: str | None = option("-s", "--input-tensor-shape", hidden=True)
    executor: str | None = option("-T", "--tflite-executor", type=EXECUTORS, callback=_executor, hidden=True)
    is_quiet: bool = _switch("-N", "--do-not-print-output")
    prints_layers: bool = _switch("-p", "--print-intermediate-layers")
    writes_layers: bool = _switch("-F", "--print-intermediate-layers-to-file")
    draws_graph: bool = _switch("-v", "--visualize-optimized-model")
    serializes: bool = _switch("--serialize-to-armnn")

    @property
    def is_used(self) -> bool:
        return any(vars(self).values())

    @property
    def asks_for_output(self) -> bool:
        return any((self.model, self.output_files, self.prints_layers, self.writes_layers, self.draws_graph))

    @property
    def is_delegate(self) -> bool:
        """Through a delegate, ExecuteNetwork keeps the model's order of outputs, and writes their values alone."""
        return self.executor in ("delegate", "opaquedelegate")

    def drawing_of(self, model: Path) -> Path | None:
        return model.with_suffix(".dot") if self.draws_graph and model.name else None

    def model_and_files(self, arguments: Sequence[str]) -> tuple[Path, Sequence[str]]:
        if self.model:
            return self.model, arguments
        if not arguments:
            raise click.UsageError("Give the model, as in: armnn-run model.tflite photo.jpg")
        return Path(arguments[0]), arguments[1:]

    def printed_order(self, outputs: Iterable[str]) -> list[str]:
        """By name, although ExecuteNetwork's "Outputs in order" lists them as the model does."""
        return sorted(outputs) if self.model and not self.is_delegate else list(outputs)

    def output_order(self, outputs: Sequence[str]) -> Sequence[str]:
        """That of the files of -w and -C."""
        if unknown := [name for name in self.output_names if name not in outputs]:
            raise Error(f"-o names {quoted(unknown)}, but the outputs are {quoted(outputs)}; --outputs cuts a model")
        return self.output_names or self.printed_order(outputs)

    def output_sets(self, outputs: Sequence[str]) -> list[dict[str, Path]]:
        """The files that the runs write in rotation."""
        return _sets("-w", list(map(Path, self.output_files)), self.output_order(outputs), "output")


class Rotation:
    """The samples that the runs take in turn: one for each set of -d files, or else just one."""

    def __init__(self, arguments: Sequence[str], flags: ExecuteNetwork, loading: Loading, settings: Settings) -> None:
        # The files are read at once, since they may decide the shapes with which the model is loaded.
        self._common = [given for argument in arguments for given in read_argument(argument)]
        self._files = [read_file(Path(file), skipped=notice) for file in flags.input_files]
        self._flags, self._loading = flags, loading
        self._settings = settings
        self.samples: list[Sample] = []

    def demand(self, declared: Mapping[str, Declared]) -> Demand:
        """That of the first sample."""
        flags, order = self._flags, self._flags.input_names or list(declared)
        if sorted(order) != sorted(declared):
            raise Error(f"-i names {quoted(order)}, but must name each of the inputs {quoted(declared)}")
        sets: list[Mapping[str, list[Given]]] = [*_sets("-d", self._files, order, "input")] or [{}]
        self.samples = []
        for files in sets:
            named = [(name, source) for name, sources in files.items() for _, source in sources]
            self.samples.append(Sample.of([*self._common, *named], list(declared), zeros=bool(flags.model)))
        given = usable_shapes(order, flags.sizes.split(":") if flags.sizes else [], declared)
        return Demand(declared, given | self._loading.given_shapes(declared), self.samples[0], self._settings)


def _sets(flag: str, files: Sequence[Item], order: Sequence[str], role: str) -> list[dict[str, Item]]:
    if files and (not order or len(files) % len(order)):
        wanted = f"{counted(len(order), role)} ({quoted(order)})"
        raise Error(f"{flag} has {counted(len(files), 'file')}, but needs one, or a whole multiple, for {wanted}")
    return [dict(zip(order, files[start:], strict=False)) for start in range(0, len(files), len(order) or 1)]
