"""Depthwise convolution. A dot product takes the values that lie above each other in the window."""

from dataclasses import dataclass

from ....tensor import INT32
from ..codegen.conversions import cast
from ..codegen.dots import Dot
from ..codegen.emitter import Emitter
from ..codegen.memory import Pointer
from ..codegen.values import Value, joined
from .kernel import Index
from .window import Strip, Window


@dataclass(frozen=True)
class Depthwise(Window):
    """Its weights are [groups of rows, taps of a row, parts, channels, depth]."""

    dot: Dot
    parts: int
    """How many of the dot product's weights it takes to make up one of the layer's."""
    adds_bias_last: bool
    """For an integer bias too large to start a float32 sum exactly."""

    @property
    def name(self) -> str:
        return f"Depthwise {self.sweep.down.taps}x{self.sweep.across.taps}"

    def start(self, code: Emitter, bias: Value) -> Value:
        return code.constant(0, self.dot.sums, self.sweep.lanes) if self.adds_bias_last else bias

    def add_rows(self, code: Emitter, strip: Strip, rows: list[Pointer], weights: Pointer, top: Index) -> None:
        sweep, number = self.sweep, self.sweep.across.taps * self.parts
        width, count, pitch = (size * sweep.depth for size in (sweep.lanes, strip.count, sweep.channels))
        first = weights + top * (number * sweep.channels)
        factors = [(first + index * pitch).load(width, count) for index in range(number)]
        for column, users in sweep.uses(strip):
            if column in strip.inside:
                values = [cast(code.target, sweep.load(strip, row, column), self.dot.inputs) for row in rows]
                x = self.dot.interleaved(values)
            elif sweep.padding:
                x = code.constant(sweep.padding, self.dot.inputs, width)
            else:
                continue
            for total, tap in users:
                for factor in factors[tap * self.parts : (tap + 1) * self.parts]:
                    total.value = self._add(code, total.value, x, factor)

    def _add(self, code: Emitter, total: Value, x: Value, factor: Value) -> Value:
        if self.sweep.depth == 1:
            return self.dot.add(total, x, factor)
        # A dot product is an instruction on single registers.
        registers = (value.split(code.target.vector_bytes // value.dtype.itemsize) for value in (total, x, factor))
        return joined([self.dot.add(*each) for each in zip(*registers, strict=True)])

    def results(self, code: Emitter, totals: Value, bias: Value, multipliers: list[Pointer], count: int) -> Value:
        if self.adds_bias_last:
            totals = totals.astype(INT32) + joined([bias] * len(multipliers))
        return self.rescale.apply(code, totals, joined([each.load(self.sweep.lanes, count) for each in multipliers]))
