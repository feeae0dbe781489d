"""Puts an Image together."""

from collections.abc import Iterator, Sequence

from ....tensor import TensorInfo
from ...views import Buffer, View
from ..kernels.kernel import Routine
from ..layout import Base
from ..lowering import Plan
from .arena import plan_arena
from .image import Image, Schedule
from .schedule import Phase, schedule
from .tables import Places, build_table
from .weights import gather_weights


def build_image(plan: Plan, thread_counts: Sequence[int]) -> Image:
    """With a schedule for each of these numbers of threads. It takes the plan's constants away."""
    scheduled = {threads: schedule(plan, threads) for threads in thread_counts}
    every_phase = [phase for phases in scheduled.values() for phase in phases]
    routines = dict.fromkeys(cells.launch.routine for phase in every_phase for task in phase.tasks for cells in task)
    numbers = {routine: number for number, routine in enumerate(routines)}

    ends = [view.buffer for view in (*plan.inputs, *plan.states, *plan.outputs)]
    weights, offsets = gather_weights(buffer for phase in every_phase for buffer in _buffers(phase))
    places = {plan.fault.buffer: (int(Base.FAULT), 0)}
    places.update((buffer, (base, 0)) for base, buffer in enumerate(ends, Base.FIRST_END))
    places.update((buffer, (Base.FIRST_END + len(ends), offset)) for buffer, offset in offsets.items())

    schedules = {threads: _placed(phases, plan, places, numbers) for threads, phases in scheduled.items()}
    inputs, states, outputs = map(_infos, (plan.inputs, plan.states, plan.outputs))
    return Image(tuple(routines), (weights,), inputs, states, outputs, schedules)


def _placed(phases: Sequence[Phase], plan: Plan, places: Places, numbers: dict[Routine, int]) -> Schedule:
    """Whatever has no place yet is working memory."""
    offsets, arena_bytes = plan_arena(_lifetimes(phases, places))
    places = {**places, **{buffer: (Base.ARENA, offset) for buffer, offset in offsets.items()}}
    checks = {
        step: repr(cells.launch.node)
        for step, phase in enumerate(phases)
        for task in phase.tasks
        for cells in task
        if any(view.buffer is plan.fault.buffer for view in cells.operands)
    }
    most_tasks = max((len(phase.tasks) for phase in phases), default=0)
    work = tuple(phase.work for phase in phases)
    return Schedule(build_table(phases, places, numbers), arena_bytes, most_tasks, work, checks)


def _lifetimes(phases: Sequence[Phase], places: Places) -> dict[Buffer, tuple[int, int]]:
    """The first and last step that need each buffer of the arena."""
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for step, phase in enumerate(phases):
        for buffer in _buffers(phase):
            if buffer not in places:
                lifetimes[buffer] = (lifetimes.get(buffer, (step,))[0], step)
        if phase.condition and phase.target <= step:
            # What a loop reads from before it is read again in the next turn.
            read = (buffer for buffer, (first, last) in lifetimes.items() if first < phase.target <= last)
            lifetimes.update({buffer: (lifetimes[buffer][0], step) for buffer in read})
    return lifetimes


def _buffers(phase: Phase) -> Iterator[Buffer]:
    yield from (view.buffer for task in phase.tasks for cells in task for view in cells.operands)
    if phase.condition:
        yield phase.condition.buffer


def _infos(views: Sequence[View]) -> tuple[TensorInfo, ...]:
    return tuple(TensorInfo(view.shape, view.dtype) for view in views)
