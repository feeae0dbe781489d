"""Arrays that bring their own shape and type: NumPy's .npy and .npz, and ONNX's .pb."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ... import Error
from ..shapes import Declared, Shape, fits, shown
from ..values import Array
from .source import MAX_BYTES, Feed, Wanted

SIGNATURES = (b"\x93NUMPY", b"PK\x03\x04", b"PK\x05\x06")


@dataclass(frozen=True)
class StoredArray:
    origin: str
    array: Array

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

    def feed(self, wanted: Wanted) -> Feed:
        array, steps = self._converted(wanted)
        return Feed(array, self, steps)

    def _converted(self, wanted: Wanted) -> tuple[Array, list[str]]:
        name, info = wanted.name, wanted.info
        array = self.array.reshape(info.shape)
        kind = array.dtype.kind
        if array.dtype.newbyteorder("=") == info.dtype:
            return array.astype(info.dtype, copy=False), []
        if info.quantization and wanted.settings.quantize_input and kind == "f":
            return wanted.quantized(array, self.origin), [f"quantized from {array.dtype.name}"]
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


def read_tensor_proto(path: Path, content: bytes) -> dict[str, Array]:
    """The one array of an ONNX .pb file, as its test data sets have them."""
    import onnx

    try:
        tensor = onnx.load_tensor_from_string(content)
        if onnx.external_data_helper.uses_external_data(tensor):
            raise ValueError("its values are in another file")
        return {str(tensor.name): onnx.numpy_helper.to_array(tensor)}
    # Protobuf, onnx and NumPy each have their own exceptions for a damaged file.
    except Exception as error:
        raise Error(f"{path}: cannot be read as an ONNX tensor: {error}") from error
