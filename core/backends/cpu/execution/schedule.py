"""Divides a plan's launches into phases, and each phase among the threads."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from ...protocol import Timing
from ..kernels.elementwise import Map
from ..lowering.plan import Launch, Plan
from .pipelines import MAX_REPEATED_WORK, Call, pipelines, repeated_work, row_calls, row_count

WORTH_A_THREAD = 6000
"""The least work, in a launch's units of cost, that pays for handing it to another core."""
WORTH_A_TASK = 50_000
"""And the least that pays for one more task on the same core."""
MOST_TASKS_EACH = 8

Phase: TypeAlias = list[list[Call]]
"""Tasks that may run at the same time, each a list of calls that run in order."""


def schedule(plan: Plan, threads: int) -> list[tuple[Phase, Timing]]:
    """Each phase with a description of its work, yet to be timed."""
    phases: list[tuple[Phase, Timing]] = []
    for _, runs in itertools.groupby(pipelines(plan.launches, plan.target, threads), _job):
        first, *copies = runs
        phase, work = _split(first, threads), _describe(first)
        phase[0] += [call for copy in copies for call in _split(copy, threads=1)[0]]
        phases.append((phase, replace(work, moved_bytes=sum(_describe(run).moved_bytes for run in (first, *copies)))))
    return phases


def _job(run: Sequence[Launch]) -> object:
    """Equal for a layer's small copies, such as those to the four sides of a border, which need no phase each."""
    launch, *others = run
    is_small_copy = not others and isinstance(launch.kernel, Map) and launch.cost < 2 * WORTH_A_THREAD
    return launch.node if is_small_copy else object()


def _split(run: Sequence[Launch], threads: int) -> Phase:
    last, most = run[-1], _task_count(run, threads)
    if len(run) > 1:
        return [row_calls(run, rows) for rows in _shares(row_count(last), most)]
    return [[Call(last, last.operands, cells)] for cells in _shares(math.prod(last.kernel.grid), most)]


def _task_count(run: Sequence[Launch], threads: int) -> int:
    """Cores differ in speed, so a large job comes in several tasks for each thread, and the quicker ones take more."""
    cost = sum(launch.cost for launch in run)
    for each in range(min(MOST_TASKS_EACH, cost // (threads * WORTH_A_TASK)), 1, -1):
        if threads > 1 and (len(run) == 1 or repeated_work(run, each * threads) <= MAX_REPEATED_WORK / 4):
            return each * threads
    return min(threads, cost // WORTH_A_THREAD)


def _shares(total: int, most: int) -> list[range]:
    count = max(1, min(total, most))
    return [range(total * part // count, total * (part + 1) // count) for part in range(count)]


def _describe(run: Sequence[Launch]) -> Timing:
    operand_bytes = sum(view.nbytes for launch in run for view in launch.operands)
    return Timing(
        kernel=" + ".join(launch.kernel.name for launch in run),
        layers=tuple(dict.fromkeys(launch.node.name for launch in run if launch.node)),
        seconds=0,
        multiplies=sum(launch.multiplies for launch in run),
        moved_bytes=operand_bytes - 2 * sum(launch.operands[0].nbytes for launch in run[1:]),
    )
