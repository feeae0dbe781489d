"""The files of a folder, in a fixed order."""

from collections.abc import Iterator
from pathlib import Path

from ... import Error

CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
"""What file managers leave behind, and hide by other means than a dot."""


def files_in(folder: Path) -> list[Path]:
    """In order of their names, those of inner and linked folders too, without hidden ones."""
    try:
        files = list(_walk(folder))
    except OSError as error:
        raise Error(f"{error.filename}: cannot be read as a folder: {error.strerror}") from error
    if not files:
        raise Error(f"{folder}: this folder holds no file")
    return files


def _walk(top: Path) -> Iterator[Path]:
    waiting: list[tuple[Path, frozenset[Path]]] = [(top, frozenset())]
    while waiting:
        folder, above = waiting.pop()
        # A link to a folder that it lies in would lead round in a circle.
        if (actual := folder.resolve()) in above:
            continue
        entries = sorted(entry for entry in folder.iterdir() if not _is_hidden(entry.name))
        folders = [entry for entry in entries if entry.is_dir()]
        yield from sorted(set(entries).difference(folders))
        waiting += [(inner, above | {actual}) for inner in reversed(folders)]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER
