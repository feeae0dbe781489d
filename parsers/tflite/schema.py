"""Safe use of the classes generated from TfLite's schema, which verify nothing."""

import functools
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
from flatbuffers.number_types import Int32Flags

from ...core.errors import FormatError

# A vtable of four bytes, then the table that points back to it: every field reads as its default.
_EMPTY_TABLE = (struct.pack("<HHi", 4, 4, 4), 4)


@contextmanager
def reading() -> Iterator[None]:
    """Turns whatever a wild offset makes the flatbuffers library raise into a refusal."""
    try:
        yield
    except (struct.error, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise FormatError("the file is damaged or cut short; copy or convert it again") from error


@functools.cache
def names_of(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


def listed(vector: Any) -> tuple[Any, ...]:
    """The numbers from a generated `AsNumpy` accessor, which gives 0 for a vector that is absent."""
    return tuple(vector.tolist()) if isinstance(vector, np.ndarray) else ()


def opened(kind: type, table: Any) -> Any:
    """A member of a union as the generated class `kind`. With no table it has all its defaults."""
    instance = kind()
    instance.Init(*((table.Bytes, table.Pos) if table else _EMPTY_TABLE))
    return instance


def field_at(instance: Any, slot: int) -> int:
    """A 32-bit field that the `tflite` package lacks, by its place in its table; 0 if it is absent."""
    return int(instance._tab.GetSlot(4 + 2 * slot, 0, Int32Flags))


def fields_of(instance: Any) -> Any:
    """All the fields of a table of options, by the schema's own names."""
    kind: type = type(instance)
    return SimpleNamespace(**{name: read(instance) for name, read in _accessors(kind).items()})


@functools.cache
def _accessors(kind: type) -> dict[str, FunctionType]:
    return {
        re.sub(r"(?<!^)(?=[A-Z])", "_", name.removesuffix("AsNumpy")).lower(): read
        for name, read in vars(kind).items()
        if isinstance(read, FunctionType) and read.__code__.co_argcount == 1 and not name.endswith(("Length", "IsNone"))
    }
