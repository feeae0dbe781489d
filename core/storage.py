"""Pickles whose arrays lie beside them in the file, and are mapped from it, so that they take no memory until read."""

import io
import mmap
import os
import pickle
import struct
import zlib
from contextlib import suppress
from typing import IO, Any, TypeVar

import numpy as np

from .tensor import UINT8, Array

ALIGNMENT = 64
"""Of each array. So many bytes may also be read after it."""
SMALLEST_MAPPED = 2**20
"""Smaller files are read, since each map keeps a file open."""
LARGE_FILES = "/var/tmp"
"""Unlike /tmp, this is on a disk by convention."""

_TRAILER = struct.Struct("<QI")
"""Where the pickle begins, and a checksum of the label and of all before this."""

Stored = TypeVar("Stored")


def allocate(nbytes: int) -> Array:
    """Aligned zeros, with room after them for the few bytes that a kernel may read beyond a buffer."""
    block = np.zeros(nbytes + 2 * ALIGNMENT, UINT8)
    return block[-block.ctypes.data % ALIGNMENT :][:nbytes]


def write(file: IO[bytes], value: object, label: str = "") -> None:
    writer = _Writer(file, label)
    writer.dump(value)
    start = writer.append(writer.text.getvalue())
    file.write(_TRAILER.pack(start, writer.checksum))
    file.flush()


def is_whole(file: IO[bytes], label: str = "") -> bool:
    """Whether it is what was written under this label."""
    left = file.seek(0, os.SEEK_END) - _TRAILER.size
    checksum = zlib.crc32(label.encode())
    file.seek(0)
    while left > 0 and (piece := file.read(min(left, 2**18))):
        checksum = zlib.crc32(piece, checksum)
        left -= len(piece)
    return left == 0 and _TRAILER.unpack(file.read())[1] == checksum


def read(file: IO[bytes]) -> Any:
    """Only for a file that this user wrote: unpickling runs code."""
    size = file.seek(0, os.SEEK_END)
    if size >= SMALLEST_MAPPED:
        content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), UINT8)
    else:
        file.seek(0)
        content = allocate(size)
        content[:] = np.frombuffer(file.read(), UINT8)
        content.flags.writeable = False
    start, _ = _TRAILER.unpack(content[-_TRAILER.size :].tobytes())
    return _Reader(content, start).load()


def out_of_memory(value: Stored) -> Stored:
    """A copy whose arrays are in a file without a name. Without room on a disk, the value itself has to do."""
    import tempfile  # Slow to import, and most runs do without it.

    folder = None if "TMPDIR" in os.environ or not os.access(LARGE_FILES, os.W_OK) else LARGE_FILES
    with suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
        write(file, value)
        value = read(file)
    return value


def is_mapped(array: Array) -> bool:
    whole = _whole(array)
    return isinstance(getattr(whole.base, "obj", None), mmap.mmap) and not whole.flags.writeable


def forget_pages(array: Array) -> None:
    """Takes a mapped array out of this process's memory until it is read again. Any other array is left alone."""
    if array.size and is_mapped(array) and hasattr(mmap, "MADV_DONTNEED"):
        whole: Any = _whole(array)
        first, end = (address - whole.ctypes.data for address in np.lib.array_utils.byte_bounds(array))
        first -= first % mmap.PAGESIZE
        whole.base.obj.madvise(mmap.MADV_DONTNEED, first, end - first)


def _whole(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class _Writer(pickle.Pickler):
    def __init__(self, file: IO[bytes], label: str) -> None:
        self.text = io.BytesIO()
        super().__init__(self.text, pickle.HIGHEST_PROTOCOL)
        self.checksum = zlib.crc32(label.encode())
        self._file = file
        self._written: dict[int, tuple[Array, object]] = {}

    def persistent_id(self, value: object) -> object:
        if type(value) is not np.ndarray or value.dtype.hasobject:
            return None
        if id(value) not in self._written:
            # An axis that only repeats its values stays so.
            distinct = value[(*(slice(None if stride else 1) for stride in value.strides), ...)]
            start = self.append(np.ravel(distinct).view(UINT8).data)
            forget_pages(value)
            self._written[id(value)] = value, (start, value.dtype, distinct.shape, value.shape)
        return self._written[id(value)][1]

    def append(self, content: bytes | memoryview) -> int:
        """Returns where it begins."""
        start = self._file.tell()
        for piece in (content, bytes(ALIGNMENT + -len(content) % ALIGNMENT)):
            self._file.write(piece)
            self.checksum = zlib.crc32(piece, self.checksum)
        return start


class _Reader(pickle.Unpickler):
    def __init__(self, content: Array, start: int) -> None:
        super().__init__(io.BytesIO(content[start:].data))
        self._content = content

    def persistent_load(self, place: Any) -> Array:
        start, dtype, distinct, shape = place
        array: Array = np.ndarray(distinct, dtype, self._content, start)
        return array if distinct == shape else np.broadcast_to(array, shape)
