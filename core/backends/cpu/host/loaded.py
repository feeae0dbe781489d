"""An Image in this process, ready to run."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....tensor import Array
from ...protocol import Executable, Timing
from ..image.image import Image
from .library import Library
from .workspace import Workspace


class LoadedImage(Executable):
    """The caller's arrays are read and written in place. Callers that come at the same time get a Workspace each."""

    is_reentrant = True

    def __init__(self, image: Image, code: bytes) -> None:
        self.image = image
        ((threads, self._schedule),) = image.schedules.items()
        self._threads = max(1, min(threads, self._schedule.most_tasks))
        self._library = Library(code)
        self._results = [(info.shape, info.dtype) for info in image.outputs]
        self._idle: list[Workspace] = []

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        results = [np.empty(shape, dtype) for shape, dtype in self._results]
        self.run_in_place(arguments, results)
        return results

    def run_in_place(self, arguments: Sequence[Array], results: Sequence[Array]) -> None:
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self.new_workspace()
        workspace.run((*arguments, *results))
        self._idle.append(workspace)  # One that was interrupted is in the middle of a run, and is dropped.

    def new_workspace(self) -> Workspace:
        return Workspace(self.image, self._schedule, self._library, self._threads)

    def timings(self, arguments: Sequence[Array]) -> list[Timing]:
        """The steps that ran. Those of a loop are summed over its turns."""
        inputs = len(self.image.inputs)
        states = [state.copy() for state in arguments[inputs:]]
        ends = (*arguments[:inputs], *states, *(np.empty(shape, dtype) for shape, dtype in self._results))
        workspace = self._idle.pop() if self._idle else self.new_workspace()
        laps = [(-1, time.perf_counter())]
        workspace.run_watched(ends, lambda step: laps.append((step, time.perf_counter())))
        self._idle.append(workspace)
        steps, times = np.array(laps).T
        seconds, turns = (np.bincount(steps[1:].astype(int), weights) for weights in (np.diff(times), None))
        return [
            replace(
                work, seconds=float(taken), multiplies=work.multiplies * count, moved_bytes=work.moved_bytes * count
            )
            for work, taken, count in zip(self._schedule.work, seconds, turns.tolist(), strict=False)
            if count and work.kernel
        ]
