"""Random numbers. With a seed they are the very ones that LiteRT draws, run after run."""

import math

import numpy as np

from ....core.graph import Tensor
from ....core.layers import BinaryOperation, Builder, Sampler
from ....core.layers.random import WORDS_PER_BLOCK
from ....core.sizes import is_open
from ....core.tensor import INT32, INT64
from ..operator import Operator, handles
from ..schema import tflite

DISTRIBUTIONS = {"RANDOM_UNIFORM": Sampler.uniform, "RANDOM_STANDARD_NORMAL": Sampler.normal}

BLOCKS_PER_SAMPLE = 512
"""How far LiteRT moves on for each sample of MULTINOMIAL, whose number it first rounds up to a multiple of four."""


@handles(*DISTRIBUTIONS)
def noise(op: Operator, build: Builder) -> Tensor:
    shape = op.output_shape(0)
    return DISTRIBUTIONS[op.kind](_sampler(op, build, -(-math.prod(shape) // WORDS_PER_BLOCK)), shape)


@handles("MULTINOMIAL")
def multinomial(op: Operator, build: Builder) -> Tensor:
    logits = op.input(0)
    samples = op.size(1, "number of samples")
    blocks = logits.info.shape_of_rank(2)[0] * (samples + -samples % 4) * BLOCKS_PER_SAMPLE
    return build.convert(_sampler(op, build, blocks).categorical(logits, samples), op.encoding)


def _sampler(op: Operator, build: Builder, blocks: int) -> Sampler:
    """Each operator counts the blocks that it has used in a variable of its own."""
    options = op.options(tflite.RandomOptions)
    memory = op.scope.memory
    op.stored_output()  # Refuses an operator that has none.
    place = (op.scope.index, op.stored.outputs[0])
    variable = ("random", *place)
    memory.initial.setdefault(variable, _int64(0))
    first = memory.read(variable)
    memory.written[variable] = build.binary(BinaryOperation.ADD, first, blocks if is_open(blocks) else blocks % 2**63)
    seeds = np.array([options.seed, options.seed2], INT64).astype(INT32)  # LiteRT keeps only their low halves.
    key, stream = seeds.tolist() if seeds.any() else place
    return Sampler(build, key, first, _int64(stream))


def _int64(value: int) -> Tensor:
    return Tensor.constant(np.array(value, INT64))
