"""Reads the samples that --calibrate names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ... import Error
from ...data import Inputs, Preparer
from ...data.inputs.reader import Given, is_folder, read_argument, split
from ...data.words import counted
from ..common.text import notice
from ..running.folder import BadFile, FolderArguments, blaming


class SampleFiles:
    """Those of the one folder among the arguments. Without a folder, the first argument holds all the samples."""

    def __init__(self, arguments: Sequence[str], not_samples: Sequence[Path | None]) -> None:
        self._arguments = arguments
        self._folder = FolderArguments(arguments, not_samples) if any(map(is_folder, arguments)) else None
        self.paths = self._folder.files if self._folder else [Path(split(arguments[0])[1])]

    def given(self, path: Path) -> list[Given]:
        if self._folder:
            return self._folder.given(path)
        return [given for argument in self._arguments for given in read_argument(argument)]


@dataclass(frozen=True)
class SampleReader:
    """One file is read at a time. As in armnn-run, one that cannot be read does not stop the others."""

    files: SampleFiles
    preparer: Preparer

    def __length_hint__(self) -> int:
        return len(self.files.paths)

    def __iter__(self) -> Iterator[Inputs]:
        paths, failures = self.files.paths, []
        for path in paths:
            try:
                for inputs in self._read(path):
                    _refuse_not_finite(path, inputs)
                    yield inputs
            except BadFile as error:
                failures.append(str(error))
        # Beside each picture there may lie a file of its labels, but not more.
        if 2 * len(failures) > len(paths):
            raise Error(f"{len(failures):,} of {counted(len(paths), 'file')} cannot be samples, such as {failures[0]}")
        if failures:
            notice(f"left out {counted(len(failures), 'file')} that cannot be samples, such as {failures[0]}")

    def _read(self, path: Path) -> Iterator[Inputs]:
        given = self.files.given(path)
        with blaming(path):
            yield from self.preparer.batches_of(given)


def _refuse_not_finite(path: Path, inputs: Inputs) -> None:
    for name, array in inputs.items():
        if not np.isfinite(array).all():
            raise Error(f"{path} gives NaN or infinity for input {name!r}; take it out of the samples")
