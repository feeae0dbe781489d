"""Divides a plan's launches into phases, and each phase among the threads. A phase is a step of the native loop."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ....sizes import is_open
from ...protocol import Timing
from ...views import Buffer, View
from ..kernels.elementwise import Map
from ..layout import SHARE_BITS
from ..lowering.plan import Jump, Label, Launch, Lowerer
from .pipelines import MAX_REPEATED_WORK, Cells, pipelines, repeated_work, row_calls, row_count

WORTH_A_THREAD = 6000
"""The least work, in a launch's units of cost, that pays for handing it to another core."""
WORTH_A_TASK = 50_000
"""And the least that pays for one more task on the same core."""
MOST_TASKS_EACH = 8
WORK_BETWEEN_PAUSES = 2**28
"""A few hundredths of a second. No phase is much longer, and after so much the native loop returns to its caller."""
JUMP_COST = 1000

Task: TypeAlias = list[Cells]
"""Calls that run in order."""


@dataclass(frozen=True)
class Phase:
    """Tasks that may run at the same time. Afterwards, a `condition` that is false leads to the phase `target`."""

    tasks: list[Task]
    cost: int
    work: Timing
    condition: View | None = None
    target: int = 0


def schedule(plan: Lowerer, threads: int) -> list[Phase]:
    phases: list[Phase] = []
    starts: dict[Label, int] = {}
    jumps: dict[int, Jump] = {}
    uses = Counter(view.buffer for item in plan.sequence if isinstance(item, Launch) for view in item.operands)
    for is_launch, group in itertools.groupby(plan.sequence, lambda item: isinstance(item, Launch)):
        items = list(group)
        if is_launch:
            phases += _phases([item for item in items if isinstance(item, Launch)], uses, plan, threads)
        for item in items:
            if isinstance(item, Label):
                starts[item] = len(phases)
            elif isinstance(item, Jump):
                jumps[len(phases)] = item
                phases.append(Phase([], JUMP_COST, Timing("", (), 0, 0, 0), item.condition))
    for number, jump in jumps.items():
        phases[number] = replace(phases[number], target=starts[jump.label])
    return phases


def _phases(launches: Sequence[Launch], uses: Counter[Buffer], plan: Lowerer, threads: int) -> Iterator[Phase]:
    for _, runs in itertools.groupby(pipelines(launches, uses, plan.target, threads), _job):
        first, *copies = runs
        cost = sum(launch.cost for launch in first)
        pieces = 1 + cost // (WORK_BETWEEN_PAUSES * threads)
        tasks = _split(first, _task_count(first, threads) * pieces)
        tasks[0] += [cells for copy in copies for cells in _split(copy, 1)[0]]
        work = replace(_describe(first), moved_bytes=sum(_describe(run).moved_bytes for run in (first, *copies)))
        shares = _shares(len(tasks), pieces)
        work = replace(work, multiplies=work.multiplies // len(shares), moved_bytes=work.moved_bytes // len(shares))
        yield from (Phase(tasks[share.start : share.stop], cost // len(shares), work) for share in shares)


def _job(run: Sequence[Launch]) -> object:
    """Equal for a layer's small copies, such as those to the four sides of a border, which need no phase each."""
    launch, *others = run
    is_small_copy = not others and isinstance(launch.kernel, Map) and launch.cost < 2 * WORTH_A_THREAD
    return launch.node if is_small_copy else object()


def _split(run: Sequence[Launch], most: int) -> list[Task]:
    last = run[-1]
    if len(run) > 1:
        return [row_calls(run, rows) for rows in _shares(row_count(last), most)]
    cells = 1 << SHARE_BITS if is_open(*last.kernel.grid) else math.prod(last.kernel.grid)
    return [[Cells(last, tuple(map(_for_one_task, last.operands)), span)] for span in _shares(cells, most)]


def _for_one_task(view: View) -> View:
    return replace(view, buffer=Buffer(view.buffer.nbytes)) if view.buffer.is_private else view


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
