"""Values without a shape or a type, which take those of their input: text, raw bytes, or one number for all."""

import math
from dataclasses import dataclass

import numpy as np

from ... import Error
from ..shapes import Declared, Shape, fits, shown
from ..values import Array, is_integer
from .source import Wanted


@dataclass(frozen=True)
class Numbers:
    """Numbers from a text file: a table of them if its lines are of one length, or else a list."""

    origin: str
    array: Array
    remarks: list[str]

    def shape_for(self, name: str, declared: Declared) -> Shape:
        rows = self.array.shape
        own = (shape for shape in (rows, (1, *rows)) if fits(shape, declared))
        return next(own, None) or shape_holding(self.array.size, self.origin, name, declared)

    def values_for(self, wanted: Wanted) -> tuple[Array, list[str]]:
        values, info = self.array.reshape(wanted.info.shape), wanted.info
        if info.quantization and wanted.preparation.quantize:
            return wanted.quantized(values, self.origin), [*self.remarks, "quantized"]
        way_out = "; add -q if the file holds real values to quantize" if info.quantization else ""
        return _exactly(values, self.origin, wanted, way_out), self.remarks


@dataclass(frozen=True)
class Number:
    """One real number for every element of an input, as in `sr=16000`."""

    origin: str
    value: float

    def shape_for(self, name: str, declared: Declared) -> None:
        return None

    def values_for(self, wanted: Wanted) -> tuple[Array, list[str]]:
        values = np.full(wanted.info.shape, self.value)
        steps = ["in every element"] * (values.size > 1)
        if wanted.info.quantization:
            return wanted.quantized(values, self.origin), [*steps, "quantized"]
        return _exactly(values, self.origin, wanted), steps


@dataclass(frozen=True)
class Raw:
    """The bytes of a tensor, in row-major order and little-endian."""

    origin: str
    content: bytes

    def shape_for(self, name: str, declared: Declared) -> None:
        return None

    def values_for(self, wanted: Wanted) -> tuple[Array, list[str]]:
        info = wanted.info
        is_real = bool(info.quantization and wanted.preparation.quantize)
        dtype = np.dtype(np.float32) if is_real else info.dtype
        count, held = math.prod(info.shape), len(self.content) / dtype.itemsize
        if held != count:
            way_out = "; add -q if they are float32" if info.quantization and len(self.content) == 4 * count else ""
            raise Error(
                f"{self.origin} holds {len(self.content):,} bytes, or {held:,.10g} values of {dtype}, "
                f"but input {wanted.name!r} is {info} and takes {count:,}{way_out}"
            )
        if is_real:
            values = np.frombuffer(self.content, dtype).reshape(info.shape)
            return wanted.quantized(values, self.origin), ["raw float32", "quantized"]
        # Generated code counts on a Boolean being 0 or 1.
        values = np.frombuffer(self.content, np.uint8 if dtype.kind == "b" else dtype).astype(dtype, copy=False)
        return values.reshape(info.shape), [f"raw {dtype}"]


def shape_holding(count: int, origin: str, name: str, declared: Declared) -> Shape:
    """The declared shape, with its last open size chosen so that it holds `count` values."""
    if declared is None:
        return (count,)
    sizes = [size if isinstance(size, int) else 1 for size in declared]
    unit, open_axes = math.prod(sizes), [axis for axis, size in enumerate(declared) if not isinstance(size, int)]
    if len(set(open_axes) - {0}) > 1:
        raise Error(f"{origin} does not say how to shape its values for input {name!r}, {shown(declared)}; add --shape")
    if open_axes and unit and count % unit == 0:
        sizes[open_axes[-1]] = count // unit
    if math.prod(sizes) != count:
        takes = f"a multiple of {unit:,}" if open_axes else f"{unit:,}"
        raise Error(f"{origin} holds {count:,} values, but input {name!r} is {shown(declared)} and takes {takes}")
    return tuple(sizes)


def _exactly(values: Array, origin: str, wanted: Wanted, way_out: str = "") -> Array:
    """Floats may be rounded to the input's width. Any other change of a value is refused."""
    info = wanted.info
    with np.errstate(all="ignore"):
        array = values.astype(info.dtype)
    is_whole = is_integer(info) or info.dtype.kind == "b"
    if (changed := array != values if is_whole else np.isinf(array) != np.isinf(values)).any():
        raise Error(f"{origin}: {values[changed].flat[0]} does not fit input {wanted.name!r}, which is {info}{way_out}")
    return array
