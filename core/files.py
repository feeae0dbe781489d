"""The one way in which files are written: whole or not at all."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .arguments import checked_path
from .errors import Error

# These end a process without unwinding it, unless it handles them. Windows has no SIGHUP.
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_draft_folders: set[Path] = set()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a draft of the same name to write, which takes the place of `path` only if the block ends well.

    A link is followed, and a file that is replaced keeps its mode and owner. Every failure to write is an Error.
    """
    destination = Path(os.path.realpath(checked_path(path)))
    try:
        if os.path.lexists(destination) and not destination.is_file():
            raise Error(f"{path}: cannot be written: it is not a file; name the file to write")
        with _tidy_ending(), _private_folder(destination.parent) as folder:
            draft = folder / Path(path).name
            try:
                yield draft
            except Error as error:
                error.args = (str(error).replace(str(draft), str(path)),)
                raise
            if destination.exists():
                _inherit_access(draft, destination.stat())
            draft.replace(destination)
    except OSError as error:
        raise Error(f"{path}: cannot be written: {error.strerror or error}") from error


def _inherit_access(draft: Path, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # Anyone may choose among their own groups, but only root may give a file away.
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    if draft.stat().st_mode != old.st_mode:  # Some file systems have one mode for all, and refuse to set it.
        draft.chmod(old.st_mode & 0o777)


@contextmanager
def _private_folder(parent: Path) -> Iterator[Path]:
    """Beside the destination, since a rename is atomic only within a file system. Nobody else can read a draft."""
    folder = parent / f".armnn-{os.urandom(8).hex()}"
    _draft_folders.add(folder)
    try:
        folder.mkdir(0o700)
        yield folder
    finally:
        _remove(folder)
        _draft_folders.remove(folder)


def _remove(folder: Path) -> None:
    import shutil  # Slow to import, and most programs write nothing.

    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _tidy_ending() -> Iterator[None]:
    """Makes a signal that would end the process remove the drafts first. A program's own handlers stay."""
    may_handle = threading.current_thread() is threading.main_thread()
    unhandled = [number for number in _ENDING_SIGNALS if may_handle and signal.getsignal(number) is signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, _end)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _end(number: int, frame: object) -> None:
    for folder in list(_draft_folders):
        _remove(folder)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process is not ended by a signal that it does not handle.
