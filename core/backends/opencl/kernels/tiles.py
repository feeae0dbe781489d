"""The tiled product of matrices.

A work-item keeps a tile of the output in registers, so that each value that it loads serves a whole row or column
of the tile.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ....tensor import Shape
from ...views import View
from ..codegen.kernel import KernelWriter, Value, locate, tile_count
from ..codegen.operations import multiply_add
from ..site import Site
from .sums import Sums

CPU_TILE = (6, 2)
"""Rows and vectors. Twelve sums and their operands fill the sixteen registers of AVX2."""

GPU_TILE = (4, 2)
"""32 sums: few enough to leave a GPU the registers to keep many work-items in flight."""


@dataclass(frozen=True)
class Left:
    """The left operand: for each of the output's matrices, rows that are made of `taps` contiguous pieces."""

    rows: int
    address: Callable[[KernelWriter, str, str, str], str]
    """From a matrix, a row and a tap to the address of that piece."""
    taps: int = 1


class TiledProduct:
    """`right` is [..., terms, columns], and broadcasts to a matrix for each element of `batch`."""

    def __init__(self, site: Site, left: Left, right: View, batch: Shape) -> None:
        self.site, self.left, self.batch = site, left, batch
        self.terms, self.columns = right.shape[-2:]
        self.code = KernelWriter(site.device, self.columns)
        self.sums = Sums(site, self.code, self.terms)
        most_rows, most_vectors = CPU_TILE if site.device.is_cpu else GPU_TILE
        self.height, self.vectors = min(most_rows, left.rows), min(most_vectors, self.columns // self.code.lanes)
        self.width = self.vectors * self.code.lanes
        # A CPU goes down the rows with one panel in its cache. On a GPU, neighbours read neighbouring columns.
        self.in_panels = site.device.is_cpu and right.buffer.value is not None
        self.panels = _panels(site, right, self.width if self.in_panels else self.columns)

    def launch(self) -> View:
        code, channels = self.code, self.site.result.shape[-1]
        order = -1 if self.in_panels else 1
        tiles = tile_count(self.left.rows, self.height), tile_count(self.columns, self.width)
        with self.site.launch(code, (math.prod(self.batch), *tiles[::order])) as (matrix, *tile):
            row_tile, column_tile = tile[::order]
            row = code.tile_start(row_tile, self.height, self.left.rows)
            column = code.tile_start(column_tile, self.width, self.columns)
            # A convolution's groups lie side by side in the output, and the matrices of a batch one after another.
            matrix_stride = self.columns if self.columns < channels else self.left.rows * channels
            corner = code.index(f"{matrix} * {matrix_stride} + {row} * {channels} + {column}")
            self._accumulate(matrix, row, self._first_weights(matrix, column_tile, column), corner)
            # A GPU would move the sums out of its registers to index them; on a CPU the loop builds faster.
            unrolled = not code.device.is_cpu
            with code.loop(self.height, unrolled=unrolled) as r, code.loop(self.vectors, unrolled=unrolled) as v:
                at = code.index(f"{corner} + {r} * {channels} + {v} * {code.lanes}")
                self.sums.finish(at, Value(f"sums[{r}][{v}]", self.sums.dtype))
        return self.site.output

    def _first_weights(self, matrix: str, column_tile: str, column: str) -> str:
        matrices = self.panels.transposed(range(len(self.panels.shape) - 3)).broadcast(self.batch)
        within = f"{column_tile} * {self.panels.strides[-3]}" if self.in_panels else column
        return f"{self.code.pointer(self.panels)} + {locate(matrices, matrix)} + {within}"

    def _accumulate(self, matrix: str, row: str, first_weights: str, corner: str) -> None:
        code, sums, depth = self.code, self.sums, self.terms // self.left.taps
        dtype = self.site.infos[0].dtype
        code.line(f"{code.type(sums.dtype)} sums[{self.height}][{self.vectors}] = {{0}};")
        with code.loop(self.left.taps) as tap:
            rows = (f"{row} + {r}" for r in range(self.height))
            pieces = [code.address(dtype, self.left.address(code, matrix, each, tap)) for each in rows]
            with code.loop(depth) as k:
                line = f"{first_weights} + ({tap} * {depth} + {k}) * {self.panels.strides[-2]}"
                weights = [
                    sums.weight(code.read(self.panels.dtype, f"{line} + {offset}"), f"{corner} + {offset}")
                    for offset in range(0, self.width, code.lanes)
                ]
                for r, piece in enumerate(pieces):
                    x = sums.input(code.read(dtype, f"{piece} + {k}", stride=0))
                    for v, weight in enumerate(weights):
                        multiply_add(code, f"sums[{r}][{v}]", x, weight)


def _panels(site: Site, right: View, width: int) -> View:
    """[..., panels, terms, width], with contiguous rows. The last panel overlaps the one before, as tiles do."""
    *batch, terms, columns = right.shape
    if right.buffer.value is None:
        return site.reshaped(site.with_rows(right), (*batch, 1, terms, columns))
    if (right, width) not in site.shared.rearranged:
        strides = [stride * right.dtype.itemsize for stride in right.strides]
        values = as_strided(right.buffer.value.ravel()[right.offset :], right.shape, strides)
        starts = np.minimum(np.arange(0, columns, width), columns - width)
        panels = np.stack([values[..., start : start + width] for start in starts], axis=-3)
        site.shared.rearranged[right, width] = View.constant(panels)
    return site.shared.rearranged[right, width]
