"""The enumerations and the operators' options, from the classes that the `tflite` package generates."""

import functools
import re
import struct
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from .tables import Table

# A vtable of four bytes, then the table that points back to it: every field reads as its default.
_EMPTY_TABLE = (struct.pack("<HHi", 4, 4, 4), 4)


class _Package:
    """Loads each class from its own module when it is first used. To import the package loads all 180, in 0.1 s."""

    def __getattr__(self, name: str) -> Any:
        package = find_spec("tflite")
        spec = package and PathFinder.find_spec(f"tflite.{name}", package.submodule_search_locations)
        if not (spec and spec.loader):
            raise AttributeError(f"the tflite package is not installed, or has no {name}")
        spec.loader.exec_module(module := module_from_spec(spec))
        setattr(self, name, getattr(module, name))
        return getattr(module, name)


tflite = _Package()


@functools.cache
def names_of(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


def listed(vector: Any) -> tuple[Any, ...]:
    """The numbers of a vector. The generated classes give 0 for one that is absent."""
    return tuple(vector.tolist()) if isinstance(vector, np.ndarray) else ()


def options_in(table: Table | None, kind: type) -> Any:
    """All the fields of a table of options, by the schema's own names. With no table they have their defaults."""
    instance = kind()
    instance.Init(*((table.source, table.position) if table else _EMPTY_TABLE))
    return SimpleNamespace(**{name: read(instance) for name, read in _accessors(kind).items()})


@functools.cache
def _accessors(kind: type) -> dict[str, FunctionType]:
    return {
        re.sub(r"(?<!^)(?=[A-Z])", "_", name.removesuffix("AsNumpy")).lower(): read
        for name, read in vars(kind).items()
        if isinstance(read, FunctionType) and read.__code__.co_argcount == 1 and not name.endswith(("Length", "IsNone"))
    }
