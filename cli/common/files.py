"""Guards the user's files against what a command writes."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from ... import Error, replacing


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def refuse_to_replace(read: Iterable[Path | None], written: Iterable[Path | None]) -> None:
    """A slip on the command line must not cost the user a file, under whatever name or link it is reached."""
    outputs: dict[object, Path] = {}
    for path in filter(None, written):
        if (identity := _identity(path)) in outputs and str(path) != os.devnull:
            raise Error(f"{path}: two results would be written to this file; give each a file of its own")
        outputs[identity] = path
    for source in filter(None, read if outputs else ()):
        if output := outputs.get(_identity(source)):
            alias = "" if output.absolute() == source.absolute() else f" as {source}"
            raise Error(f"{output}: the command reads this file{alias}; name another file to write")


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def refuse_other_format(role: str, path: Path | None, suffixes: Sequence[str]) -> None:
    """A name must not promise a format that the file does not have. In `net_1.0`, the dot starts no suffix."""
    suffix = path.suffix.lower() if path else ""
    if suffix[1:2].isalpha() and suffix not in suffixes:
        raise click.UsageError(f"{path} would not be a {suffix} file; {role} ends in {' or '.join(suffixes)}")
