"""Convolutions and matrix products, all on the GEMM kernel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....graph import Tensor
from ....layers import BatchMatMul, Convolution, Convolution2d, Convolution3d, FullyConnected, Padding
from ....tensor import FLOAT32, FLOAT64, INT8, INT32, UINT8, DType, Shape
from ...views import View
from ..codegen.dots import Dot, Doubles
from ..kernels.epilogue import Epilogue, Rescale
from ..kernels.gemm import Gemm, Tile
from ..kernels.kernel import Axis, counts
from .movement import fill_border, interior
from .packing import cheapest_dot, in_panels, in_vectors, split_excess
from .plan import Plan, Site, lowers
from .sums import Sums, float_type
from .tiling import choose_block, choose_tile
from .views import axes_of, merged


@dataclass(frozen=True)
class _Geometry:
    """A convolution's, with an entry for each axis of the input but its channels. A plain product has windows of 1."""

    window: Shape
    stride: Shape
    dilation: Shape
    padding: Padding
    groups: int = 1

    @classmethod
    def of(cls, layer: Convolution | FullyConnected, site: Site) -> "_Geometry":
        if isinstance(layer, FullyConnected):
            ones = (1,) * (site.result.rank - 1)
            return cls(ones, ones, ones, ((0, 0),) * site.result.rank)
        window, padding = (1, *site.inputs[1].shape[1:-1]), ((0, 0), *layer.padding, (0, 0))
        return cls(window, (1, *layer.stride), (1, *layer.dilation), padding, layer.groups)

    def taps(self, x: View) -> tuple[Axis, ...]:
        """The loops of one sum. Taps that follow each other in memory join the channels' run."""
        axes = axes_of(self.window, [gap * stride for gap, stride in zip(self.dilation, x.strides, strict=False)])
        loops = merged([*axes, Axis(x.shape[-1] // self.groups, (1,))], 1)
        return loops if loops[-1].strides == (1,) else (*loops, Axis(1, (1,)))


@lowers(Convolution2d, Convolution3d, FullyConnected)
def convolution(layer: Convolution | FullyConnected, site: Site, plan: Plan) -> Iterator[None]:
    x, geometry, sums = site.inputs[0], _Geometry.of(layer, site), Sums.of(site, channel_axis=0)
    padded_shape = tuple(size + sum(pair) for size, pair in zip(x.shape, geometry.padding, strict=True))
    dot = _choose_dot(site, sums, geometry.taps(View.new(padded_shape, x.info.dtype))[-1].count, plan)
    staged = View.new(padded_shape, dot.inputs)
    inside = interior(staged, geometry.padding, x.shape)
    if inside.dtype != x.info.dtype or padded_shape != x.shape:
        plan.wish(x, inside)
    yield
    source = plan.view(x)
    # A run that is no multiple of the depth is read a little beyond its end, which only the arena allows.
    overruns = source.buffer.is_external and geometry.taps(source)[-1].count % dot.depth
    if padded_shape != x.shape or source.dtype != dot.inputs or not source.has_rows or overruns:
        plan.copy(source, inside, x.info.dtype)
        fill_border(plan, staged, geometry.padding, np.array(x.info.zero_point, x.info.dtype))
        source = staged
    _launch_packed(site, plan, geometry, sums, dot, source)


def _choose_dot(site: Site, sums: Sums, run: int, plan: Plan) -> Dot:
    x = site.inputs[0].info
    if x.is_float:
        return Doubles() if float_type(*(tensor.info for tensor in site.inputs)) == FLOAT64 else Dot()
    narrow = x.dtype.itemsize == site.inputs[1].info.dtype.itemsize == 1
    if not narrow or (sums.reach + np.abs(sums.bias.astype(FLOAT64))).max() >= 2**31:
        return Doubles()
    return cheapest_dot(plan.target.byte_dots, sums.weights.reshape(1, len(sums.weights), -1, run), plan.target.lanes)


def _launch_packed(site: Site, plan: Plan, geometry: _Geometry, sums: Sums, dot: Dot, x: View) -> None:
    groups, (*outer_taps, run) = geometry.groups, geometry.taps(x)
    channels, taps = len(sums.weights) // groups, (*outer_taps, Axis(-(-run.count // dot.depth), (dot.depth,)))
    finishing = plan.epilogue_operands(site)
    steps = [stride * pitch for stride, pitch in zip(geometry.stride, x.strides, strict=False)]
    still = [(0,) * site.result.rank] * 6
    pixels = merged(axes_of(site.result.shape[:-1], steps, *still, *(v.strides for v in finishing)), 7 + len(finishing))
    tile = _tile(plan, dot, pixels, channels)

    vectors = in_vectors(sums.weights.reshape(groups, channels, -1, run.count), dot, tile.lanes)
    fitting, excess = split_excess(vectors, dot)
    weights = in_panels(fitting, dot, tile.vectors)
    offsets = sum(i * tap.strides[0] for i, tap in zip(np.unravel_index(excess.steps, counts(taps)), taps, strict=True))
    bias = sums.bias_for(_held_zero_point(site.inputs[0], dot.inputs)).astype(dot.sums)
    constants = (weights, bias, sums.multipliers, excess.bounds, np.asarray(offsets, INT32), excess.weights)

    group_strides = (x.shape[-1] // groups, weights.shape[1], channels, channels, vectors.shape[1], 0, 0)
    group = Axis(groups, (*group_strides, *(channels * _lane_stride(view) for view in finishing)))
    operands = [x, *map(View.constant, constants), *finishing]
    _launch(site, plan, dot, tile, (group, *pixels), channels, taps, operands, sums.rescale)


@lowers(BatchMatMul)
def batch_matmul(layer: BatchMatMul, site: Site, plan: Plan) -> None:
    """The right side is known only at run time, so its rows serve as the panels."""
    *batch, rows, columns = site.result.shape
    left, right, finishing = plan.stored(site.inputs[0]), plan.rows(site.inputs[1]), plan.epilogue_operands(site)
    dot, depth = Doubles() if left.dtype == FLOAT64 else Dot(), left.shape[-1]
    left, right = left.broadcast((*batch, rows, depth)), right.broadcast((*batch, depth, columns))
    strides = [left.strides, (*right.strides[:-2], 0), *[(0,) * site.result.rank] * 5, *(v.strides for v in finishing)]
    *matrices, pixels = axes_of((*batch, rows), *strides)
    axes = merged([*matrices, pixels], len(strides)) if rows > 1 else (*merged(matrices, len(strides)), pixels)
    zeros, nothing = View.constant(np.zeros(columns, dot.sums)), View.constant(np.zeros(0, FLOAT32))
    operands = [left, right, zeros, replace(zeros, dtype=FLOAT32), nothing, nothing, nothing, *finishing]
    taps, rescale = (Axis(depth, left.strides[-1:]),), Rescale(site.result.encoding)
    _launch(site, plan, dot, _tile(plan, dot, axes, columns), axes, columns, taps, operands, rescale, right.strides[-2])


def _launch(
    site: Site,
    plan: Plan,
    dot: Dot,
    tile: Tile,
    axes: tuple[Axis, ...],
    channels: int,
    taps: tuple[Axis, ...],
    operands: Sequence[View],
    rescale: Rescale,
    weight_stride: int | None = None,
) -> None:
    steps, finishing = math.prod(counts(taps)), operands[7:]
    step_bytes = dot.depth * dot.weights.itemsize
    # A block stays within one group or matrix, which is what shares weights.
    tiles = math.prod(axis.count for axis in axes[:-1] if not axis.strides[1]) * -(-axes[-1].count // tile.rows)
    pixel_bytes = min(steps * dot.depth, abs(axes[-1].strides[0]) * 2) * dot.inputs.itemsize
    tile_bytes = tile.rows * (pixel_bytes + min(channels, 256) * finishing[0].dtype.itemsize)
    block = choose_block(tiles, tile_bytes, steps * step_bytes * channels)
    prefetch = -(-tile.channels * step_bytes // block) if weight_stride is None and block == tiles > 1 else 0
    epilogue = Epilogue(site.steps, tuple(map(_lane_stride, finishing)))
    has_excess = bool(operands[5].size)
    kernel = Gemm(dot, tile, axes, channels, taps, block, weight_stride, has_excess, prefetch, rescale, epilogue)
    cost = site.result.size * (steps * dot.instructions + 4) // min(channels, tile.lanes)
    plan.launch(kernel, operands, cost, site.result.size * steps * dot.depth)


def _tile(plan: Plan, dot: Dot, axes: Sequence[Axis], channels: int) -> Tile:
    return choose_tile(plan.target, dot, axes[-1].count, channels, axes[-1].strides[0] * dot.inputs.itemsize)


def _lane_stride(view: View) -> int:
    return view.strides[-1] if view.shape[-1] > 1 else 1


def _held_zero_point(x: Tensor, held: DType) -> int:
    return x.info.zero_point + {(INT8, UINT8): 128, (UINT8, INT8): -128}.get((x.info.dtype, held), 0)
