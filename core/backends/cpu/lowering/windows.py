"""Depthwise convolution and pooling: a window over each channel alone."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ....arithmetic import mean_multipliers
from ....layers import DepthwiseConvolution2d, Pooling2d, PoolingAlgorithm, Sliding
from ....tensor import FLOAT16, FLOAT32, INT32, INT64, Array, Shape
from ...views import View
from ..codegen.dots import Dot, Doubles
from ..codegen.target import Target
from ..kernels.depthwise import Depthwise
from ..kernels.epilogue import Epilogue, Rescale
from ..kernels.pool import Pool
from ..kernels.window import Slide, Window
from .loops import axes_of
from .movement import Staging
from .packing import in_parts
from .plan import Plan, Rows, Site, lane_strides, lowers
from .sums import Sums, float_dot, float_type, held_zero_point

EXACT_IN_FLOAT32 = 2**24


@lowers(DepthwiseConvolution2d)
def depthwise(layer: DepthwiseConvolution2d, site: Site, plan: Plan) -> Iterator[None]:
    x, sums, window = site.inputs[0], Sums.of(site, channel_axis=3), site.inputs[1].shape[1:3]
    dot = _depthwise_dot(site, sums, plan.target)
    staging = Staging.of(x, ((0, 0),) * 4, dot.inputs if dot.depth > 1 else x.info.dtype)
    staging.request(plan)
    yield
    source = plan.view(x) if staging.is_matched_by(plan.view(x)) else staging.fill(plan)
    zero_point = held_zero_point(x.info, source.dtype)
    adds_bias_last = dot.sums == FLOAT32 and not x.info.is_float and sums.largest >= EXACT_IN_FLOAT32
    weights = in_parts(sums.weights.reshape(-1, *window), dot)
    bias = sums.bias_for(zero_point).astype(INT32 if adds_bias_last else dot.sums)
    kernel = functools.partial(
        Depthwise, dot=dot, depth=dot.depth, parts=weights.shape[2], adds_bias_last=adds_bias_last, rescale=sums.rescale
    )
    _launch(layer, site, plan, kernel, window, source, zero_point, (weights, bias, sums.multipliers))


def _depthwise_dot(site: Site, sums: Sums, target: Target) -> Dot:
    if site.inputs[0].info.is_float:
        return float_dot(site, target, run=1)
    if sums.suits_byte_dots and target.byte_dots[0].instructions(1) == 1:
        return target.byte_dots[0]
    # Floats at least multiply and add in one instruction, and are exact while the sums are small.
    return Dot() if sums.reach.max() < EXACT_IN_FLOAT32 and sums.largest < 2**31 else Doubles()


@lowers(Pooling2d)
def pooling(layer: Pooling2d, site: Site, plan: Plan) -> None:
    x, output, taps = site.inputs[0].info, site.result, math.prod(layer.window)
    factors, rescale = layer.counts(x.shape[1:3], layer.count_padding), Rescale(output.encoding)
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
    kernel = functools.partial(Pool, algorithm=layer.algorithm, source=x.encoding, dtype=dtype, rescale=rescale)
    constants = (np.zeros((0, 0, 0, 0, 1)), np.full(output.shape[-1], start, dtype), factors.astype(FLOAT32))
    _launch(layer, site, plan, kernel, layer.window, plan.rows(site.inputs[0]), padding, constants)


def _launch(
    layer: Sliding,
    site: Site,
    plan: Plan,
    make_kernel: Callable[..., Window],
    window: Shape,
    x: View,
    padding: float,
    constants: Sequence[Array],
) -> None:
    (weights, bias, multipliers), shape = constants, site.result.shape
    x, finishing = _each_channel_repeated(plan, x, shape[3]), plan.epilogue_operands(site)
    down, across = (
        Slide(x.shape[axis + 1], x.strides[axis + 1], window[axis], layer.stride[axis], layer.dilation[axis], before)
        for axis, (before, _) in enumerate(layer.padding)
    )
    padding_row = np.full((across.size - 1) * across.pitch + shape[3], padding, x.dtype)
    *_, parts, _, depth = weights.shape
    line = (0, across.stride * across.pitch, 1)
    strides = [(x.strides[0], *line), (0, *line), (0, 0, 0, depth), (0, 0, 0, 1)]
    strides.append((0, 0, 0, 1) if multipliers.ndim == 1 else (0, shape[2], 1, 0))  # By channel, or by pixel.
    register = plan.target.vector_bytes // bias.dtype.itemsize
    lanes = max(register, 8 // x.dtype.itemsize)  # No vector is shorter than eight bytes.
    # Registers: a sum for each pixel, the weights of a row, and a few to load and finish with.
    room = (plan.target.registers - 4) * register // lanes - across.taps * parts
    widest = max(1, min(room, 14 if depth == 1 else 10))
    kernel = make_kernel(
        axes=tuple(axes_of(shape, *strides, *(view.strides for view in finishing))),
        down=down,
        across=across,
        channels=shape[3],
        columns=-(-shape[2] // -(-shape[2] // widest)),
        lanes=lanes if depth > 1 else min(lanes, 1 << (shape[3] - 1).bit_length()),
        padding=padding,
        epilogue=Epilogue(site.steps, lane_strides(finishing)),
    )
    operands = [x, *map(View.constant, (padding_row, *constants)), *finishing]
    rows = Rows(shape[1], reads_input=True, output=len(operands) - len(finishing))
    cost = site.result.size * (math.prod(window) + 8) // kernel.lanes
    plan.launch(kernel, operands, cost, site.result.size * math.prod(window) * bool(parts), rows)


def _each_channel_repeated(plan: Plan, x: View, channels: int) -> View:
    """With a depth multiplier, each output channel gets its own copy of its input."""
    if x.shape[-1] == channels:
        return x
    repeated = View.new((*x.shape, channels // x.shape[-1]), x.dtype)
    plan.copy(replace(x, shape=repeated.shape, strides=(*x.strides, 0)), repeated, x.dtype)
    return replace(repeated, shape=(*x.shape[:-1], channels), strides=(*repeated.strides[:-2], 1))
