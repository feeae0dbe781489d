"""The memory of a context: its own words, the native loop's control block and bases, the states, and the arena."""

import itertools
from enum import IntEnum

from ..image.image import Image
from ..layout import ALIGNMENT, Base, aligned


class Own(IntEnum):
    """The words of 64 bits that a context begins with."""

    WAKE = 0
    """A function that wakes the helpers, if there are any."""
    SCHEDULE = 1
    """The number of threads that its schedule is for."""
    ALLOCATION = 2
    HANDLES = 3
    """Where the helpers' pthread_t are."""
    HELPERS = 4
    NUMBERED = 5
    """How many helpers have taken a number."""
    SLEEPERS = 8
    SEMAPHORE = 16
    """Helpers sleep on it. No C library's sem_t is larger than its room here."""
    ERROR_TEXT = 32
    SIZE = 96


ERROR_TEXT_BYTES = 8 * (Own.SIZE - Own.ERROR_TEXT)


class ContextLayout:
    """Offsets in bytes."""

    def __init__(self, image: Image) -> None:
        self._schedules = image.schedules
        self.first_state = Base.FIRST_END + len(image.inputs)
        self.first_output = self.first_state + len(image.states)
        self.first_weights = self.first_output + len(image.outputs)
        control_words = max(schedule.control_words for schedule in image.schedules.values())
        words = (Own.SIZE, control_words, self.first_weights + len(image.weights))
        sizes = (*(8 * count for count in words), *(state.nbytes for state in image.states))
        self.control, self.bases, *self.states, self.arena = itertools.accumulate(map(aligned, sizes))

    def memory_bytes(self, threads: int) -> int:
        """With room to align it, and for what kernels may read beyond the arena."""
        return self.arena + self._schedules[threads].arena_bytes + 2 * ALIGNMENT
