"""Launches the GEMM kernel, for any layer that comes down to a sum of products."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....tensor import FLOAT32, INT32, Array, Shape
from ...fusion import Step
from ...views import View
from ..codegen.dots import Dot
from ..codegen.target import Target
from ..kernels.epilogue import Epilogue, Rescale
from ..kernels.gemm import Gemm, Tile
from ..kernels.kernel import Axis, counts
from .loops import merged
from .packing import in_panels, in_vectors, split_excess
from .plan import Plan, Rows, lane_strides
from .tiling import choose_block, choose_tile

FIRST_OUTPUT = 7
"""Where the epilogue's operands begin among the kernel's."""
SMALL_WEIGHTS = 16 * 1024
"""Weights that stay in the first-level cache as a whole."""


@dataclass(frozen=True)
class Product:
    """Pixels of `x` times matrices of weights."""

    dot: Dot
    x: View
    axes: Sequence[Axis]
    """All but the channels', with strides for `x`, for the matrix, and for each of `finishing`."""
    taps: Sequence[Axis]
    """The loops of one sum over elements of `x`."""
    channels: int
    rescale: Rescale
    steps: tuple[Step, ...]
    finishing: Sequence[View]
    """The epilogue's operands."""
    rows: Rows | None = None
    """If it is to go row by row; the last axis then runs along one."""

    @property
    def loops(self) -> tuple[Axis, ...]:
        """The fewest axes, the last of which stays with one matrix."""
        *outer, line = self.axes
        apart = self.rows or (line.count < self.dot.pixels or merged(self.axes, len(line.strides))[-1].strides[1])
        return (*merged(outer, len(line.strides)), line) if apart else merged(self.axes, len(line.strides))

    @property
    def step_loops(self) -> tuple[Axis, ...]:
        *outer, run = self.taps
        return (*outer, Axis(-(-run.count // self.dot.depth), (run.strides[0] * self.dot.depth,)))

    def tile(self, target: Target) -> Tile:
        line, shares_weights = self.loops[-1], math.prod(axis.count for axis in self.loops if not axis.strides[1]) > 8
        steps = math.prod(counts(self.step_loops)) * shares_weights
        return choose_tile(target, self.dot, line.count, self.channels, steps, line.strides[0] * self.x.dtype.itemsize)


def multiply_by_constants(plan: Plan, product: Product, weights: Array, bias: Array, multipliers: Array) -> None:
    """Each has a row for every channel of every matrix. Matrices are counted by the strides of `product.axes`."""
    dot, taps, channels, tile = product.dot, product.step_loops, product.channels, product.tile(plan.target)
    vectors = in_vectors(
        weights.reshape(len(weights) // channels, channels, -1, product.taps[-1].count), dot, tile.lanes
    )
    fitting, excess = split_excess(vectors, dot)
    panels = in_panels(fitting, dot, tile.vectors)
    offsets = sum(i * tap.strides[0] for i, tap in zip(np.unravel_index(excess.steps, counts(taps)), taps, strict=True))
    constants = (panels, bias.astype(dot.sums), multipliers, excess.bounds, np.asarray(offsets, INT32), excess.weights)
    pitches = (panels.shape[1], channels, channels, vectors.shape[1], 0, 0)
    _launch(plan, product, [*map(View.constant, constants)], pitches, weight_stride=None)


def multiply_by_view(plan: Plan, product: Product, matrices: View) -> None:
    """The matrices are known only at run time, so their rows serve as the panels. Their strides count elements."""
    zeros, nothing = View.constant(np.zeros(product.channels, product.dot.sums)), View.constant(np.zeros(0, FLOAT32))
    operands = [matrices, zeros, replace(zeros, dtype=FLOAT32), nothing, nothing, nothing]
    _launch(plan, product, operands, (1, 0, 0, 0, 0, 0), weight_stride=matrices.strides[-2])


def _launch(plan: Plan, product: Product, factors: list[View], pitches: Shape, weight_stride: int | None) -> None:
    """`factors` are the kernel's operands from the weights on, and `pitches` how far they move with the matrix."""
    dot, taps, channels, tile = product.dot, product.step_loops, product.channels, product.tile(plan.target)
    axes = tuple(
        Axis(axis.count, (axis.strides[0], *(axis.strides[1] * pitch for pitch in pitches), *axis.strides[2:]))
        for axis in product.loops
    )
    steps, output = math.prod(counts(taps)), product.finishing[0]
    is_packed = weight_stride is None
    is_resident = (product.rows and is_packed) or factors[0].nbytes <= SMALL_WEIGHTS
    block = 1 if is_resident else _block(plan.target, product, tile)
    kernel = Gemm(
        dot,
        tile,
        axes,
        channels,
        taps,
        block,
        weight_stride,
        has_excess=bool(factors[-1].size),
        prefetch=-(-tile.channels * dot.depth * dot.weights.itemsize // block) if block > 1 and is_packed else 0,
        prefetches_results=steps >= 32 and output.nbytes >= plan.target.cache_bytes // 4,
        rescale=product.rescale,
        epilogue=Epilogue(product.steps, lane_strides(product.finishing)),
    )
    cost = int(output.size * (steps * dot.instructions(1) + 4)) // min(channels, tile.lanes)
    multiplies = output.size * math.prod(counts(product.taps))
    plan.launch(kernel, [product.x, *factors, *product.finishing], cost, multiplies, product.rows)


def _block(target: Target, product: Product, tile: Tile) -> int:
    """A block stays with one matrix, and within a row."""
    *outer, line = product.loops
    tiles = -(-line.count // tile.rows)
    if product.rows:
        return tiles
    while outer and not outer[-1].strides[1]:
        tiles *= outer.pop().count
    pixel_bytes = min(math.prod(counts(product.taps)), abs(line.strides[0]) * 2) * product.x.dtype.itemsize
    return choose_block(target, tiles, tile.rows * (pixel_bytes + min(product.channels, 128) * 4))
