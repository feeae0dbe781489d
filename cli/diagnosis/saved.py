"""Outputs that an earlier run saved, with --save-outputs or with -w."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ... import Error, TensorInfo
from ...data.inputs.arrays import StoredArray
from ...data.inputs.flat import Numbers
from ...data.inputs.reader import read_file
from ...data.inputs.source import Source
from ...data.values import Array, stored
from ...data.words import counted, printable, quoted

WRITTEN_NAME = re.compile(r"(.*?)(?:, \w+ )?: ")


def saved_outputs(files: Sequence[str], outputs: Mapping[str, TensorInfo], are_real: bool) -> dict[str, Array]:
    """By name where the files name them all, and otherwise in order."""
    given = [
        (name or _written_name(Path(file), outputs), source) for file in files for name, source in read_file(Path(file))
    ]
    sources = dict(given)
    if not sources.keys() >= outputs.keys():
        if len(given) != len(outputs):
            raise Error(f"-C holds {counted(len(given), 'array')}, but the outputs are {quoted(outputs)}")
        sources = dict(zip(outputs, (source for _, source in given), strict=True))
    return {name: _as_output(sources[name], name, info, are_real) for name, info in outputs.items()}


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
