"""Divides a plan's launches into phases, and each phase among the threads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...protocol import Timing
from ...views import View
from ..lowering.plan import Launch

WORTH_A_THREAD = 6000
"""The least work, in a launch's units of cost, that pays for handing it to another core."""


@dataclass(frozen=True)
class Call:
    """Some cells of a launch."""

    launch: Launch
    operands: tuple[View, ...]
    cells: range


Phase: TypeAlias = list[list[Call]]
"""Tasks that may run at the same time, each a list of calls that run in order."""


def schedule(launches: Sequence[Launch], threads: int) -> list[Phase]:
    return [_split(launch, threads) for launch in launches]


def _split(launch: Launch, threads: int) -> Phase:
    cells = math.prod(launch.kernel.grid)
    count = max(1, min(threads, cells, launch.cost // WORTH_A_THREAD))
    return [[Call(launch, launch.operands, share)] for share in shares(cells, count)]


def describe(phase: Phase) -> Timing:
    """A phase's work, yet to be timed."""
    launches = list({id(call.launch): call.launch for task in phase for call in task}.values())
    nodes = dict.fromkeys(launch.node for launch in launches if launch.node)
    return Timing(
        kernel=" + ".join(launch.kernel.name for launch in launches),
        layers=tuple(dict.fromkeys(node.name for node in nodes)),
        seconds=0,
        multiplies=sum(launch.multiplies for launch in launches),
        moved_bytes=sum(view.nbytes for launch in launches for view in launch.operands),
    )


def shares(total: int, count: int) -> list[range]:
    return [range(total * part // count, total * (part + 1) // count) for part in range(count)]
