"""Reads WAV files. Python's own `wave` reads neither floats nor the extensible header."""

import math
import struct
from pathlib import Path

import numpy as np

from ... import Error
from ..values import Array
from .sounds import Sound

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
WIDTHS = {PCM: (1, 2, 3, 4), FLOAT: (4, 8)}
MAX_CHUNKS = 1000
"""Chunks before the samples of a WAV file."""


def read_sound(path: Path, content: bytes) -> Sound:
    chunks = _chunks(path, content)
    header, data = chunks.get(b"fmt ", b""), chunks.get(b"data", b"")
    if len(header) < 16 or not data:
        raise Error(f"{path}: this WAV file has no format or no samples")
    kind, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header)
    kind, width = int.from_bytes(header[24:26], "little") if kind == EXTENSIBLE else kind, math.ceil(bits / 8)
    if width not in WIDTHS.get(kind, ()):
        raise Error(f"{path}: WAV format {kind} with {bits} bits is not supported; save it as 16-bit PCM")
    if not channels or len(data) % (channels * width):
        raise Error(f"{path}: {len(data):,} bytes are not whole samples of {bits} bits in {channels} channels")
    samples = np.frombuffer(data, f"<f{width}") if kind == FLOAT else _from_integers(data, width)
    return Sound.of(str(path), samples.reshape(-1, channels), rate)


def _chunks(path: Path, content: bytes) -> dict[bytes, bytes]:
    chunks: dict[bytes, bytes] = {}
    start = 12
    for _ in range(MAX_CHUNKS):
        if b"data" in chunks or start + 8 > len(content):
            break
        name, size = struct.unpack_from("<4sI", content, start)
        chunks[name] = content[start + 8 : start + 8 + size]
        # A recorder that writes to a pipe cannot go back to fill in the size, and leaves a huge one.
        if len(chunks[name]) < size < 2**31 - 2**16:
            raise Error(f"{path}: this WAV file is cut short, at {len(chunks[name]):,} of {size:,} bytes")
        start += 8 + size + size % 2
    return chunks


def _from_integers(data: bytes, width: int) -> Array:
    """Each sample goes to the top of a 32-bit integer. Only 8-bit ones are unsigned."""
    wide = np.zeros((len(data) // width, 4), np.uint8)
    wide[:, -width:] = np.frombuffer(data, np.uint8).reshape(-1, width) ^ (128 if width == 1 else 0)
    return np.asarray(wide.view("<i4").astype(np.float32) / 2**31)
