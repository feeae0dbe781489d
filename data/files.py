"""Opens the user's files, so that a failure is one line."""

from pathlib import Path

from .. import Error


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise Error(f"{path}: this is {'a folder' if path.is_dir() else 'a device or pipe'}, not a file")
        if (size := path.stat().st_size) > limit:
            raise Error(f"{path}: the file has {size:,} bytes, above the limit of {limit:,}")
        if not size:
            raise Error(f"{path}: the file is empty")
        return path.read_bytes()
    except OSError as error:
        raise Error(f"{path}: cannot be read: {error.strerror}") from error


def as_text(path: Path, content: bytes, way_out: str = "save it as UTF-8") -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Error(f"{path}: this is not UTF-8 text (at byte {error.start}); {way_out}") from error
