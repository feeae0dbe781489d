"""Pooling in two dimensions."""

import math

import numpy as np

from ....arithmetic import mean_multipliers
from ....layers import Pooling2d, PoolingAlgorithm
from ....sizes import is_open, same
from ....tensor import FLOAT16, FLOAT32, INT32, INT64, Array, TensorInfo
from ...views import View
from ..kernels.epilogue import Rescale
from ..kernels.pool import Pool
from ..kernels.window import WindowOperands
from .plan import Plan, Site, lowers
from .sums import float_type
from .windows import Windows


@lowers(Pooling2d)
def pooling(layer: Pooling2d, site: Site, plan: Plan) -> None:
    x, output, taps = site.inputs[0].info, site.result, math.prod(layer.window)
    factors, rescale = _counts(layer, x), Rescale(output.encoding)
    if layer.algorithm is PoolingAlgorithm.MAX:
        start = padding = -math.inf if x.is_float else np.iinfo(x.dtype).min
        is_native = not x.is_float or (x.dtype == FLOAT16 and plan.target.computes_halves)
        dtype = x.dtype if is_native else float_type(x)
    elif x.quantization and output.quantization:
        # Padding is summed as the zero point, so every window has the same amount of it to take away.
        start, padding = -x.zero_point * taps, x.zero_point
        dtype = INT32 if taps * 256**x.dtype.itemsize < 2**30 else INT64
        factors, rescale = mean_multipliers(x, output, factors), Rescale(output.encoding, multiplies=True)
    else:
        start, padding, dtype = 0, x.zero_point, float_type(x)
    source = plan.stored(site.inputs[0], lambda view: view.has_rows and not is_open(view.strides[2]))
    operands = WindowOperands(
        x=source,
        padding=View.constant(np.array(padding, source.dtype)),
        weights=View.constant(np.zeros((), dtype)).broadcast(output.shape),
        bias=View.constant(np.full(output.shape[-1], start, dtype)).broadcast(output.shape),
        multipliers=View.constant(factors.astype(FLOAT32)[..., None]).broadcast(output.shape),
        finishing=plan.epilogue_operands(site),
    )
    windows = Windows(layer, site, layer.window, operands)
    kernel = Pool(windows.sweep(plan.target, dtype), rescale, windows.epilogue, layer.algorithm, x.encoding, dtype)
    windows.launch(plan, kernel)


def _counts(layer: Pooling2d, x: TensorInfo) -> Array:
    """What to divide each window by: one number where that does for all, which suits an image of any size."""
    is_whole = not layer.ceil and (layer.count_padding or same(layer.padding, ((0, 0), (0, 0))))
    if is_whole or layer.algorithm is PoolingAlgorithm.MAX:
        return np.array(math.prod(layer.window))
    return layer.counts(x.shape[1:3], layer.count_padding)
