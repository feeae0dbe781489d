"""Lets buffers that are never alive together share memory."""

from collections.abc import Mapping

import numpy as np

from ...views import Buffer

ALIGNMENT = 64


def aligned(nbytes: int) -> int:
    return nbytes + -nbytes % ALIGNMENT


def plan_arena(lifetimes: Mapping[Buffer, tuple[int, int]]) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset and the arena's size, from the first and last phase that uses each.

    The largest go first, each into the lowest gap that those alive with it leave.
    """
    buffers = sorted(lifetimes, key=lambda buffer: -buffer.nbytes)
    first, last = np.array([lifetimes[buffer] for buffer in buffers]).reshape(-1, 2).T.copy()
    starts, ends = np.zeros((2, len(buffers)), np.int64)
    for index, buffer in enumerate(buffers):
        rivals = np.flatnonzero((first[:index] <= last[index]) & (last[:index] >= first[index]))
        rivals = rivals[np.argsort(starts[rivals])]
        gap_starts = np.maximum.accumulate(np.append(0, ends[rivals]))
        fits = np.append(starts[rivals] - gap_starts[:-1] >= buffer.nbytes, True)
        starts[index] = gap_starts[fits.argmax()]
        ends[index] = starts[index] + aligned(buffer.nbytes)
    return dict(zip(buffers, starts.tolist(), strict=True)), int(ends.max(initial=0))
