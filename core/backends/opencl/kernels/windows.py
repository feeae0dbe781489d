"""Layers that treat each channel of an image alone. A work-item has one vector of channels of one output pixel."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from ....arithmetic import mean_multipliers
from ....layers import BinaryOperation, DepthwiseConvolution2d, Pooling2d, PoolingAlgorithm, Resize, Sliding
from ....tensor import FLOAT32, INT64, Shape
from ...views import View
from ..codegen.conversions import centred, decode, encode, scale_steps, widen
from ..codegen.kernel import KernelWriter, Value
from ..codegen.operations import divide, multiply_add, operate
from ..site import Site, generates
from .sums import Sums


@generates(DepthwiseConvolution2d)
def depthwise(layer: DepthwiseConvolution2d, site: Site) -> View:
    x, weights = site.inputs[:2]
    _, *window, filters = weights.shape
    repeated = replace(x, shape=(*x.shape, filters // x.shape[3]), strides=(*x.strides, 0))
    x = site.reshaped(repeated, (*x.shape[:3], filters))
    code = KernelWriter(site.device, filters)
    sums = Sums(site, code, math.prod(window))
    with site.each_vector(code, site.result.size) as at:
        place, total = code.coordinates(at, site.result.shape), code.let(sums.dtype, "0")
        with _taps(code, layer, tuple(window), x, place) as (tap, pixel):
            weight = sums.weight(_pixel(code, weights, "0", *tap, place[3]), at)
            multiply_add(code, total.name, sums.input(pixel), weight)
        sums.finish(at, total)
    return site.output


@generates(Pooling2d)
def pooling(layer: Pooling2d, site: Site) -> View:
    code = KernelWriter(site.device, site.result.shape[3])
    with site.each_vector(code, site.result.size) as at:
        site.finish(code, at, (_largest if layer.algorithm is PoolingAlgorithm.MAX else _mean)(layer, site, code, at))
    return site.output


def _largest(layer: Pooling2d, site: Site, code: KernelWriter, at: str) -> Value:
    (x,), (source,) = site.inputs, site.infos
    best = code.number(-math.inf) if source.is_real else widen(code, code.number(np.iinfo(x.dtype).min, x.dtype))
    with _taps(code, layer, layer.window, x, code.coordinates(at, site.result.shape)) as (_, pixel):
        code.line(f"{best} = {operate(code, BinaryOperation.MAXIMUM, best, decode(code, pixel, source.encoding))};")
    return encode(code, best, site.result.encoding)


def _mean(layer: Pooling2d, site: Site, code: KernelWriter, at: str) -> Value:
    (x,), (source,), output = site.inputs, site.infos, site.result
    counts, is_l2 = layer.counts(x.shape[1:3], layer.count_padding)[..., None], layer.algorithm is PoolingAlgorithm.L2
    is_exact = source.quantization and output.quantization
    total = code.let(INT64 if is_exact else FLOAT32, "0")
    with _taps(code, layer, layer.window, x, code.coordinates(at, output.shape)) as (_, pixel):
        term = code.convert((centred if is_exact else decode)(code, pixel, source.encoding), total.dtype)
        code.line(f"{total} += {term} * {term};" if is_l2 else f"{total} += {term};")
    if is_exact:
        factor = code.load(View.constant(mean_multipliers(source, output, counts)).broadcast(output.shape), at)
        return scale_steps(code, total, factor, output.encoding)
    mean = divide(code, total, code.load(View.constant(counts.astype(FLOAT32)).broadcast(output.shape), at))
    return encode(code, code.let(FLOAT32, f"sqrt({mean})") if is_l2 else mean, output.encoding)


@generates(Resize)
def bilinear(layer: Resize, site: Site) -> View:
    (x,), (source,), output = site.inputs, site.infos, site.result
    code = KernelWriter(site.device, output.shape[3])

    def blend(low: Value, high: Value, fraction: str) -> Value:
        return code.let(FLOAT32, f"{low} == {high} ? {low} : {low} * (1 - {fraction}) + {high} * {fraction}")

    with site.each_vector(code, output.size) as at:
        image, *place, channel = code.coordinates(at, output.shape)
        (*rows, down), (*columns, across) = (
            [f"{code.pointer(View.constant(table))}[{index}]" for table in layer.samples(old, new)]
            for index, old, new in zip(place, x.shape[1:3], layer.size, strict=True)
        )
        corners = [
            [decode(code, _pixel(code, x, image, r, c, channel), source.encoding) for c in columns] for r in rows
        ]
        upper, lower = (blend(left, right, across) for left, right in corners)
        site.finish(code, at, encode(code, blend(upper, lower, down), output.encoding))
    return site.output


@contextmanager
def _taps(
    code: KernelWriter, layer: Sliding, window: Shape, x: View, place: list[str]
) -> Iterator[tuple[list[str], Value]]:
    """Loops over the taps that fall on the image, for one place in the output. Yields the tap and what it meets."""
    tap, pixel = [], []
    with ExitStack() as loops:
        for axis, gap in enumerate(layer.dilation):
            start = code.index(f"{place[axis + 1]} * {layer.stride[axis]} - {layer.padding[axis][0]}")
            first, end = (
                code.index(f"clamp(({edge + gap - 1} - {start}) / {gap}, 0, {window[axis]})")
                for edge in (0, x.shape[axis + 1])
            )
            tap.append(loops.enter_context(code.loop(end, first)))
            pixel.append(code.index(f"{start} + {tap[axis]} * {gap}"))
        yield tap, _pixel(code, x, place[0], *pixel, place[3])


def _pixel(code: KernelWriter, x: View, *coordinates: str) -> Value:
    offset = " + ".join(f"{index} * {stride}" for index, stride in zip(coordinates, x.strides, strict=True))
    return code.read(x.dtype, f"{code.pointer(x)} + ({offset})", x.strides[3])
