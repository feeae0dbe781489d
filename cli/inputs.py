"""Matches the command line's `[NAME=]FILE` arguments with a model's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from .. import Error, TensorInfo
from .arrays import MAX_BYTES, SIGNATURES, Number, StoredArray, read_arrays
from .files import read_bytes
from .options import Shapes
from .shapes import Declared, Shape, by_name
from .text import counted, quoted
from .values import Array, random_values


class Source(Protocol):
    """Where one input's values come from."""

    @property
    def origin(self) -> str: ...

    def shape_for(self, name: str, declared: Declared) -> Shape | None:
        """The shape to load the model with, if the source has a say in it."""

    def values_for(self, name: str, info: TensorInfo) -> tuple[Array, list[str]]:
        """The array to feed, and in words each step that made it."""


@dataclass(frozen=True)
class Reading:
    """How the user wants files to be understood."""

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    quantize: bool = False


@dataclass(frozen=True)
class Feed:
    """One input's values. Without an origin they are random."""

    array: Array
    origin: str | None
    steps: list[str] = field(default_factory=list)


class Inputs:
    """Reads the files at once, since they may decide the shapes with which the model is loaded."""

    def __init__(self, arguments: Sequence[str], shapes: Shapes, reading: Reading) -> None:
        self._sources = [pair for argument in arguments for pair in _read(argument, reading)]
        self._shapes = shapes
        self._bound: dict[str, Source] = {}
        if (reading.mean or reading.std) and all(isinstance(s, StoredArray | Number) for _, s in self._sources):
            raise Error("--mean and --std apply to pictures, and none was given")

    def choose_shapes(self, declared: Mapping[str, Declared]) -> dict[str, Shape]:
        """For `load`: the shapes that were given, else those of the files."""
        self._bound = self._bind(list(declared))
        shapes = by_name(self._shapes, declared)
        for name, source in self._bound.items():
            if (shape := source.shape_for(name, shapes.get(name, declared[name]))) is not None:
                shapes[name] = shape
        return shapes

    def feeds(self, inputs: Mapping[str, TensorInfo], seed: int) -> dict[str, Feed]:
        feeds = {}
        for index, (name, info) in enumerate(inputs.items()):
            if source := self._bound.get(name):
                array, steps = source.values_for(name, info)
                feeds[name] = Feed(array, source.origin, steps)
            else:
                feeds[name] = Feed(random_values(info, (seed, index)), None, [f"seed {seed}"])
        return feeds

    def _bind(self, names: list[str]) -> dict[str, Source]:
        """Sources without a name take the inputs that are left, in the model's order."""
        bound: dict[str, Source] = {}
        unnamed = []
        for name, source in self._sources:
            if name in bound:
                raise Error(f"input {name!r} is given twice, by {bound[name].origin} and by {source.origin}")
            if name in names:
                bound[name] = source
            elif name is None or (isinstance(name, _Suggested) and len(names) == 1):
                unnamed.append(source)
            else:
                raise Error(f"{source.origin} is given for {str(name)!r}, but the inputs are {quoted(names)}")
        left = [name for name in names if name not in bound]
        if len(unnamed) > len(left):
            origins = quoted(source.origin for _, source in self._sources)
            raise Error(f"the model has {counted(len(names), 'input')} ({quoted(names)}), but was given {origins}")
        return bound | dict(zip(left, unnamed, strict=False))


class _Suggested(str):
    """An array's name in an archive, which need not be right where the model has only one input."""


def _read(argument: str, reading: Reading) -> list[tuple[str | None, Source]]:
    """The sources in one argument, each with the input that it is for, if that is said."""
    before, equals, after = argument.partition("=")
    name, text = (before, after) if equals and not Path(argument).exists() else (None, argument)
    if name and (number := _number(text)) is not None:
        return [(name, Number(f"the number {text}", number))]
    path = Path(text)
    content = read_bytes(path, MAX_BYTES)
    if not content.startswith(SIGNATURES):
        from .images import Picture, read_image  # Pillow is imported only for pictures.

        return [(name, Picture(text, read_image(path, content), reading.mean, reading.std))]
    arrays = {
        key: StoredArray(f"{text}[{key}]" if key else text, array, reading.quantize)
        for key, array in read_arrays(path, content).items()
    }
    if name is None:
        # numpy.savez calls the arrays that it is given by position arr_0, arr_1 and so on.
        keys = (None if key in ("", f"arr_{index}") else _Suggested(key) for index, key in enumerate(arrays))
        return list(zip(keys, arrays.values(), strict=True))
    if len(arrays) > 1 and name not in arrays:
        raise Error(f"{path}: none of its arrays ({quoted(arrays)}) is named {name!r}")
    return [(name, arrays.get(name) or next(iter(arrays.values())))]


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
