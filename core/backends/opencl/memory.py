"""Lets buffers that are never alive together take turns in one allocation.

One arena would be tighter, but a device's largest allocation may be only a quarter of its memory.
"""

import bisect
from collections.abc import Sequence

from ..views import Buffer


def share_memory(uses: Sequence[Sequence[Buffer]]) -> dict[Buffer, Buffer]:
    """The allocation for each buffer, from the buffers that each step in turn uses. Constants keep their own."""
    last_use = {buffer: step for step, buffers in enumerate(uses) for buffer in buffers}
    homes = {buffer: buffer for buffer in last_use if buffer.value is not None}
    free: list[Buffer] = []
    for step, used in enumerate(uses):
        buffers = [buffer for buffer in dict.fromkeys(used) if buffer.value is None]
        for buffer in buffers:
            if buffer not in homes:
                homes[buffer] = _take(free, buffer.nbytes)
        for buffer in buffers:
            if last_use[buffer] == step:
                bisect.insort(free, homes[buffer], key=_size)
    return homes


def _take(free: list[Buffer], nbytes: int) -> Buffer:
    """The smallest free allocation that is large enough, or else the largest, which grows."""
    home = free.pop(min(bisect.bisect_left(free, nbytes, key=_size), len(free) - 1)) if free else Buffer(0)
    home.nbytes = max(home.nbytes, nbytes)
    return home


def _size(buffer: Buffer) -> int:
    return buffer.nbytes
