"""Values without a shape or a type, which take those of their input: text, raw bytes, one number, or noise."""

import math
from dataclasses import dataclass

import numpy as np

from ... import Error
from ..shapes import Declared, Shape, fits, holding, shown
from ..values import Array, is_integer, random_values
from ..words import counted
from .source import Feed, Wanted


@dataclass(frozen=True)
class Numbers:
    """Numbers from a text file."""

    origin: str
    array: Array
    """A table, whose rows and columns must fit the input, or a list, which only has to be long enough."""
    remarks: list[str]
    fault: str = ""
    """How the lines of a list differ in length, if they do."""
    is_wrapped: bool = False
    """Whether the lines may be one sample's list, broken at a margin."""
    has_free_lines: bool = False
    """As for ExecuteNetwork, which reads any lines as a list of the input's size."""

    def shape_for(self, name: str, declared: Declared) -> Shape:
        least = tuple(size if isinstance(size, int) else 1 for size in declared or ())
        is_one_sample = len(least) < 2 or least[0] == 1
        if math.prod(least) == self.array.size and (self.has_free_lines or (self.is_wrapped and is_one_sample)):
            return least
        if self.fault:
            raise Error(f"{self.origin}: {self.fault}; give every row the same length, or put all on one line")
        own = (shape for shape in (self.array.shape, (1, *self.array.shape)) if fits(shape, declared))
        if shape := next(own, None):
            return shape
        assert declared is not None
        if self.array.ndim == 1:
            return _shape_of_list(self.array.size, self.origin, name, declared)
        return _shape_of_table(self.array.shape, self.origin, name, declared)

    def feed(self, wanted: Wanted) -> Feed:
        values, info = self.array.reshape(wanted.info.shape), wanted.info
        if info.quantization and wanted.settings.quantize_input:
            return Feed(wanted.quantized(values, self.origin), self, [*self.remarks, "quantized"])
        way_out = "; add -q if the file holds real values to quantize" if info.quantization else ""
        return Feed(_exactly(values, self.origin, wanted, way_out), self, self.remarks)


@dataclass(frozen=True)
class Number:
    """One real number for every element of an input, as in `sr=16000`."""

    value: float

    @property
    def origin(self) -> str:
        return f"the number {self.value}"

    def shape_for(self, name: str, declared: Declared) -> None:
        return None

    def feed(self, wanted: Wanted) -> Feed:
        values = np.full(wanted.info.shape, self.value)
        steps = ["in every element"] * (values.size > 1)
        if wanted.info.quantization:
            return Feed(wanted.quantized(values, self.origin), self, [*steps, "quantized"])
        return Feed(_exactly(values, self.origin, wanted), self, steps)


@dataclass(frozen=True)
class Filler:
    """Seeded noise or zeros, for timing a model."""

    zeros: bool = False
    origin: str = ""

    def shape_for(self, name: str, declared: Declared) -> None:
        return None

    def feed(self, wanted: Wanted) -> Feed:
        info, seed = wanted.info, wanted.settings.seed
        if self.zeros:
            return Feed(np.zeros(info.shape, info.dtype), self, ["zeros"])
        index = list(wanted.interface.inputs).index(wanted.name)
        return Feed(random_values(info, (seed, index)), self, ["random values", f"seed {seed}"])


@dataclass(frozen=True)
class Raw:
    """The bytes of a tensor, in row-major order and little-endian."""

    origin: str
    content: bytes

    def shape_for(self, name: str, declared: Declared) -> None:
        return None

    def feed(self, wanted: Wanted) -> Feed:
        info = wanted.info
        is_real = bool(info.quantization and wanted.settings.quantize_input)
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
            return Feed(wanted.quantized(values, self.origin), self, ["raw float32", "quantized"])
        # Generated code counts on a Boolean being 0 or 1.
        values = np.frombuffer(self.content, np.uint8 if dtype.kind == "b" else dtype).astype(dtype, copy=False)
        return Feed(values.reshape(info.shape), self, [f"raw {dtype}"])


def _shape_of_list(count: int, origin: str, name: str, declared: tuple[int | str | None, ...]) -> Shape:
    if sum(not isinstance(size, int) for size in declared[1:]) > 1:
        raise Error(f"{origin} does not say how to shape its values for input {name!r}, {shown(declared)}; add --shape")
    if (shape := holding(count, declared)) is not None:
        return shape
    fixed = [size for size in declared if isinstance(size, int)]
    takes = "a multiple of " * (len(fixed) < len(declared)) + f"{math.prod(fixed):,}"
    raise Error(f"{origin} holds {count:,} values, but input {name!r} is {shown(declared)} and takes {takes}")


def _shape_of_table(table: Shape, origin: str, name: str, declared: tuple[int | str | None, ...]) -> Shape:
    rows, columns = table
    if shape := _split(rows, columns, declared):
        return shape
    if 1 in table and (shape := _split(1, rows * columns, declared)):
        return shape  # One sample may stand in a column.
    if _split(rows, columns - 1, declared):
        way_out = "remove the one column that is no input, such as row numbers or the labels"
    elif _split(columns, rows, declared):
        way_out = "it would fit with rows and columns swapped, so transpose it"
    else:
        way_out = "a row holds one sample or runs along the last axis, and a plain list goes on one line"
    size = f"{counted(rows, 'row')} of {counted(columns, 'column')}"
    raise Error(f"{origin} is a table of {size}, but input {name!r} is {shown(declared)}; {way_out}")


def _split(rows: int, columns: int, declared: tuple[int | str | None, ...]) -> Shape | None:
    """The shape whose first axes count the rows, and whose other axes count the columns."""
    for axis in range(1, len(declared)) or (0, 1):
        outer, inner = declared[:axis], declared[axis:]
        # Only the outer axes may have a batch, and one open size on each side is all that a count can decide.
        open_sizes = [sum(not isinstance(size, int) for size in side) for side in (outer[1:], inner)]
        if max(open_sizes) > 1:
            continue
        first, last = holding(rows, outer), holding(columns, inner)
        if first is not None and last is not None and columns:
            return first + last
    return None


def _exactly(values: Array, origin: str, wanted: Wanted, way_out: str = "") -> Array:
    """Floats may be rounded to the input's width. Any other change of a value is refused."""
    info = wanted.info
    with np.errstate(all="ignore"):
        array = values.astype(info.dtype)
    is_whole = is_integer(info) or info.dtype.kind == "b"
    if (changed := array != values if is_whole else np.isinf(array) != np.isinf(values)).any():
        raise Error(f"{origin}: {values[changed].flat[0]} does not fit input {wanted.name!r}, which is {info}{way_out}")
    return array
