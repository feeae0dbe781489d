"""Random numbers as a pure function of a counter, which a graph keeps as its state."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import LayerError
from ..graph import Tensor
from ..sizes import is_open
from ..tensor import FLOAT32, FLOAT64, INT32, INT64, UINT32, UINT64, DType, Encoding, Shape, TensorInfo
from .builder import Builder
from .checks import check_real
from .composite import Composite
from .cumulative import Cumulative
from .elementwise import BinaryOperation, ComparisonOperation, UnaryOperation
from .indexing import GatherElements
from .reduction import ReduceOperation

WORDS_PER_BLOCK = 4

_ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)

_ADD = BinaryOperation.ADD
_MUL = BinaryOperation.MUL
_XOR = BinaryOperation.BITWISE_XOR


@dataclass(frozen=True)
class RandomBits(Composite):
    """Rows of four uint32 words from Philox4x32-10 (Salmon and others, 2011), the generator that LiteRT uses.

    The inputs are int64 scalars: the number of the first block, and the stream that the blocks belong to.
    """

    blocks: int
    key: int

    def infer(self, first: TensorInfo, stream: TensorInfo) -> TensorInfo:
        if not first == stream == TensorInfo((), INT64):
            raise LayerError(f"the first block and the stream must be int64 scalars, not {first} and {stream}")
        return TensorInfo((self.blocks, WORDS_PER_BLOCK), UINT32)

    def expand(self, build: Builder, first: Tensor, stream: Tensor) -> Tensor:
        numbers = build.binary(_ADD, first, _counting(build, self.blocks))
        words = [*_halves(build, numbers), *_halves(build, stream)]
        for turn in range(_ROUNDS):
            keys = [((self.key >> 32 * half) + turn * step) % 2**32 for half, step in enumerate(_KEY_STEPS)]
            words = [
                *_mixed(build, words[2], _MULTIPLIERS[1], words[1], keys[0]),
                *_mixed(build, words[0], _MULTIPLIERS[0], words[3], keys[1]),
            ]
        return build.stack(words, 1)


def _counting(build: Builder, count: int) -> Tensor:
    """0, 1, 2 and so on, from two short tables, since a small file may ask for very many."""
    if is_open(count):
        return build.positions(count)
    width = math.isqrt(count) + 1
    columns = np.arange(width, dtype=INT64)
    grid = build.binary(_ADD, Tensor.constant(columns[:, None] * width), Tensor.constant(columns))
    return build.slice(build.reshape(grid, [-1]), {0: slice(count)})


def _halves(build: Builder, x: Tensor) -> tuple[Tensor, Tensor]:
    """The low and the high word."""
    return _cast(build, x, UINT32), _cast(build, build.binary(BinaryOperation.SHIFT_RIGHT, x, 32), UINT32)


def _mixed(build: Builder, word: Tensor, multiplier: int, other: Tensor, key: int) -> tuple[Tensor, Tensor]:
    low, high = _halves(build, build.binary(_MUL, _cast(build, word, UINT64), multiplier))
    return build.binary(_XOR, build.binary(_XOR, high, other), key), low


def _cast(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    return build.convert(x, Encoding(dtype))


@dataclass(frozen=True)
class Sampler:
    """Spells out distributions over RandomBits. All that it draws starts from the same block."""

    build: Builder
    key: int
    first: Tensor
    stream: Tensor

    def uniform(self, shape: Shape) -> Tensor:
        """Float32 from 0 up to, but never reaching, 1."""
        return self._shaped(self._fraction(self._bits(shape), 23, FLOAT32), shape)

    def normal(self, shape: Shape) -> Tensor:
        """Float32 with a mean of 0 and a deviation of 1, by the transform of Box and Muller."""
        build = self.build
        lengths, turns = self._pairs(self._fraction(self._bits(shape), 23, FLOAT32))
        logarithms = build.unary(UnaryOperation.LOG, build.binary(BinaryOperation.MAXIMUM, lengths, 1e-7))
        radii = build.unary(UnaryOperation.SQRT, build.binary(_MUL, logarithms, -2))
        angles = build.binary(_MUL, turns, math.tau)
        sides = [build.unary(operation, angles) for operation in (UnaryOperation.SIN, UnaryOperation.COS)]
        return self._shaped(build.binary(_MUL, build.concat(sides, 1), radii), shape)

    def categorical(self, logits: Tensor, samples: int) -> Tensor:
        """For each row of logits, that many int32 classes. A logit that is not finite is never drawn."""
        build = self.build
        check_real(logits.info)
        batch, classes = logits.info.shape_of_rank(2)
        if classes < 1 or samples < 0:
            raise LayerError(f"{samples} samples cannot be drawn from {classes} classes")
        running = build.add(Cumulative(ReduceOperation.SUM, 1), self._weights(_cast(build, logits, FLOAT64)))
        targets = build.binary(_MUL, self._fine_uniform((batch, samples)), build.slice(running, {1: slice(-1, None)}))
        # A binary search for how many running sums a target has reached.
        found = build.broadcast_to(Tensor.constant(np.zeros((), INT32)), targets.shape)
        for power in reversed(range((classes - 1).bit_length())):
            further = build.binary(BinaryOperation.MINIMUM, build.binary(_ADD, found, 2**power), classes - 1)
            passed = build.add(GatherElements(1), running, build.binary(BinaryOperation.SUB, further, 1))
            found = build.select(build.compare(ComparisonOperation.LESS_OR_EQUAL, passed, targets), further, found)
        return found

    def _weights(self, logits: Tensor) -> Tensor:
        build = self.build
        is_finite = build.compare(ComparisonOperation.LESS, build.unary(UnaryOperation.ABS, logits), math.inf)
        largest = build.reduce(ReduceOperation.MAX, build.select(is_finite, logits, -math.inf), [1])
        powers = build.unary(UnaryOperation.EXP, build.binary(BinaryOperation.SUB, logits, largest))
        return build.select(is_finite, powers, 0)

    def _fine_uniform(self, shape: Shape) -> Tensor:
        """Float64, from 52 bits of two words."""
        high, low = self._pairs(self._bits((*shape, 2)))
        rest = self.build.binary(_MUL, self._fraction(low, 32, FLOAT64), 2.0**-20)
        return self._shaped(self.build.binary(_ADD, self._fraction(high, 20, FLOAT64), rest), shape)

    def _bits(self, shape: Shape) -> Tensor:
        words = TensorInfo(shape, UINT32).size
        return self.build.add(RandomBits(-(-words // WORDS_PER_BLOCK), self.key), self.first, self.stream)

    def _fraction(self, words: Tensor, bits: int, dtype: DType) -> Tensor:
        """The low bits of each word, as the digits behind a binary point."""
        digits = self.build.binary(BinaryOperation.BITWISE_AND, words, 2**bits - 1)
        return self.build.binary(_MUL, _cast(self.build, digits, dtype), 2.0**-bits)

    def _pairs(self, x: Tensor) -> list[Tensor]:
        """The values at even places and those at odd ones, as two columns."""
        return self.build.split(self.build.reshape(x, (x.info.size // 2, 2)), 1, (1, 1))

    def _shaped(self, x: Tensor, shape: Shape) -> Tensor:
        flat = self.build.reshape(x, [x.info.size])
        return self.build.reshape(self.build.slice(flat, {0: slice(math.prod(shape))}), shape)
