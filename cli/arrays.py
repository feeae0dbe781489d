"""NumPy's .npy and .npz files."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import Error, TensorInfo
from .files import replacing
from .shapes import Declared, Shape, fits, shown
from .values import Array, is_integer, stored

MAX_BYTES = 2**32
SIGNATURES = (b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")


@dataclass(frozen=True)
class StoredArray:
    """An array from a file. With `is_real`, its numbers are to be quantized for the model."""

    origin: str
    array: Array
    is_real: bool = False

    def shape_for(self, name: str, declared: Declared) -> Shape:
        shape = self.array.shape
        # People leave out the batch of one sample, and axes of size 1 do not change the order of the values.
        for candidate in (shape, (1, *shape), (*shape, 1), (1, 1, *shape), (1, *shape, 1), shape[shape[:1] == (1,) :]):
            if fits(candidate, declared):
                return candidate
        assert declared is not None
        raise Error(
            f"input {name!r} takes the shape {shown(declared)}, but {self.origin} holds {list(shape)}"
            + _advice(shape, declared)
        )

    def values_for(self, name: str, info: TensorInfo) -> tuple[Array, list[str]]:
        array = self.array.reshape(info.shape)
        kind = array.dtype.kind
        if array.dtype.newbyteorder("=") == info.dtype:
            return array.astype(info.dtype, copy=False), []
        if info.quantization and self.is_real and kind == "f":
            if np.isnan(array).any():
                raise Error(f"{self.origin}: NaN cannot be quantized for input {name!r}")
            return stored(array, info), [f"quantized from {array.dtype.name}"]
        # Python's own numbers are saved as 64 bits. Bytes of another type are pixels or another quantization.
        same_integers = kind in "iu" and array.itemsize >= 4 and info.dtype.kind in "iub"
        if same_integers or (kind == "f" and info.dtype.kind in "fV"):
            with np.errstate(over="ignore"):
                converted = array.astype(info.dtype)
            if np.any(converted != array if same_integers else np.isinf(converted) != np.isinf(array)):
                raise Error(f"{self.origin}: values from {array.min()} to {array.max()} do not fit {name!r}, {info}")
            return converted, [f"converted from {array.dtype.name}"]
        way_out = "add -q to quantize it" if info.quantization and kind == "f" else f"save it as {info.dtype}"
        raise Error(f"{self.origin}: this holds {array.dtype.name}, but input {name!r} is {info}; {way_out}")


@dataclass(frozen=True)
class Number:
    """One real number for every element of an input, as in `sr=16000`."""

    origin: str
    value: float

    def shape_for(self, name: str, declared: Declared) -> None:
        return None

    def values_for(self, name: str, info: TensorInfo) -> tuple[Array, list[str]]:
        with np.errstate(all="ignore"):
            array = stored(np.full(info.shape, self.value), info)
        is_exact = not info.quantization and (info.dtype.kind == "b" or is_integer(info))
        if np.any(array != self.value) if is_exact else info.quantization and np.isnan(self.value):
            raise Error(f"{self.origin} does not fit input {name!r}, which is {info}")
        return array, ["in every element"] * (array.size > 1) + ["quantized"] * bool(info.quantization)


def _advice(shape: Shape, declared: tuple[int | str | None, ...]) -> str:
    if len(shape) != len(declared):
        return ""
    if len(shape) == 4 and any(fits(tuple(shape[a] for a in axes), declared) for axes in ((0, 2, 3, 1), (0, 3, 1, 2))):
        return "; its channels are on the wrong axis, so transpose it"
    return f"; to resize the model, add --shape {','.join(map(str, shape))}"


def read_arrays(path: Path, content: bytes) -> dict[str, Array]:
    """The arrays by name. That of a .npy file has the name ''."""
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        if (size := sum(member.file_size for member in loaded.zip.infolist())) > MAX_BYTES:
            raise ValueError(f"it unpacks to {size:,} bytes, above the limit of {MAX_BYTES:,}")
        arrays = dict(loaded)
    # NumPy passes on whatever zipfile, zlib and Python's own parser make of a damaged file.
    except Exception as error:
        raise Error(f"{path}: cannot be read as NumPy arrays: {error}") from error
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise Error(f"{path}: this archive is not one of arrays; write it with numpy.savez")
    return arrays


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """As numpy.savez, which cannot take an array named `file` and adds a suffix of its own."""
    from zipfile import ZipFile

    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                # The format has no name for bfloat16, and float32 holds every such value.
                np.save(member, array.astype(np.float32) if array.dtype.kind == "V" else array, allow_pickle=False)
