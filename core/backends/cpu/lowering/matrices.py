"""Products of two run-time matrices. Large ones go in bands of rows, so that attention's scores stay in cache."""

import math
from dataclasses import replace

from ....layers import BatchMatMul
from ....sizes import estimate
from ....tensor import FLOAT64, Shape
from ...views import View
from ..codegen.dots import Dot, Doubles
from ..codegen.target import Target
from ..kernels.epilogue import Rescale
from ..kernels.kernel import Axis
from .gemm import Product, multiply_by_view
from .loops import axes_of
from .plan import Launcher, Lowerer, Rows, Site, prepares

WORTH_A_COPY = 64
"""A matrix that this many rows are multiplied by is first made dense, or its rows would crowd few sets of the cache."""
LOWEST_BAND = 8


@prepares(BatchMatMul)
def batch_matmul(layer: BatchMatMul, site: Site, plan: Lowerer) -> Launcher:
    if estimate(site.result.shape[-2]) >= WORTH_A_COPY:
        plan.needed_dense.add(site.inputs[1])
    return lambda: _multiply(site, plan)


def _multiply(site: Site, plan: Lowerer) -> None:
    (x, y), (*batch, rows, columns) = site.inputs, site.result.shape
    depth, finishing = x.shape[-1], plan.epilogue_operands(site)
    left, right = plan.stored(x).broadcast((*batch, rows, depth)), plan.rows(y).broadcast((*batch, depth, columns))
    is_fixed = not any(view.is_open for view in (left, right, *finishing))
    band = band_height((*batch, rows, max(depth, columns)), plan.target) if is_fixed else 0
    matrices = replace(right, strides=(*right.strides[:-2], 0, 0))
    height = band or rows
    strides = ((*v.strides[:-2], v.strides[-2] * height, v.strides[-2]) for v in (left, matrices, *finishing))
    axes, taps = axes_of((*batch, rows // band if band else 1, height), *strides), [Axis(depth, left.strides[-1:])]
    dot, rescale = Doubles() if left.dtype == FLOAT64 else Dot(), Rescale(site.result.encoding)
    product = Product(dot, left, axes, taps, columns, rescale, site.steps, finishing)
    if band:
        count, x_bands = math.prod(batch) * rows // band, in_bands(left, band)
        output = in_bands(finishing[0], band)
        by_rows = Rows(count, reads_input=left.is_dense, output=output if finishing[0].is_dense else None)
        product = replace(product, x=x_bands, finishing=[output, *finishing[1:]], rows=by_rows)
    multiply_by_view(plan, product, right)


def band_height(shape: Shape, target: Target) -> int:
    """How many rows of these float32 matrices to take at once, or 0 if all of them fit the cache."""
    if len(shape) < 2 or 4 * math.prod(shape) < target.cache_bytes:
        return 0
    rows, length = shape[-2:]
    fitting = max(LOWEST_BAND, target.cache_bytes // 3 // (4 * length))
    heights = (*range(min(fitting, rows), LOWEST_BAND - 1, -1), *range(fitting, min(rows, 16 * fitting) + 1))
    return next((height for height in heights if rows % height == 0), 0)


def in_bands(view: View, height: int) -> View:
    """As a pipeline sees it: one image, each of whose rows is a band."""
    bands = view.reshaped((1, view.size // (height * view.shape[-1]), height, view.shape[-1]))
    return bands or view.broadcast((1, *view.shape))
