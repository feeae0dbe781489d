"""Gathers the constants that kernels read into one block."""

import zlib
from collections.abc import Iterable

import numpy as np

from ....tensor import UINT8, Array
from ...views import Buffer
from ..layout import ALIGNMENT, aligned


def allocate(nbytes: int) -> Array:
    """Aligned zeros, with room after them for the few bytes that a kernel may read beyond a buffer."""
    block = np.zeros(nbytes + 2 * ALIGNMENT, UINT8)
    return block[-block.ctypes.data % ALIGNMENT :][:nbytes]


def gather_weights(buffers: Iterable[Buffer]) -> tuple[Array, dict[Buffer, int]]:
    """The block, and each constant's offset. The buffers give up their values, so that none is held twice.

    They lie in the order of their use, so that prefetching runs on into the next layer. Equal ones share a place.
    """
    twins = _twins(buffer for buffer in dict.fromkeys(buffers) if buffer.value is not None)
    block = allocate(sum(aligned(first.nbytes) for first in twins))
    offsets: dict[Buffer, int] = {}
    offset = 0
    for first, equals in twins.items():
        block[offset : offset + first.nbytes] = _bytes_of(first)
        for buffer in equals:
            buffer.value = None
            offsets[buffer] = offset
        offset += aligned(first.nbytes)
    return block, offsets


def _twins(constants: Iterable[Buffer]) -> dict[Buffer, list[Buffer]]:
    """For the first with each content, all that have it."""
    twins: dict[Buffer, list[Buffer]] = {}
    by_checksum: dict[int, Buffer] = {}
    for buffer in constants:
        content = _bytes_of(buffer)
        first = by_checksum.setdefault(zlib.crc32(content.data), buffer)
        is_twin = first is buffer or np.array_equal(_bytes_of(first), content)
        twins.setdefault(first if is_twin else buffer, []).append(buffer)
    return twins


def _bytes_of(buffer: Buffer) -> Array:
    return np.ravel(np.asarray(buffer.value)).view(UINT8)
