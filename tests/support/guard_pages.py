"""Puts CpuAcc's buffers between pages that cannot be touched, so that a stray access stops the process."""

import ctypes
import mmap
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from armnn.core.backends.cpu.host import loaded, workspace
from armnn.core.backends.cpu.image import assembly, weights
from armnn.core.backends.cpu.layout import ALIGNMENT, aligned
from armnn.core.sizes import Evaluator

PAGE = mmap.PAGESIZE
SLACK = ALIGNMENT
"""How far a kernel may read, but not write, beyond a constant or a buffer of the arena."""
POISON = 0xFF
"""NaN in every float type."""


def whole_pages(nbytes):
    return nbytes + -nbytes % PAGE


def forbid(memory, offset):
    """Makes one page fault on any access."""
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(PAGE), 0) == 0


def guarded_bytes(nbytes, at_end):
    """Bytes that begin just after a guard page, or end just before one."""
    size = whole_pages(nbytes)
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * PAGE, mmap.MAP_PRIVATE), np.uint8)
    forbid(memory, 0)
    forbid(memory, PAGE + size)
    return memory[PAGE + at_end * (size - nbytes) :][:nbytes]


class Guards:
    """Stands in for a program's allocations. `at_end` says which end of arguments and results meets a guard."""

    def __init__(self):
        self.at_end = True
        self.unused = []
        self._arenas = {}
        self._slots = []

    def empty(self, shape, dtype):
        memory = guarded_bytes(int(np.prod(shape)) * np.dtype(dtype).itemsize, self.at_end)
        memory[:] = POISON
        return memory.view(dtype).reshape(shape)

    def copy(self, array):
        copy = self.empty(array.shape, array.dtype)
        copy[...] = array
        return copy

    def plan_arena(self, lifetimes):
        """Pages of its own for each buffer. They take turns to lie at the start and at the end of them."""
        offsets, places, start = {}, [], 0
        for number, buffer in enumerate(lifetimes):
            needed = aligned(buffer.nbytes) + SLACK
            end = start + whole_pages(needed)
            offsets[buffer] = start if number % 2 else end - needed
            places.append((start, offsets[buffer], offsets[buffer] + buffer.nbytes, end))
            start = end + PAGE
        while start in self._arenas:
            start += PAGE
        self._arenas[start] = places
        return offsets, start

    def fit(self, space, extent):
        """Each slot of open size gets pages of its own, and lies at the same end of them as the arguments do."""
        self.check_slots()
        self._slots = []
        for sizes in Evaluator.of_sizes(space._schedule.slots).evaluate(extent.sizes):
            memory = guarded_bytes(aligned(max(sizes)) + SLACK, self.at_end)
            memory[:] = POISON
            self._slots.append((memory, max(sizes)))
        space._place_bases(extent.sizes, [memory.ctypes.data for memory, _ in self._slots])

    def check_slots(self):
        assert all((memory[used:] == POISON).all() for memory, used in self._slots), "a kernel wrote beyond a slot"

    def allocate_weights(self, nbytes):
        return guarded_bytes(aligned(nbytes) + SLACK, at_end=True)[:nbytes]

    def allocate(self, nbytes):
        """An arena is known by its size, since it is allocated only when a run needs it."""
        places = self._arenas.get(nbytes)
        if not places:
            return self.allocate_weights(nbytes)
        arena = guarded_bytes(nbytes, at_end=False)
        arena[:] = POISON
        for start, first, last, end in places:
            self.unused += [arena[start:first], arena[last:end]]
            forbid(arena, end)
        return arena


@contextmanager
def guard_pages():
    """Guards the networks that are compiled and run inside."""
    guards = Guards()
    numpy = SimpleNamespace(**vars(np) | {"empty": guards.empty})
    with (
        patch.object(loaded, "np", numpy),
        patch.object(assembly, "plan_arena", guards.plan_arena),
        patch.object(assembly, "plan_slots", lambda lifetimes: [[buffer] for buffer in lifetimes]),
        patch.object(workspace.Workspace, "fit", lambda space, extent: guards.fit(space, extent)),
        patch.object(weights, "allocate", guards.allocate_weights),
        patch.object(workspace, "allocate", guards.allocate),
    ):
        yield guards
    guards.check_slots()
    assert all((gap == POISON).all() for gap in guards.unused), "a kernel wrote beside a buffer of the arena"
