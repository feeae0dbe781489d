"""The dot products of Arm. One load of a pixel's inputs serves several steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ....tensor import BFLOAT16, FLOAT16, INT8, INT32
from .dots import Dot, FourBytes, OneWord
from .values import Value, joined


@dataclass(frozen=True)
class Vmlal(OneWord):
    """Armv7's, whose operands fill only half a register each."""

    spare_registers = 0


@dataclass(frozen=True)
class Vmla(OneWord):
    """Helium's. Its loads widen bytes on the way, so neither operand is stored wider. One factor may be a scalar."""

    inputs = weights = INT8
    spare_registers = 0

    def spread(self, words: Sequence[Value], step: int, lanes: int) -> Value:
        return words[0].lane(step).astype(INT32).broadcast(lanes)


@dataclass(frozen=True)
class Sdot(FourBytes):
    """Both operands are signed: the Cortex-A55 and A76 have no mixed form."""

    inputs = INT8

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.call("llvm.aarch64.neon.sdot.v4i32.v16i8", weights, inputs)


@dataclass(frozen=True)
class Bfdot(Dot):
    """Two products of bfloat16 values. LLVM 22 misses the form that picks a lane, so it copies the lane first."""

    inputs = weights = BFLOAT16
    depth, spare_registers = 2, 6

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.call("llvm.aarch64.neon.bfdot.v4f32.v8bf16", weights.as_bfloats(), inputs.as_bfloats())


@dataclass(frozen=True)
class _TwoByTwo(Dot):
    """A product of two pixels by two channels, each of which fills half a register."""

    pixels, spare_registers = 2, 1
    intrinsic: ClassVar[str]

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        pixels, *pairs = (x.as_bfloats() if sums.is_float else x for x in (inputs, *weights.split(inputs.lanes)))
        halves = zip(sums.split(4), pairs, strict=True)
        return joined([half.call(f"llvm.aarch64.neon.{self.intrinsic}", pixels, pair) for half, pair in halves])

    def spread(self, words: Sequence[Value], step: int, lanes: int) -> Value:
        first, second = words
        return joined([first.shuffle([step]), second.shuffle([step])]).view(self.inputs)

    def rearranged(self, sums: Value) -> Value:
        return sums.shuffle([0, 1, 4, 5, 2, 3, 6, 7])


@dataclass(frozen=True)
class Smmla(_TwoByTwo, Sdot):
    depth, intrinsic = 8, "smmla.v4i32.v16i8"


@dataclass(frozen=True)
class Bfmmla(_TwoByTwo, Bfdot):
    depth, intrinsic = 4, "bfmmla"


@dataclass(frozen=True)
class Halves(Dot):
    """Float16 arithmetic: twice the lanes, with sums that round to 11 bits at every step."""

    inputs = weights = sums = FLOAT16
    spare_registers = 2
    longest_sum = 128
