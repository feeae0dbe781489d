"""The threads that help with runs. They spin in native code between runs that follow closely, and else sleep here."""

import ctypes
import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


def yield_address() -> int:
    """Of the system's function that gives the core to another thread."""
    function = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="armnn")


class Helpers:
    def __init__(self, count: int) -> None:
        self._process = os.getpid()
        self._at_work: list[Future[None] | None] = [None] * count

    def wake(self, help_with_runs: Callable[[int], None]) -> None:
        """Sets every helper that has gone to sleep to work again. The run does not wait for them."""
        if self._process != os.getpid():
            self._process, self._at_work = os.getpid(), [None] * len(self._at_work)
        for index, future in enumerate(self._at_work):
            if future is None or future.done():
                try:
                    self._at_work[index] = _pool(self._process).submit(help_with_runs, index + 1)
                except RuntimeError:  # No thread can be started, or Python is exiting: the caller works alone.
                    return
