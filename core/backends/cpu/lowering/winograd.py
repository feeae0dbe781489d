"""A float32 3x3 convolution as a transform, one matrix product for each point of a tile, and a transform back."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....layers import Convolution2d
from ....tensor import BFLOAT16, FLOAT32, Array, Encoding, Shape
from ...views import View
from ..codegen.dots import Dot
from ..codegen.target import Target
from ..kernels.epilogue import Epilogue, Rescale
from ..kernels.kernel import Axis
from ..kernels.winograd import FOR_WEIGHTS, WinogradInput, WinogradOutput
from .gemm import FIRST_OUTPUT, Product, multiply_by_constants
from .loops import axes_of
from .movement import Staging
from .plan import Plan, Rows, Site, lane_strides
from .sums import Sums, float_dot

LOADING_COST = 20
"""Fetching one weight from memory takes as long as this many multiplications."""
TRANSFORM_COST = 24
"""So does transforming one element."""


def winograd_size(layer: Convolution2d, site: Site, target: Target) -> int:
    """The size of tile that is quickest, or 0 if a direct convolution is."""
    filters, *window, depth = site.inputs[1].shape
    is_plain = (window, layer.stride, layer.dilation, layer.groups) == ([3, 3], (1, 1), (1, 1), 1)
    if not is_plain or site.result.dtype != FLOAT32 or {x.info.dtype for x in site.inputs} - {FLOAT32, BFLOAT16}:
        return 0
    inputs, outputs = (channels + -channels % target.lanes for channels in (depth, filters))

    def products(count: int) -> float:
        return depth * outputs * math.hypot(count, LOADING_COST)

    def cost(size: int) -> float:
        tiles = math.prod(_tiles(site, size))
        return (size + 2) ** 2 * (products(tiles) + tiles * (inputs + outputs) * TRANSFORM_COST)

    size = min(FOR_WEIGHTS, key=cost)
    direct = 9 * products(site.result.size // filters) / min(2, float_dot(site, target, depth).depth)
    return size if cost(size) < direct else 0


def _tiles(site: Site, size: int) -> Shape:
    batch, height, width, _ = site.result.shape
    return batch, -(-height // size), -(-width // size)


def convolve_by_winograd(layer: Convolution2d, site: Site, plan: Plan, size: int) -> Iterator[None]:
    (x, weights, *_), tiles, count = site.inputs, _tiles(site, size), (size + 2) ** 2
    filters, depth = weights.shape[0], weights.shape[3]
    sizes = zip(layer.padding, site.result.shape[1:3], strict=True)
    staging = Staging.of(
        x, ((0, 0), *((start, end + -length % size) for (start, end), length in sizes), (0, 0)), FLOAT32
    )
    staging.request(plan)
    yield
    source, finishing, sums = staging.fill(plan), plan.epilogue_operands(site), Sums.of(site, channel_axis=0)
    by_rows = count * filters * depth * 4 <= plan.target.cache_bytes * 5 // 8 and tiles[2] >= 6
    points, totals = (_points(tiles, count, channels, by_rows) for channels in (depth, filters))
    rows = Rows(tiles[1], reads_input=True, output=FIRST_OUTPUT) if by_rows else None

    axes = tuple(axes_of(tiles, _tile_strides(source, size), points.strides))
    pixels = tuple(axes_of(source.shape[1:3], source.strides[1:]))
    forward = WinogradInput(size, axes, pixels, points.strides[3], depth, plan.target.lanes)
    plan.launch(forward, [source, points], points.size // 2, rows=rows and Rows(tiles[1], reads_input=False, output=1))

    *outer, line, matrices = axes_of(points.shape[:4], points.strides, (0, 0, 0, 1), totals.strides)
    order = [*outer, matrices, line] if by_rows else [matrices, *outer, line]
    product = Product(
        Dot(), points, order, [Axis(depth, (1,))], filters, Rescale(Encoding(FLOAT32)), (), [totals], rows
    )
    zeros = np.zeros(count * filters, FLOAT32)
    multiply_by_constants(plan, product, _transformed(sums.weights.reshape(filters, 9, depth), size), zeros, zeros[:0])

    axes = tuple(axes_of(tiles, totals.strides, (0, 0, 0), *(_tile_strides(view, size) for view in finishing)))
    pixels = tuple(axes_of(site.result.shape[1:3], *(view.strides[1:] for view in finishing)))
    epilogue = Epilogue(site.steps, lane_strides(finishing))
    back = WinogradOutput(size, axes, pixels, totals.strides[3], filters, plan.target.lanes, epilogue)
    operands = [totals, View.constant(sums.bias), *finishing]
    plan.launch(back, operands, totals.size // 2, rows=rows and replace(rows, output=None))


def _points(tiles: Shape, count: int, channels: int, by_rows: bool) -> View:
    """[batch, tile rows, tile columns, points, channels], laid out so that each product reads one run of memory."""
    batch, rows, columns = tiles
    # An odd number of cache lines from point to point keeps a tile's points in different sets of the cache.
    pitch = (-(-(columns if by_rows else math.prod(tiles)) * channels // 16) | 1) * 16
    row_pitch = count * pitch if by_rows else columns * channels
    whole = View.new((batch * rows if by_rows else 1, count, pitch), FLOAT32)
    return replace(whole, shape=(*tiles, count, channels), strides=(rows * row_pitch, row_pitch, channels, pitch, 1))


def _tile_strides(image: View, size: int) -> Shape:
    return image.strides[0], image.strides[1] * size, image.strides[2] * size


def _transformed(weights: Array, size: int) -> Array:
    """[filters, 9, depth] -> [points * filters, depth]."""
    both_axes = np.kron(FOR_WEIGHTS[size], FOR_WEIGHTS[size]).astype(FLOAT32)
    return np.tensordot(both_axes, weights, (1, 1)).reshape(-1, weights.shape[2])
