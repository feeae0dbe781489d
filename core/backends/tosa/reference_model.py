"""Runs a program with the stock tosa_reference_model.

It is started as a process, not through its Python binding. On a fault the binding prints a line for every element
and may attach a debugger to its host, and it leaks the log file that would hide those lines.
"""

import itertools
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np

from ...errors import Error, InputError
from ...tensor import Array
from .flatbuffer import serialize
from .program import Program


class ReferenceModel:
    """Takes and gives arrays of TOSA's types, which have no sign."""

    def __init__(self, program: Program, threads: int) -> None:
        self._inputs = [f"input{index}" for index in range(len(program.inputs))]
        self._outputs = [f"output{index}" for index in range(len(program.outputs))]
        self._content = serialize(program, [*self._inputs, *self._outputs])
        self._threads = threads

    def run(self, arguments: Sequence[Array]) -> list[Array]:
        try:
            with tempfile.TemporaryDirectory(prefix="armnn-tosa-") as name:
                folder = Path(name)
                self._write(folder, arguments)
                self._execute(folder)
                return [np.load(folder / f"{output}.npy") for output in self._outputs]
        except OSError as error:
            raise Error(f"the TOSA reference model cannot be run: {error}") from error

    def _write(self, folder: Path, arguments: Sequence[Array]) -> None:
        (folder / "model.tosa").write_bytes(self._content)
        for name, array in zip(self._inputs, arguments, strict=True):
            np.save(folder / f"{name}.npy", array)
        description: dict[str, object] = {"tosa_file": "model.tosa"}
        for end, names in (("ifm", self._inputs), ("ofm", self._outputs)):
            description |= {f"{end}_name": names, f"{end}_file": [f"{name}.npy" for name in names]}
        (folder / "desc.json").write_text(json.dumps(description))

    def _execute(self, folder: Path) -> None:
        command = [str(files("tosa_tools") / "bin" / "tosa_reference_model"), "--test_desc", "desc.json"]
        command += ["--tosa_level", "EIGHTK", "--terminate_early"]
        # With no other folder on its path, it finds no debugger to start.
        settings = os.environ | {"OMP_NUM_THREADS": str(self._threads), "PATH": str(folder)}
        done = subprocess.run(
            command,
            cwd=folder,
            env=settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise _failure(done.stderr, done.returncode)


def _failure(log: str, status: int) -> Error:
    """Each complaint is a line with its place in the source, and then one with its cause. The first counts."""
    place, cause = next(
        ((place, cause) for place, cause in itertools.pairwise(log.splitlines()) if " AT " in place),
        ("", f"it ended with status {status}"),
    )
    if "REQUIRE" in place:
        return InputError(f"TOSA does not define the result for these inputs ({cause.strip()}); try CpuRef")
    return Error(f"the TOSA reference model failed ({cause.strip()}); try another backend")
