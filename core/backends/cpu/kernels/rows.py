"""Float32 layers that take several passes over each row of the last axis, while it is in the first-level cache."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

from ....tensor import FLOAT32, Shape
from ..codegen.emitter import Emitter
from ..codegen.functions import decay
from ..codegen.memory import Pointer
from ..codegen.values import Value
from .kernel import Axis, Index, Kernel, advanced, counts
from .reduce import across_lanes, completed


@dataclass(frozen=True)
class _RowKernel(Kernel):
    axes: tuple[Axis, ...]
    length: int
    lanes: int

    @property
    def grid(self) -> Shape:
        return counts(self.axes)

    def _fold(
        self,
        code: Emitter,
        combine: Callable[[Value, Value], Value],
        identity: float,
        term: Callable[[Index, Index], Value],
    ) -> Value:
        """Combines term(start, count) over the chunks of a row, into a scalar."""
        total = code.variable(code.constant(identity, FLOAT32, self.lanes))
        for start, count in code.chunks(self.length, self.lanes):
            total.value = combine(total.value, completed(term(start, count), count, identity))
        return across_lanes(combine, total.value).lane(0)


@dataclass(frozen=True)
class SoftmaxRows(_RowKernel):
    beta: float

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        x, output = advanced(operands, self.axes, cell)
        largest = self._fold(code, Value.at_least, -math.inf, lambda start, count: (x + start).load(self.lanes, count))

        def stored_power(start: Index, count: Index) -> Value:
            power = decay(((x + start).load(self.lanes, count) - largest) * self.beta)
            (output + start).store(power, count)
            return power

        factor = 1 / self._fold(code, operator.add, 0, stored_power)
        for start, count in code.chunks(self.length, self.lanes):
            (output + start).store((output + start).load(self.lanes, count) * factor, count)


@dataclass(frozen=True)
class LayerNormalizationRows(_RowKernel):
    epsilon: float

    def emit(self, code: Emitter, cell: list[Index], *operands: Pointer) -> None:
        x, gamma, beta, output = advanced(operands, self.axes, cell)
        mean = self._fold(code, operator.add, 0, lambda start, count: (x + start).load(self.lanes, count)) / self.length

        def squared_distance(start: Index, count: Index) -> Value:
            distance = (x + start).load(self.lanes, count) - mean
            return distance * distance

        factor = 1 / (self._fold(code, operator.add, 0, squared_distance) / self.length + self.epsilon).intrinsic(
            "sqrt"
        )
        for start, count in code.chunks(self.length, self.lanes):
            value, scale, shift = ((pointer + start).load(self.lanes, count) for pointer in (x, gamma, beta))
            (output + start).store(((value - mean) * factor).multiply_add(scale, shift), count)
