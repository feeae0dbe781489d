"""Outputs that an earlier run saved, with --save-outputs or with -w."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ... import Error, TensorInfo
from ...data.inputs.arrays import StoredArray
from ...data.inputs.flat import Numbers
from ...data.inputs.reader import read_file
from ...data.inputs.source import Source
from ...data.shapes import fits
from ...data.values import Array, Arrays, stored
from ...data.words import counted, printable, quoted

WRITTEN_NAME = re.compile(r"(.*?)(?:, \w+ )?: ")


class Saved:
    """They go by name where the files name them all, and otherwise in order."""

    def __init__(self, files: Sequence[str], outputs: Mapping[str, TensorInfo], are_real: bool) -> None:
        paths = list(map(Path, files))
        given = [(name or _written_name(path, outputs), source) for path in paths for name, source in read_file(path)]
        self._outputs = outputs
        self._are_real = are_real
        self._sources = dict(given)
        if not self._sources.keys() >= outputs.keys():
            if len(given) != len(outputs):
                raise Error(f"-C holds {counted(len(given), 'array')}, but the outputs are {quoted(outputs)}")
            self._sources = dict(zip(outputs, (source for _, source in given), strict=True))

    def like(self, run: Arrays) -> dict[str, Array]:
        """In the shapes of this run's outputs. Where a size varies, an array may keep another."""
        arrays = {}
        for name, info in self._outputs.items():
            source, shape = self._sources[name], run[name].shape
            if isinstance(source, StoredArray) and fits(source.array.shape, info.shape):
                shape = source.array.shape
            arrays[name] = _as_output(source, name, replace(info, shape=shape), self._are_real)
        return arrays


def _written_name(path: Path, outputs: Iterable[str]) -> str | None:
    """-w starts a text file with `name, Float32 : `, and Arm NN before 23.08 did with `name: `."""
    with path.open("rb") as file:
        heading = WRITTEN_NAME.match(file.read(4096).decode(errors="replace"))
    return next((name for name in outputs if heading and printable(name) == heading[1]), None)


def _as_output(source: Source, name: str, info: TensorInfo, are_real: bool) -> Array:
    if not isinstance(source, StoredArray | Numbers):
        raise Error(f"{source.origin}: -C takes .npz, .npy, .pb and text files")
    array = source.array
    # Text has no shape, and either side may leave out axes of size 1.
    same_axes = isinstance(source, Numbers) or array.squeeze().shape == tuple(s for s in info.shape if s != 1)
    if array.size != math.prod(info.shape) or not same_axes or array.dtype.kind not in "biuf" + info.dtype.kind:
        raise Error(
            f"{source.origin} holds {array.size:,} values as {array.dtype}{list(array.shape)}, "
            f"but output {name!r} has {math.prod(info.shape):,} as {info}"
        )
    array = array.reshape(info.shape)
    with np.errstate(all="ignore"):
        if info.quantization and (array.dtype.kind == "f" or (are_real and isinstance(source, Numbers))):
            return stored(array, info)
        converted = array.astype(info.dtype)
    if info.dtype.kind in "iub" and np.any(converted != array):
        raise Error(f"{source.origin}: values from {array.min()} to {array.max()} cannot be output {name!r}, {info}")
    return converted
