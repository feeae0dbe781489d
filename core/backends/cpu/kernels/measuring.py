"""Kernels that turn data into sizes, for an export. In this process Python does that, between partitions."""

from dataclasses import dataclass

from ....sizes import Relation
from ....tensor import INT64, DType, Shape
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from ..layout import Fault
from .indexed import record_fault
from .kernel import Index, Kernel

_BREACHES = {Relation.ZERO: "!=", Relation.NOT_ZERO: "==", Relation.NOT_NEGATIVE: "<"}


@dataclass(frozen=True)
class TakeSize(Kernel):
    """Operands: an element, the word for it among the sizes, and where to record that it is out of its limits."""

    integers: DType
    """The type as which its bits are read."""
    low: int
    high: int

    @property
    def grid(self) -> Shape:
        return (1,)

    def emit(self, code: Emitter, cell: list[Index], element: Pointer, size: Pointer, fault: Pointer) -> None:
        value = element.view(self.integers).load().astype(INT64)
        size.store(value)
        with code.when((value < self.low) | (value > self.high)):
            record_fault(code, fault, Fault.OTHER_SIZE, value, 0)


@dataclass(frozen=True)
class CheckGuard(Kernel):
    """Its operand is where to record a breach. It checks one guard, which may keep the next from dividing by 0."""

    size: int
    relation: Relation
    measured: int
    """The size to blame."""

    @property
    def grid(self) -> Shape:
        return (1,)

    def emit(self, code: Emitter, cell: list[Index], fault: Pointer) -> None:
        with code.when(code.index(self.size).compare(_BREACHES[self.relation], 0)):
            record_fault(code, fault, Fault.OTHER_SIZE, code.index(self.measured), 0)
