"""Convolutions and matrix multiplications, as cases of the tiled product.

A convolution's left matrix is never built: its rows are read from the image, tap by tap.
"""

import math

import numpy as np

from ....layers import BatchMatMul, Convolution, Convolution2d, Convolution3d, FullyConnected
from ...views import View
from ..codegen.kernel import KernelWriter, locate
from ..site import Site, generates
from .tiles import Left, TiledProduct


@generates(FullyConnected)
def fully_connected(layer: FullyConnected, site: Site) -> View:
    x, weights = site.inputs[:2]
    rows = math.prod(x.shape[:-1])
    return TiledProduct(site, _matrices(site, x, rows), weights.transposed((1, 0)), batch=()).launch()


@generates(BatchMatMul)
def batch_matmul(layer: BatchMatMul, site: Site) -> View:
    (x, y), shape = site.inputs, site.result.shape
    return TiledProduct(site, _matrices(site, x, shape[-2]), y, batch=shape[:-2]).launch()


def _matrices(site: Site, x: View, rows: int) -> Left:
    starts = site.with_rows(x).transposed(range(len(x.shape) - 1)).broadcast(site.result.shape[:-1])

    def address(code: KernelWriter, matrix: str, row: str, tap: str) -> str:
        return f"{code.pointer(starts)} + {locate(starts, f'{matrix} * {rows} + {row}')}"

    return Left(rows, address)


@generates(Convolution2d, Convolution3d)
def convolution(layer: Convolution, site: Site) -> View:
    x, weights, pixels = site.with_rows(site.inputs[0]), site.inputs[1], site.result.shape[:-1]
    filters, *window, depth = weights.shape
    padding = View.constant(np.full(depth, site.infos[0].zero_point, x.dtype))

    def address(code: KernelWriter, group: str, row: str, tap: str) -> str:
        (image, *places), steps = code.coordinates(row, pixels), code.coordinates(tap, tuple(window))
        offsets, inside = [f"{image} * {x.strides[0]}", f"{group} * {depth}"], []
        for axis, (before, after) in enumerate(layer.padding):
            start = f"{places[axis]} * {layer.stride[axis]} - {before}"
            pixel = code.index(f"{start} + {steps[axis]} * {layer.dilation[axis]}")
            offsets.append(f"{pixel} * {x.strides[axis + 1]}")
            if before or after:
                inside.append(f"{pixel} >= 0 && {pixel} < {x.shape[axis + 1]}")
        piece = f"{code.pointer(x)} + ({' + '.join(offsets)})"
        return f"{' && '.join(inside)} ? {piece} : {code.pointer(padding)}" if inside else piece

    left = Left(math.prod(pixels), address, taps=math.prod(window))
    by_group = site.reshaped(weights, (layer.groups, filters // layer.groups, left.taps * depth))
    return TiledProduct(site, left, by_group.transposed((0, 2, 1)), batch=(layer.groups,)).launch()
