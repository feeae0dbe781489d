"""Chooses a GEMM's register tile and its cache block, from shapes alone."""

import functools

from ..codegen.dots import Dot
from ..codegen.target import Target
from ..kernels.gemm import Tile

MAX_ROWS = 14
BLOCK_BYTES = 192 * 1024
"""The inputs and outputs of a block stay in the second-level cache, beside a panel of weights."""
SMALL_WEIGHTS = 16 * 1024
"""Weights that stay in the first-level cache as a whole."""


@functools.cache
def choose_tile(target: Target, dot: Dot, pixels: int, channels: int, pixel_bytes: int) -> Tile:
    """The tile that covers a line of pixels in the fewest cycles."""
    lanes = target.vector_bytes // dot.sums.itemsize
    needed = -(-channels // lanes)

    def cycles(tile: Tile) -> float:
        whole, rest = divmod(needed, tile.vectors)
        step = whole * _step_cycles(dot, tile.rows, tile.vectors) + bool(rest) * _step_cycles(dot, tile.rows, rest)
        return step * -(-pixels // tile.rows)

    # Rows a multiple of 4 KiB apart all fall into one set of the cache, which has eight ways.
    most_rows = min(pixels, 6 if pixel_bytes % 2048 == 0 else MAX_ROWS)
    tiles = [
        Tile(rows, vectors, lanes)
        for rows in range(1, most_rows + 1)
        for vectors in range(1, min(needed, 8) + 1)
        # One register for each sum and each vector of weights, and one for a spread input.
        if (rows + 1) * vectors + 1 + dot.spare_registers <= target.registers
    ]
    return min(tiles, key=cycles)


def _step_cycles(dot: Dot, rows: int, vectors: int) -> float:
    """On a core with two vector units and two load units, where a sum takes four cycles to come round."""
    arithmetic, loads = rows * vectors * dot.instructions, rows + vectors
    # Weights stream in from the second-level cache, so they cost more than the inputs that all vectors share.
    return max(arithmetic / 2, loads / 2, (arithmetic + loads + 3) / 4, 4) + 0.1 * rows + 0.3 * vectors


def choose_block(tiles: int, tile_bytes: int, weight_bytes: int) -> int:
    """How many tiles go through one panel before the next panel's turn."""
    if weight_bytes <= SMALL_WEIGHTS:
        return 1
    blocks = -(-tiles * tile_bytes // max(BLOCK_BYTES, min(weight_bytes, 2 * BLOCK_BYTES)))
    return -(-tiles // blocks)
