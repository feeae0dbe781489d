"""The ways in which CPUs add products to a vector of sums. Every one that takes integers is exact."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ....tensor import FLOAT32, FLOAT64, INT8, INT16, INT32, UINT8, Array, DType
from .values import Value


@dataclass(frozen=True)
class Dot:
    """Each lane of the sums takes `depth` products at once. As it stands, this is a float32 multiply-add."""

    inputs: ClassVar[DType] = FLOAT32
    weights: ClassVar[DType] = FLOAT32
    sums: ClassVar[DType] = FLOAT32
    depth: ClassVar[int] = 1
    instructions: ClassVar[int] = 1
    spare_registers: ClassVar[int] = 0

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return inputs.multiply_add(weights, sums)

    def fitting(self, weights: Array) -> Array:
        """As much of each weight as one step can take; the last axis has `depth`. The excess takes further steps."""
        return weights


@dataclass(frozen=True)
class Doubles(Dot):
    """For float64, and for integer sums beyond 32 bits, which it holds exactly up to 53."""

    inputs = weights = sums = FLOAT64


@dataclass(frozen=True)
class OneWord(Dot):
    """A widening multiply-add in plain vectors, for any CPU."""

    inputs = weights = INT16
    sums = INT32

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums + inputs.astype(INT32) * weights.astype(INT32)


@dataclass(frozen=True)
class TwoWords(Dot):
    """x86's vpmaddwd."""

    inputs = weights = INT16
    sums = INT32
    depth, instructions, spare_registers = 2, 2, 1

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums + _multiply_pairs(inputs, weights)


@dataclass(frozen=True)
class FourBytes(Dot):
    """x86's vpdpbusd."""

    inputs, weights, sums = UINT8, INT8, INT32
    depth = 4

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.call(f"llvm.x86.avx512.vpdpbusd.{32 * sums.lanes}", inputs, weights)

    def fitting(self, weights: Array) -> Array:
        # Only weights with a zero point reach beyond a signed byte, and few of those do.
        return np.asarray(np.clip(weights, -128, 127))


@dataclass(frozen=True)
class FourBytesInPairs(FourBytes):
    """x86's vpmaddubsw. It saturates, but never while each pair of weights sums to 128 or less in size."""

    instructions, spare_registers = 3, 2

    def add(self, sums: Value, inputs: Value, weights: Value) -> Value:
        name = "llvm.x86.avx512.pmaddubs.w.512" if sums.lanes == 16 else "llvm.x86.avx2.pmadd.ub.sw"
        pairs = inputs.call(name, weights, dtype=INT16, lanes=2 * sums.lanes)
        return sums + _multiply_pairs(pairs, pairs.like(1))

    def fitting(self, weights: Array) -> Array:
        fit = super().fitting(weights)
        first, second = fit[..., 0::2], fit[..., 1::2]
        np.clip(second, -128 - first, 128 - first, out=second)
        return fit


def _multiply_pairs(x: Value, y: Value) -> Value:
    name = "llvm.x86.avx512.pmaddw.d.512" if x.lanes == 32 else "llvm.x86.avx2.pmadd.wd"
    return x.call(name, y, dtype=INT32, lanes=x.lanes // 2)
