"""A partition, ready to run: its code, its constants, its arena, and the tables that tie them together."""

import ctypes
import itertools
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ....errors import InputError
from ....tensor import INT64, UINT8, Array
from ...protocol import Executable, Timing
from ...views import Buffer, View
from ..kernels.indexed import FAULTS
from ..lowering import Plan
from .arena import ALIGNMENT, aligned, plan_arena
from .compiler import Library
from .dispatcher import Header, Task
from .helpers import Helpers, yield_address
from .pipelines import Call
from .schedule import Phase, schedule

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
_word_at = ctypes.c_size_t.from_address
_CONSTANTS, _ARENA, _FIRST_EXTERNAL = range(3)


class Program(Executable):
    """One native call runs it. The caller's arrays are read and written in place."""

    def __init__(self, plan: Plan, threads: int) -> None:
        scheduled = schedule(plan, threads)
        phases, self._work = [phase for phase, _ in scheduled], [work for _, work in scheduled]
        calls = [call for phase in phases for task in phase for call in task]
        self._results = [(view.shape, view.dtype) for view in plan.results]
        self._threads = min(threads, max(map(len, phases), default=1))
        self._helpers = Helpers(self._threads - 1) if self._threads > 1 else None

        externals = [view.buffer for view in (*plan.arguments, *plan.results)]
        places = {buffer: (base, 0) for base, buffer in enumerate(externals, _FIRST_EXTERNAL)}
        self._constants = _gather_constants((view.buffer for call in calls for view in call.operands), places)
        self.arena = _allocate_arena(phases, places)
        self._bases = (ctypes.c_int64 * (_FIRST_EXTERNAL + len(externals)))(
            *map(_address, (self._constants, self.arena))
        )
        self._faults = [
            (repr(node), self._constants[places[v.buffer][1] :][:24].view(INT64)) for node, v in plan.faults
        ]
        # Only now, when no weights are held twice any more, does LLVM take its share of memory.
        self._library = Library(list(dict.fromkeys(call.launch.routine for call in calls)), plan.target)
        self._run, self._help = (_Entry(self._library.address(name)) for name in ("run", "help"))
        self._tables = self._build_tables(phases, calls, places)
        self._header = _address(self._tables[0]) if phases else None

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        results = [np.empty(shape, dtype) for shape, dtype in self._results]
        self._bases[_FIRST_EXTERNAL:] = [_address(array) for array in (*arguments, *results)]
        if self._helpers:
            self._helpers.wake(self._help_with_runs)
        if self._header:
            self._run(self._header, 0)
        if self._faults and any(record[0] for _, record in self._faults):
            self._refuse_index()
        return results

    def timings(self, arguments: Sequence[Array]) -> list[Timing]:
        laps: list[float] = []
        stopwatch = ctypes.CFUNCTYPE(None)(lambda: laps.append(time.perf_counter()))
        self._tables[0][Header.STOPWATCH] = ctypes.cast(stopwatch, ctypes.c_void_p).value
        try:
            self(arguments)
        finally:
            self._tables[0][Header.STOPWATCH] = 0
        return [replace(work, seconds=float(time)) for work, time in zip(self._work, np.diff(laps), strict=True)]

    def _help_with_runs(self, thread: int) -> None:
        """A method, so that a helper keeps the program alive for as long as it reads its tables."""
        self._help(self._header, thread)

    def _refuse_index(self) -> None:
        layer, (kind, given, size) = next((layer, record.tolist()) for layer, record in self._faults if record[0])
        for _, record in self._faults:
            record[0] = 0
        raise InputError(f"{layer}: {FAULTS[kind].format(given, size)}")

    def _build_tables(
        self, phases: list[Phase], calls: list[Call], places: dict[Buffer, tuple[int, int]]
    ) -> list[Array]:
        """The header first, then all that it points to."""

        def locate(view: View) -> tuple[int, int]:
            base, offset = places[view.buffer]
            return base, offset + view.offset * view.dtype.itemsize

        operands = np.array([locate(view) for call in calls for view in call.operands], INT64)
        pointers = itertools.accumulate((16 * len(call.operands) for call in calls), initial=_address(operands))
        rows = zip(calls, pointers, strict=False)
        call_table = np.array(
            [(self._library.kernels[c.launch.routine], p, c.cells.start, c.cells.stop) for c, p in rows], INT64
        )
        bounds = np.cumsum([0, *(len(task) for phase in phases for task in phase)])
        tasks = _allocate(8 * Task.SIZE * (len(bounds) - 1)).view(INT64).reshape(-1, Task.SIZE)
        tasks[:, Task.FIRST_CALL], tasks[:, Task.END_CALL] = bounds[:-1], bounds[1:]
        phase_table = np.cumsum([0, *map(len, phases)], dtype=INT64)

        header = _allocate(8 * Header.SIZE).view(INT64)
        header[Header.BASES], header[Header.YIELD] = ctypes.addressof(self._bases), yield_address()
        header[Header.PHASES], header[Header.PHASE_COUNT] = _address(phase_table), len(phases)
        header[Header.TASKS], header[Header.CALLS] = _address(tasks), _address(call_table)
        header[Header.THREADS] = self._threads
        return [header, operands, call_table, tasks, phase_table]


def _address(array: Array) -> int:
    """As PyArray_DATA reads it, from the array's first field: `array.ctypes` takes longer than a small model."""
    return _word_at(id(array) + object.__basicsize__).value


def _allocate(nbytes: int) -> Array:
    """Aligned zeros, with room after them for the few bytes that a kernel may read beyond a buffer."""
    block = np.zeros(nbytes + 2 * ALIGNMENT, UINT8)
    return block[-_address(block) % ALIGNMENT :][:nbytes]


def _gather_constants(buffers: Iterable[Buffer], places: dict[Buffer, tuple[int, int]]) -> Array:
    """Moves the constants into one block in the order of their use, so that prefetching runs on into the next layer."""
    constants = [buffer for buffer in dict.fromkeys(buffers) if buffer.value is not None]
    block, offset = _allocate(sum(aligned(buffer.nbytes) for buffer in constants)), 0
    for buffer in constants:
        value, buffer.value, places[buffer] = np.asarray(buffer.value), None, (_CONSTANTS, offset)
        block[offset : offset + buffer.nbytes].view(value.dtype).reshape(value.shape)[...] = value
        offset += aligned(buffer.nbytes)
    return block


def _allocate_arena(phases: list[Phase], places: dict[Buffer, tuple[int, int]]) -> Array:
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for number, phase in enumerate(phases):
        for buffer in (view.buffer for task in phase for call in task for view in call.operands):
            if buffer not in places:
                lifetimes[buffer] = (lifetimes.get(buffer, (number,))[0], number)
    offsets, size = plan_arena(lifetimes)
    places.update((buffer, (_ARENA, offset)) for buffer, offset in offsets.items())
    return _allocate(size)
