"""Refuses arguments of the wrong type at the public functions, where the message can still give the way out."""

import os
import reprlib
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from types import UnionType

from .errors import InputError
from .graph import Graph


def check_type(name: str, value: object, kinds: type | UnionType, wanted: str) -> None:
    if not isinstance(value, kinds):
        raise InputError(f"{name} is {_described(value)}, but must be {wanted}")


def check_items(name: str, values: object, kinds: type | UnionType, wanted: str) -> None:
    """For a collection, which this goes through."""
    check_type(name, values, Iterable, wanted)
    assert isinstance(values, Iterable)
    for value in values:
        if not isinstance(value, kinds):
            raise InputError(f"{name} holds {_described(value)}, but must be {wanted}")


def check_graph(graph: object) -> None:
    check_type("graph", graph, Graph, "a Graph, which armnn.load(path) gives")


def check_tolerance(tolerance: object) -> None:
    check_type("tolerance", tolerance, Real | None, "a number")


def checked_path(path: str | os.PathLike[str]) -> Path:
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    check_type("path", name, str, "a file's name, as a str or a Path; a model in memory must be saved to a file first")
    if "\0" in name:
        raise InputError(f"the path {reprlib.repr(name)} holds a NUL character, which no file's name can")
    return Path(name)


def _described(value: object) -> str:
    """Short, since it may be a whole model."""
    return reprlib.repr(value) if isinstance(value, str | Real | None) else f"of type {type(value).__name__}"
