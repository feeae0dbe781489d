"""Writes a schedule as the table that the native loop walks."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ....sizes import is_open
from ....tensor import INT64, Array
from ...views import Buffer, View
from ..kernels.kernel import Routine
from ..layout import BASE_BITS, CallWord, StepWord
from .pipelines import Cells
from .schedule import Phase

Places: TypeAlias = Mapping[Buffer, tuple[int, int]]
"""Each buffer's base, and its offset from it."""


def build_table(phases: Sequence[Phase], places: Places, numbers: Mapping[Routine, int]) -> Array:
    steps = np.zeros((len(phases), StepWord.SIZE), INT64)
    words = [len(phases), *[0] * steps.size]
    for step, phase in zip(steps, phases, strict=True):
        bounds = [len(words)]
        for task in phase.tasks:
            words += (word for cells in task for word in _call(cells, places, numbers))
            bounds.append(len(words))
        step[StepWord.TASKS] = len(words)
        step[StepWord.TASK_COUNT] = len(phase.tasks)
        step[StepWord.COST] = phase.cost
        if phase.condition:
            step[StepWord.TARGET] = phase.target
            step[StepWord.CONDITION] = _operand(phase.condition, places)
        words += bounds
    table = np.array(words, INT64)
    table[1 : 1 + steps.size] = steps.ravel()
    return table


def _call(cells: Cells, places: Places, numbers: Mapping[Routine, int]) -> list[int]:
    operands = [_operand(view, places) for view in cells.operands]
    return [
        numbers[cells.launch.routine],
        cells.span.start,
        cells.span.stop,
        CallWord.OPERANDS + len(operands),
        *operands,
    ]


def _operand(view: View, places: Places) -> int:
    base, offset = places[view.buffer]
    elements = 0 if is_open(view.offset) else view.offset  # The kernel adds an open one.
    return (offset + elements * view.dtype.itemsize) << BASE_BITS | base
