"""Pooling in two dimensions."""

import math

import numpy as np

from ....graph import Tensor
from ....layers import Builder, Pooling2d, PoolingAlgorithm
from ....sizes import is_open
from ....tensor import FLOAT16, FLOAT32, INT32, INT64, TensorInfo
from ...rewrites.pooling import mean_factors, window_counts
from ...views import View
from ..kernels.epilogue import Rescale
from ..kernels.pool import Pool
from ..kernels.window import WindowOperands
from .plan import Lowerer, Site, lowers
from .sums import float_type
from .windows import Windows


@lowers(Pooling2d)
def pooling(layer: Pooling2d, site: Site, plan: Lowerer) -> None:
    x, output, taps = site.inputs[0].info, site.result, math.prod(layer.window)
    rescale = Rescale(output.encoding)
    if layer.algorithm is PoolingAlgorithm.MAX:
        start = padding = -math.inf if x.is_float else np.iinfo(x.dtype).min
        is_native = not x.is_float or (x.dtype == FLOAT16 and plan.target.computes_halves)
        dtype = x.dtype if is_native else float_type(x)
    elif x.quantization and output.quantization:
        # Padding is summed as the zero point, so every window has the same amount of it to take away.
        start, padding = -x.zero_point * taps, x.zero_point
        dtype = INT32 if taps * 256**x.dtype.itemsize < 2**30 else INT64
        rescale = Rescale(output.encoding, multiplies=True)
    else:
        start, padding, dtype = 0, x.zero_point, float_type(x)
    source = plan.stored(site.inputs[0], lambda view: view.has_rows and not is_open(view.strides[2]))
    (factors,) = plan.tables(_factors(layer, x, output))
    operands = WindowOperands(
        x=source,
        padding=View.constant(np.array(padding, source.dtype)),
        weights=View.constant(np.zeros((), dtype)).broadcast(output.shape),
        bias=View.constant(np.full(output.shape[-1], start, dtype)).broadcast(output.shape),
        multipliers=factors.broadcast(output.shape),
        finishing=plan.epilogue_operands(site),
    )
    windows = Windows(layer, site, layer.window, operands)
    kernel = Pool(windows.sweep(plan.target, dtype), rescale, windows.epilogue, layer.algorithm, x.encoding, dtype)
    windows.launch(plan, kernel)


def _factors(layer: Pooling2d, x: TensorInfo, output: TensorInfo) -> Tensor:
    if layer.algorithm is PoolingAlgorithm.MAX:
        return Tensor.constant(np.ones((), FLOAT32))
    if x.quantization and output.quantization:
        return mean_factors(Builder(), layer, x, output)
    return window_counts(Builder(), layer, x)
