"""Writes outputs as NumPy files."""

from pathlib import Path
from typing import IO

import numpy as np

from ... import replacing
from ...data.values import Array, Arrays


def write_arrays(path: Path, arrays: Arrays) -> None:
    """As numpy.savez, which cannot take an array named `file` and adds a suffix of its own."""
    from zipfile import ZipFile

    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _save(member, array)


def write_array(path: Path, array: Array) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        _save(file, array)


def _save(file: IO[bytes], array: Array) -> None:
    # The format has no name for bfloat16, and float32 holds every such value.
    np.save(file, array.astype(np.float32) if array.dtype.kind == "V" else array, allow_pickle=False)
