"""Depthwise convolution, pooling and bilinear resizing: layers that work on each channel alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....arithmetic import mean_multipliers
from ....layers import DepthwiseConvolution2d, Pooling2d, PoolingAlgorithm, Resize, Sliding
from ....tensor import FLOAT32, FLOAT64, FLOATS, INT32, INT64, Array, DType, Shape
from ...views import View
from ..kernels.bilinear import Bilinear
from ..kernels.epilogue import Epilogue, Rescale
from ..kernels.window import Slide, Window
from .loops import axes_of
from .plan import Plan, Rows, Site, lane_strides, lowers
from .sums import Sums, float_type

EXACT_IN_FLOAT32 = 2**24


@dataclass(frozen=True)
class _Arithmetic:
    """How a window's elements become one result. The fields are the kernel's."""

    algorithm: PoolingAlgorithm | None
    dtype: DType
    decodes: bool
    padding: float
    rescale: Rescale
    adds_bias_last: bool = False


@lowers(DepthwiseConvolution2d)
def depthwise(layer: DepthwiseConvolution2d, site: Site, plan: Plan) -> None:
    x, sums = site.inputs[0].info, Sums.of(site, channel_axis=3)
    bias, dtype, adds_bias_last = sums.bias_for(x.zero_point), float_type(*(t.info for t in site.inputs)), False
    if not x.is_float:
        # Floats multiply and add in one instruction, and are exact while the sums are small.
        largest = (sums.reach + np.abs(bias.astype(FLOAT64))).max()
        dtype = FLOAT32 if sums.reach.max() < EXACT_IN_FLOAT32 and largest < 2**31 else FLOAT64
        adds_bias_last = dtype == FLOAT32 and bool(largest >= EXACT_IN_FLOAT32)
    arithmetic = _Arithmetic(None, dtype, False, x.zero_point, sums.rescale, adds_bias_last)
    constants = (sums.weights.T.astype(dtype), bias.astype(INT32 if adds_bias_last else dtype), sums.multipliers)
    _launch(layer, site, plan, site.inputs[1].shape[1:3], arithmetic, constants)


@lowers(Pooling2d)
def pooling(layer: Pooling2d, site: Site, plan: Plan) -> None:
    x, output, channels = site.inputs[0].info, site.result, site.result.shape[-1]
    counts = layer.counts(x.shape[1:3], layer.count_padding)
    if layer.algorithm is PoolingAlgorithm.MAX:
        start = padding = -math.inf if x.is_float else np.iinfo(x.dtype).min
        dtype, rescale, factors = float_type(x) if x.is_float else x.dtype, Rescale(output.encoding), counts
    elif x.quantization and output.quantization:
        # Padding is summed as the zero point, so every window has the same amount of it to take away.
        start, padding = -x.zero_point * math.prod(layer.window), x.zero_point
        dtype = INT32 if math.prod(layer.window) * 256**x.dtype.itemsize < 2**30 else INT64
        rescale, factors = Rescale(output.encoding, multiplies=True), mean_multipliers(x, output, counts)
    else:
        start, padding, dtype, rescale, factors = 0, x.zero_point, float_type(x), Rescale(output.encoding), counts
    arithmetic = _Arithmetic(layer.algorithm, dtype, dtype in FLOATS, padding, rescale)
    constants = (np.zeros(0, dtype), np.full(channels, start, dtype), factors.astype(FLOAT32))
    _launch(layer, site, plan, layer.window, arithmetic, constants)


def _launch(
    layer: Sliding, site: Site, plan: Plan, window: Shape, arithmetic: _Arithmetic, constants: Sequence[Array]
) -> None:
    source, (*pixels, channels) = site.inputs[0].info, site.result.shape
    x, finishing = _each_channel_repeated(plan, plan.rows(site.inputs[0]), channels), plan.epilogue_operands(site)
    down, across = (
        Slide(x.shape[axis + 1], x.strides[axis + 1], window[axis], layer.stride[axis], layer.dilation[axis], before)
        for axis, (before, _) in enumerate(layer.padding)
    )
    padding_row = np.full((across.size - 1) * across.pitch + channels, arithmetic.padding, x.dtype)
    # Pooling has a factor for each pixel, where a convolution has one for each channel.
    factor_strides = (0, pixels[2], 1) if arithmetic.algorithm else (0, 0, 0)
    strides = [(x.strides[0], 0, 0), *[(0, 0, 0)] * 3, factor_strides, *(view.strides for view in finishing)]
    batch, rows, columns = axes_of(tuple(pixels), *strides)
    # Registers: a sum for each pixel, a weight for each tap of a row, and a few to load and finish with.
    widest = max(1, min(14, plan.target.registers - across.taps - 4))
    lanes = min(plan.target.vector_bytes // arithmetic.dtype.itemsize, 1 << (channels - 1).bit_length())
    kernel = Window(
        axes=(batch, rows, columns),
        down=down,
        across=across,
        channels=channels,
        columns=-(-columns.count // -(-columns.count // widest)),
        lanes=lanes,
        source=source.encoding,
        epilogue=Epilogue(site.steps, lane_strides(finishing)),
        **vars(arithmetic),
    )
    operands = [x, *map(View.constant, (padding_row, *constants)), *finishing]
    by_rows = Rows(rows.count, reads_input=True, output=len(operands) - len(finishing))
    multiplies = 0 if arithmetic.algorithm else site.result.size * math.prod(window)
    plan.launch(kernel, operands, site.result.size * (math.prod(window) + 8) // lanes, multiplies, by_rows)


def _each_channel_repeated(plan: Plan, x: View, channels: int) -> View:
    """With a depth multiplier, each output channel gets its own copy of its input."""
    if x.shape[-1] == channels:
        return x
    repeated = View.new((*x.shape, channels // x.shape[-1]), x.dtype)
    plan.copy(replace(x, shape=repeated.shape, strides=(*x.strides, 0)), repeated, x.dtype)
    return replace(repeated, shape=(*x.shape[:-1], channels), strides=(*repeated.strides[:-2], 1))


@lowers(Resize)
def bilinear(layer: Resize, site: Site, plan: Plan) -> None:
    x, finishing, (*pixels, channels) = plan.rows(site.inputs[0]), plan.epilogue_operands(site), site.result.shape
    tables = []
    for axis in (1, 2):
        below, above, fractions = layer.samples(x.shape[axis], pixels[axis])
        tables += [np.stack([below, above], axis=1).astype(INT64) * x.strides[axis], fractions]
    strides = [(x.strides[0], 0, 0), (0, 2, 0), (0, 1, 0), (0, 0, 2), (0, 0, 1), *(view.strides for view in finishing)]
    batch, rows, columns = axes_of(tuple(pixels), *strides)
    epilogue, lanes = Epilogue(site.steps, tuple(view.strides[-1] for view in finishing)), 2 * plan.target.lanes
    kernel = Bilinear(
        (batch, rows, columns), channels, lanes, site.inputs[0].info.encoding, site.result.encoding, epilogue
    )
    plan.launch(kernel, [x, *map(View.constant, tables), *finishing], site.result.size * 12 // min(channels, lanes))
