"""Opens the user's files, so that a failure is one line and never leaves half a file."""

from pathlib import Path

from ... import Error, replacing


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def refuse_to_replace(model: Path, *written: Path | None) -> None:
    """A slip on the command line must not cost the user a model."""
    for path in written:
        if path and path.exists() and model.exists() and path.samefile(model):
            raise Error(f"{path}: this is the model itself; name another file to write")
