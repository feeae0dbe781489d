"""Reductions over any axes of a strided tensor."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from ....layers import ReduceOperation
from ....tensor import BOOL, DType, Shape
from ..codegen.conversions import cast
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer, first_lanes
from ..codegen.values import Value
from .epilogue import Epilogue
from .kernel import Axis, Index, Kernel, advanced, counts
from .operations import maximum, minimum

COMBINE: dict[ReduceOperation, Callable[[Value, Value], Value]] = {
    ReduceOperation.SUM: operator.add,
    ReduceOperation.PROD: operator.mul,
    ReduceOperation.MAX: maximum,
    ReduceOperation.MIN: minimum,
}


def across_lanes(combine: Callable[[Value, Value], Value], x: Value) -> Value:
    """Combines all lanes, a power of two of them, into a vector of one."""
    while x.lanes > 1:
        x = combine(*x.split(x.lanes // 2))
    return x


def completed(x: Value, count: Index, identity: float) -> Value:
    """A partial vector with the identity in the lanes beyond its count."""
    if isinstance(count, Value):
        return Value(x.builder, first_lanes(count, x.lanes), BOOL, x.lanes).select(x, identity)
    return x.shuffle((lane if lane < count else x.lanes for lane in range(x.lanes)), x.like(identity))


@dataclass(frozen=True)
class Reduction(Kernel):
    """Operands: the input, then the epilogue's."""

    operation: ReduceOperation
    identity: float
    dtype: DType
    """The type that the elements are combined in."""
    kept: tuple[Axis, ...]
    reduced: tuple[Axis, ...]
    """With strides for the input alone."""
    lanes: int
    horizontal: bool
    """Whether vectors run along the last reduced axis rather than the last kept one."""
    epilogue: Epilogue

    @property
    def grid(self) -> Shape:
        return (*counts(self.kept[:-1]), -(-self.kept[-1].count // (1 if self.horizontal else self.lanes)))

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        combine, width = COMBINE[self.operation], 1 if self.horizontal else self.lanes
        x, *place = advanced(operands, self.kept, [*cell[:-1], cell[-1] * width])
        for count in code.chunk(cell[-1], self.kept[-1].count, width):
            total = code.variable(code.constant(self.identity, self.dtype, self.lanes))
            loops = self.reduced[:-1] if self.horizontal else self.reduced
            with code.loops(counts(loops)) as indices:
                (start,) = advanced([x], loops, indices)
                if self.horizontal:
                    for offset, length in code.chunks(self.reduced[-1].count, self.lanes):
                        part = cast(code.target, (start + offset).load(self.lanes, length), self.dtype)
                        total.value = combine(total.value, completed(part, length, self.identity))
                else:
                    part = start.load(self.lanes, count, self.kept[-1].strides[0])
                    total.value = combine(total.value, cast(code.target, part, self.dtype))
            results = across_lanes(combine, total.value) if self.horizontal else total.value
            self.epilogue.finish(code, results, [place], count)
