"""Kernels whose values come from open sizes, or that walk an axis of open length."""

from dataclasses import dataclass

from ....layers import ReduceOperation
from ....tensor import INT64, Shape
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from .kernel import Axis, Index, Kernel, advanced, counts
from .reduce import COMBINE


@dataclass(frozen=True)
class StoreSizes(Kernel):
    values: Shape

    @property
    def grid(self) -> Shape:
        return (1,)

    def emit(self, code: Emitter, cell: list[Index], output: Pointer) -> None:
        for place, value in enumerate(self.values):
            (output + place).store(code.index(value))


@dataclass(frozen=True)
class StorePositions(Kernel):
    count: int
    lanes: int

    @property
    def grid(self) -> Shape:
        return (1,)

    def emit(self, code: Emitter, cell: list[Index], output: Pointer) -> None:
        first = code.constant(0, INT64, self.lanes).listing(range(self.lanes))
        for start, count in code.chunks(self.count, self.lanes):
            (output + start).store(first + start, count)


@dataclass(frozen=True)
class Accumulate(Kernel):
    """A running sum or product. A cell is one line."""

    operation: ReduceOperation
    axes: tuple[Axis, ...]
    line: Axis
    is_exclusive: bool

    @property
    def grid(self) -> Shape:
        return counts(self.axes)

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        line = advanced(operands, self.axes, cell)
        total = code.variable(code.constant(self.operation is ReduceOperation.PROD, line[0].dtype))
        with code.loop(self.line.count) as index:
            x, output = advanced(line, [self.line], [index])
            before = total.value
            total.value = COMBINE[self.operation](before, x.load())
            output.store(before if self.is_exclusive else total.value)
