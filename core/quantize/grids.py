"""The values that rounded weights can take. Matrices are [groups, outputs, depth], and a bias [groups, outputs]."""

from dataclasses import dataclass
from typing import ClassVar, Self, TypeAlias

import numpy as np

from ..tensor import FLOAT32, INT8, Array

LARGEST_BIAS = 2**29
"""In units of the sum. It leaves most of an int32 for the sum itself."""
SMALLEST_STEP = 2.0**-80
BLOCK_SIZES = sorted(range(24, 65), key=lambda size: abs(size - 32))


@dataclass(frozen=True)
class Bytes:
    """8 bits, with a step for each output channel."""

    scales: Array
    depth: int
    limits: ClassVar[tuple[int, int]] = (-127, 127)

    @classmethod
    def of(cls, matrices: Array, bias: Array | float = 0) -> Self:
        """A dead channel has next to no weights, but needs a step in which its bias can still be counted."""
        scales = np.maximum(np.abs(matrices).max(axis=-1) / cls.limits[1], np.abs(bias) / LARGEST_BIAS)
        usual = max(scales.max(), SMALLEST_STEP)
        return cls(np.where(scales > SMALLEST_STEP, scales, usual).astype(FLOAT32), matrices.shape[-1])

    def steps(self) -> Array:
        return np.broadcast_to(self.scales[..., None], (*self.scales.shape, self.depth))


@dataclass(frozen=True)
class Nibbles:
    """4 bits, with a step for each block of some 32 weights. The steps are themselves 8-bit multiples of `scales`."""

    multiples: Array
    scales: Array
    block: int
    limits: ClassVar[tuple[int, int]] = (-8, 7)

    @staticmethod
    def block_for(depth: int) -> int | None:
        return next((size for size in BLOCK_SIZES if depth % size == 0), None)

    @classmethod
    def of(cls, matrices: Array, bias: Array | float = 0) -> Self:
        block = cls.block_for(matrices.shape[-1])
        assert block
        steps = cls._best_steps(matrices.astype(FLOAT32, copy=False).reshape(*matrices.shape[:-1], -1, block))
        scales = Bytes.of(steps).scales
        multiples = np.rint(steps / scales[..., None])
        return cls(np.where(multiples, multiples, 1).astype(INT8), scales, block)

    @classmethod
    def _best_steps(cls, blocks: Array) -> Array:
        """A step takes the sign that puts the largest weight on the side that has a code more."""
        peaks = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=-1, keepdims=True), axis=-1)
        peaks = np.where(np.abs(peaks) > SMALLEST_STEP, peaks, SMALLEST_STEP)
        best = peaks / cls.limits[0]
        least = np.full(peaks.shape, np.inf)
        for code in (-7.0, -7.5, -8.0, -8.5, -9.0):
            steps = peaks / code
            errors = np.square(np.rint(blocks / steps).clip(*cls.limits) * steps - blocks).sum(axis=-1, keepdims=True)
            best = np.where(errors < least, steps, best)
            least = np.minimum(errors, least)
        return np.asarray(best[..., 0])

    def steps(self) -> Array:
        return np.asarray((self.multiples * self.scales[..., None]).repeat(self.block, axis=-1))


Grid: TypeAlias = Bytes | Nibbles
