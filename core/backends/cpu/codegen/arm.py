"""The dot products of AArch64. Each takes its inputs by lane, so one load serves several steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....tensor import BFLOAT16, FLOAT16, INT8
from .dots import Dot, FourBytes
from .values import Value, joined


@dataclass(frozen=True)
class Sdot(FourBytes):
    """Both operands are signed: the Cortex-A55 and A76 have no mixed form."""

    inputs = INT8

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.call("llvm.aarch64.neon.sdot.v4i32.v16i8", weights, inputs)


@dataclass(frozen=True)
class Smmla(Sdot):
    """i8mm's product of two pixels by two channels, eight deep."""

    depth, pixels, spare_registers = 8, 2, 1

    def instructions(self, rows: int) -> float:
        return rows + 0.5

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        halves = zip(sums.split(4), weights.split(16), strict=True)
        return joined([half.call("llvm.aarch64.neon.smmla.v4i32.v16i8", inputs, pair) for half, pair in halves])

    def spread(self, words: Sequence[Value], step: int, lanes: int) -> Value:
        first, second = words
        return joined([first.shuffle([step]), second.shuffle([step])]).view(self.inputs)

    def rearranged(self, sums: Value) -> Value:
        return sums.shuffle([0, 1, 4, 5, 2, 3, 6, 7])


@dataclass(frozen=True)
class Bfdot(Dot):
    """Two products of bfloat16 values."""

    inputs = weights = BFLOAT16
    depth = 2

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.call("llvm.aarch64.neon.bfdot.v4f32.v8bf16", weights.as_bfloats(), inputs.as_bfloats())


@dataclass(frozen=True)
class Halves(Dot):
    """Float16 arithmetic: twice the lanes, with sums that round to 11 bits at every step."""

    inputs = weights = sums = FLOAT16
