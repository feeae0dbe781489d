"""Lets buffers that are never alive together share memory."""

from collections.abc import Mapping

import numpy as np

from ....sizes import bounds, estimate
from ....tensor import INT64, Array
from ...views import Buffer
from ..layout import aligned

GOOD_ENOUGH = 1.05
"""Times the most that is ever alive at once."""


def plan_arena(lifetimes: Mapping[Buffer, tuple[int, int]]) -> tuple[dict[Buffer, int], int]:
    """Each buffer's offset and the arena's size, from the first and last phase that uses each.

    One of open size gets room for the largest that it can be.
    """
    first, last = np.array(list(lifetimes.values()), INT64).reshape(-1, 2).T
    sizes = np.array([aligned(bounds(buffer.nbytes)[1]) for buffer in lifetimes], INT64)
    alive = np.zeros(last.max(initial=0) + 2)
    np.add.at(alive, np.append(first, last + 1), np.append(sizes, -sizes))
    alive = alive.cumsum()
    crowding = np.array([alive[start : end + 1].max() for start, end in lifetimes.values()])
    plans = []
    # No one order suits every model. The last key of each is the first to count.
    for keys in ((-sizes,), (-sizes, -crowding), (-sizes, first), (-sizes, -last), (-sizes * (last - first + 1),)):
        order, starts = np.lexsort(keys), np.empty_like(sizes)
        starts[order] = _lowest_gaps(sizes[order], first[order], last[order])
        plans.append((dict(zip(lifetimes, starts.tolist(), strict=True)), int((starts + sizes).max(initial=0))))
        if plans[-1][1] <= GOOD_ENOUGH * alive.max():
            break
    return min(plans, key=lambda plan: plan[1])


def plan_slots(lifetimes: Mapping[Buffer, tuple[int, int]]) -> list[list[Buffer]]:
    """Groups buffers of open size, the largest first. A run makes each group's slot as large as its largest."""
    slots: list[tuple[list[Buffer], set[int]]] = []
    for buffer in sorted(lifetimes, key=lambda buffer: -estimate(buffer.nbytes)):
        first, last = lifetimes[buffer]
        alive = range(first, last + 1)
        slot = next((slot for slot in slots if slot[1].isdisjoint(alive)), None)
        if slot is None:
            slots.append(slot := ([], set()))
        slot[0].append(buffer)
        slot[1].update(alive)
    return [buffers for buffers, _ in slots]


def _lowest_gaps(sizes: Array, first: Array, last: Array) -> Array:
    """Puts each buffer in turn into the lowest gap that those alive with it leave."""
    starts = np.zeros_like(sizes)
    for index, size in enumerate(sizes):
        rivals = np.flatnonzero((first[:index] <= last[index]) & (last[:index] >= first[index]))
        rivals = rivals[np.argsort(starts[rivals])]
        gap_starts = np.maximum.accumulate(np.append(0, starts[rivals] + sizes[rivals]))
        starts[index] = gap_starts[np.append(starts[rivals] - gap_starts[:-1] >= size, True).argmax()]
    return starts
