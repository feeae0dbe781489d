"""The native loop that runs a program, on the calling thread and on any helpers that happen to be awake.

A program is phases of tasks, and a task is a list of kernel calls. Threads claim the tasks of a phase, each
starting with its own, and wait until all are done. Since anyone may take any task, a helper that sleeps, or
that a fork left behind, delays nothing. All counters only grow, so a helper that comes late claims nothing.
"""

from enum import IntEnum
from typing import Any

from llvmlite import ir

from ....tensor import INT64
from ..codegen.emitter import Emitter
from ..codegen.memory import POINTER, Pointer
from ..codegen.target import Target
from ..codegen.values import Value, call, llvm_type

WORD = llvm_type(INT64)
SPINS_BEFORE_YIELDING = 2000
SPINS_BEFORE_SLEEPING = 4000


class Header(IntEnum):
    """The words of a program's control block. The two that change have cache lines of their own."""

    BASES = 0
    PHASES = 1
    """Where each phase's tasks begin, and where the last one's end."""
    PHASE_COUNT = 2
    TASKS = 3
    CALLS = 4
    """Four words for each: kernel, operands, first cell, end."""
    YIELD = 5
    """A function that gives the core to another thread."""
    STOPWATCH = 6
    """While profiling, a function to call before the first phase and after each."""
    THREADS = 7
    RUNS = 8
    FINISHED_TASKS = 16
    SIZE = 24


class Task(IntEnum):
    """The words of a task, which fills a cache line."""

    CLAIMED_IN_RUN = 0
    FIRST_CALL = 1
    END_CALL = 2
    SIZE = 8


def emit_dispatcher(module: Any, target: Target) -> None:
    """void run(header, 0) starts a run and sees it through; void help(header, thread) joins runs until none comes."""
    signature = ir.FunctionType(ir.VoidType(), [POINTER, WORD])
    for name, emit in (("run", _emit_run), ("help", _emit_help)):
        code = Emitter(ir.Function(module, signature, name), target)
        emit(code, code.pointer(code.function.args[0], INT64), Value(code.builder, code.function.args[1], INT64))
        code.builder.ret_void()


def _emit_run(code: Emitter, header: Pointer, thread: Value) -> None:
    _work(code, header, thread, _increment(code, header + Header.RUNS) + 1)


def _emit_help(code: Emitter, header: Pointer, thread: Value) -> None:
    joined, idle = code.variable(code.constant(0)), code.variable(code.constant(0))
    with code.repeat() as again:
        run = _observe(code, header + Header.RUNS)
        with code.when(run > joined.value):
            _work(code, header, thread, run)
            joined.value, idle.value = run, code.constant(0)
        idle.value += 1
        _relax(code, header, idle.value)
        again.append(idle.value < SPINS_BEFORE_SLEEPING)


def _work(code: Emitter, header: Pointer, thread: Value, run: Value) -> None:
    phases, tasks = (code.pointer((header + field).load(), INT64) for field in (Header.PHASES, Header.TASKS))
    phase_count = (header + Header.PHASE_COUNT).load()
    finished_before = (run - 1) * (phases + phase_count).load()
    _lap(code, header, thread)
    with code.loop(phase_count) as phase:
        first, end = (phases + phase).load(), (phases + phase + 1).load()
        own = thread * ((end - first) / (header + Header.THREADS).load()).at_least(1)
        # A phase of one task stays with the calling thread, which has the data around it in its cache.
        with code.when((end - first > 1) | thread.compare("==", 0)), code.loop(end - first) as turn:
            task = tasks + (first + (own + turn) % (end - first)) * Task.SIZE
            with code.when(_observe(code, task + Task.CLAIMED_IN_RUN) < run):
                claim = code.builder.atomic_rmw("max", (task + Task.CLAIMED_IN_RUN).address, run.ir, "acq_rel")
                with code.when(Value(code.builder, claim, INT64) < run):
                    _perform(code, header, task)
                    _increment(code, header + Header.FINISHED_TASKS)
        spins = code.variable(code.constant(0))
        with code.repeat() as again:
            waiting = _observe(code, header + Header.FINISHED_TASKS) < finished_before + end
            with code.when(waiting):
                spins.value += 1
                _relax(code, header, spins.value)
            again.append(waiting)
        _lap(code, header, thread)


def _lap(code: Emitter, header: Pointer, thread: Value) -> None:
    stopwatch = (header + Header.STOPWATCH).load()
    with code.when(stopwatch.compare("!=", 0) & thread.compare("==", 0)):
        _call_address(code, stopwatch)


def _perform(code: Emitter, header: Pointer, task: Pointer) -> None:
    calls, bases = code.pointer((header + Header.CALLS).load(), INT64), (header + Header.BASES).load()
    with code.loop((task + Task.END_CALL).load(), (task + Task.FIRST_CALL).load()) as number:
        kernel, *arguments = ((calls + number * 4 + word).load() for word in range(4))
        _call_address(code, kernel, bases, *arguments)


def _call_address(code: Emitter, address: Value, *arguments: Value) -> None:
    signature = ir.FunctionType(ir.VoidType(), [WORD] * len(arguments))
    code.builder.call(code.builder.inttoptr(address.ir, signature.as_pointer()), [a.ir for a in arguments])


def _observe(code: Emitter, counter: Pointer) -> Value:
    return Value(code.builder, code.builder.load_atomic(counter.address, "acquire", 8, typ=WORD), INT64)


def _increment(code: Emitter, counter: Pointer) -> Value:
    return Value(code.builder, code.builder.atomic_rmw("add", counter.address, WORD(1), "acq_rel"), INT64)


def _relax(code: Emitter, header: Pointer, spins: Value) -> None:
    if code.target.is_x86:
        call(code.builder, "llvm.x86.sse2.pause", ir.VoidType())
    with code.when(spins > SPINS_BEFORE_YIELDING):
        _call_address(code, (header + Header.YIELD).load())
