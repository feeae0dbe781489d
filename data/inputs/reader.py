"""Finds out what kind of file an argument names, and reads it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from ... import Error
from ..files import as_text, read_bytes
from ..values import Array
from ..words import quoted
from .arrays import SIGNATURES, StoredArray, read_arrays, read_tensor_proto
from .flat import Filler, Number, Raw
from .source import MAX_BYTES, Source
from .text import is_number, parsed, read_numbers

Given: TypeAlias = tuple[str | None, Source]
"""A source, and the name of the input that it is for if that is said."""

MODEL_SUFFIXES = (".tflite", ".onnx", ".armnn")
RAW_SUFFIXES = (".raw", ".bin")
TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
KINDS = "an input is a picture, a .npy, .npz, .pb or .wav file, numbers in UTF-8, or raw bytes named .raw or .bin"


class Suggested(str):
    """An array's name in its file, which need not be right where the model has only one input."""


def split(argument: str) -> tuple[str | None, str]:
    """The two parts of `[NAME=]FILE`."""
    name, equals, file = argument.partition("=")
    return (name or None, file) if equals and not os.path.lexists(argument) else (None, argument)


def is_folder(argument: str) -> bool:
    _, file = split(argument)
    return bool(file) and Path(file).is_dir()


def read_argument(argument: str) -> list[Given]:
    name, text = split(argument)
    if name and is_number(text):
        return [(name, Number(parsed([text]).item()))]
    if name and text == "random":
        return [(name, Filler())]
    return read_file(Path(text), name)


def read_file(path: Path, name: str | None = None, skipped: Callable[[str], None] | None = None) -> list[Given]:
    """By its content where that has a signature, and otherwise by its suffix."""
    content = read_bytes(path, MAX_BYTES)
    if content.startswith(SIGNATURES):
        return _named_arrays(path, read_arrays(path, content), name)
    if path.suffix.lower() == ".pb":
        return _named_arrays(path, read_tensor_proto(path, content), name)
    return [(name, _single(path, content, skipped))]


def _single(path: Path, content: bytes, skipped: Callable[[str], None] | None) -> Source:
    if path.suffix.lower() in MODEL_SUFFIXES:
        raise Error(f"{path}: this is a model, not an input; give one model, before its inputs")
    if path.suffix.lower() in RAW_SUFFIXES:
        return Raw(str(path), content)
    if content.startswith(b"RIFF") and content[8:12] == b"WAVE":
        from .wav import read_sound

        return read_sound(path, content)
    if path.suffix.lower() in TEXT_SUFFIXES:
        return read_numbers(path, as_text(path, content), skipped)
    from .image_files import read_pictures

    if pictures := read_pictures(str(path), content):
        return pictures
    if b"\0" in content:
        raise Error(f"{path}: this kind of file is not known; {KINDS}")
    return read_numbers(path, as_text(path, content, KINDS), skipped)


def _named_arrays(path: Path, arrays: dict[str, Array], name: str | None) -> list[Given]:
    sources = {key: StoredArray(f"{path}[{key}]" if key else str(path), array) for key, array in arrays.items()}
    if name is None:
        # numpy.savez calls the arrays that it is given by position arr_0, arr_1 and so on.
        keys = (None if key in ("", f"arr_{index}") else Suggested(key) for index, key in enumerate(sources))
        return list(zip(keys, sources.values(), strict=True))
    if len(sources) > 1 and name not in sources:
        raise Error(f"{path}: none of its arrays ({quoted(sources)}) is named {name!r}")
    return [(name, sources.get(name) or next(iter(sources.values())))]
