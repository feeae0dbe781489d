"""Kernels that count the turns of a loop, or whose operands move on with each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ....tensor import UINT8, Shape
from ..codegen.emitter import Emitter, unravel
from ..codegen.memory import Pointer
from ..codegen.values import Value
from ..layout import Fault
from .indexed import record_fault
from .kernel import Axis, Cell, Index, Kernel, advanced


@dataclass(frozen=True)
class InTurn(Kernel):
    """Another kernel, whose operands move by these strides from turn to turn. One more operand holds the turn."""

    kernel: Kernel
    strides: Shape
    alternates: bool
    """Whether odd turns go through the cells backwards, and so begin with the weights that are still in cache."""

    @property
    def grid(self) -> Shape:
        return self.kernel.grid

    @property
    def name(self) -> str:
        return self.kernel.name

    @contextmanager
    def cells(self, code: Emitter, begin: Value, end: Value, operands: Sequence[Pointer]) -> Iterator[Cell]:
        if not self.alternates:
            with self.kernel.cells(code, begin, end, operands[:-1]) as cell:
                yield cell
            return
        is_odd = (operands[-1].load() & 1).compare("!=", 0)
        with code.loop(end, begin) as number:
            yield unravel(is_odd.select(begin + end - 1 - number, number), self.grid)

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        *moving, turn = operands
        self.kernel.emit(code, cell, *advanced(moving, [Axis(1, self.strides)], [turn.load()]))


@dataclass(frozen=True)
class NextTurn(Kernel):
    """Operands: the turn, which it counts up, and a byte that says whether all have been taken."""

    trips: int

    @property
    def grid(self) -> Shape:
        return (1,)

    def emit(self, code: Emitter, cell: list[Index], turn: Pointer, is_done: Pointer) -> None:
        following = turn.load() + 1
        turn.store(following)
        is_done.store((following >= code.index(self.trips)).select(code.constant(1, UINT8), 0))


@dataclass(frozen=True)
class CheckTurn(Kernel):
    """Counts the turn that a While is about to take, if it takes one.

    Operands: its condition, its turn, the turns of all the loops that share the limit, and where to record a fault.
    """

    limit: int
    trips: int | None
    """How many turns it must take, if it stacks results."""

    @property
    def grid(self) -> Shape:
        return (1,)

    def emit(
        self, code: Emitter, cell: list[Index], condition: Pointer, turn: Pointer, total: Pointer, fault: Pointer
    ) -> None:
        goes_on = condition.view(UINT8).load().compare("!=", 0)
        taken = turn.load() + 1
        turn.store(taken)
        if self.trips is not None:
            with code.when(goes_on & (taken >= code.index(self.trips))):
                record_fault(code, fault, Fault.MORE_TURNS, taken, 0)
            with code.when(~goes_on & (taken < code.index(self.trips))):
                record_fault(code, fault, Fault.FEWER_TURNS, taken, self.trips)
        with code.when(goes_on):
            before = total.load()
            total.store(before + 1)
            with code.when(before >= self.limit):
                record_fault(code, fault, Fault.ENDLESS_LOOP, before, 0)
