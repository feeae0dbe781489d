"""Keeps compiled code on disk. Whatever goes wrong with the cache only costs the time to compile again."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs

from ....errors import Error
from ....files import replacing

MAX_BYTES = 256 * 2**20
_DIGEST_BYTES = 32


def cached(description: str, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, unless this version of the generator has built the same description before."""
    folder = _private_folder()
    if folder is None:
        return build()
    name = hashlib.sha256(_generator_digest() + description.encode()).hexdigest()
    path = folder / f"{name}.code"
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if content[:_DIGEST_BYTES] == _seal(name, content[_DIGEST_BYTES:]):
            with contextlib.suppress(OSError):
                path.touch()
            return content[_DIGEST_BYTES:]
    code = build()
    with contextlib.suppress(OSError, Error):
        with replacing(path) as draft:
            draft.touch(0o600)
            draft.write_bytes(_seal(name, code) + code)
        _trim(folder)
    return code


def _seal(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).digest()


def _private_folder() -> Path | None:
    """Its files are executed, so it will not do if anyone else can write to it."""
    folder = Path(os.environ.get("ARMNN_CACHE") or platformdirs.user_cache_dir("armnn-tools"))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    shared = hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o022)
    return None if shared else folder


@functools.cache
def _generator_digest() -> bytes:
    """Of all of `core` and NumPy's version, since tables in the code come from CpuRef and the layers."""
    sources = sorted(Path(__file__).parents[3].rglob("*.py"))
    return hashlib.sha256(np.__version__.encode() + b"".join(source.read_bytes() for source in sources)).digest()


def _trim(folder: Path) -> None:
    """Drops what has gone unused the longest, down to the limit."""
    total, files = 0, [(path.stat(), path) for path in folder.glob("*.code")]
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
