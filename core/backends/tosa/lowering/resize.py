"""Image scaling. RESIZE samples output pixel i at (i * denominator + offset) / numerator."""

from fractions import Fraction

import numpy as np

from ....graph import Node
from ....layers import Resize, ResizeMethod
from ....tensor import Shape
from ..conformance import faults
from ..program import Value, apply, constant, select
from .driver import lowers
from .encodings import convert, decode, encode, is_fixed_point, requantize, zero_point
from .shapes import take


@lowers(Resize)
def resize(layer: Resize, node: Node, x: Value) -> Value:
    source, output = node.inputs[0].info, node.output.info
    if layer.method is ResizeMethod.NEAREST:
        return convert(_nearest(layer, x), source.with_shape(output.shape), output)
    placement = layer.align_corners, layer.half_pixel_centers
    if is_fixed_point(source, output) and x.type == "int8":
        # Integer blends are not divided by the numerators.
        blends, area = _sampled(x, layer.size, "BILINEAR", "int32", *placement)
        return requantize(blends - zero_point(source) * area, source.scale / area, output)
    x = decode(x, source)
    if source.is_float:
        return encode(_blended(layer, _blended(layer, x, 2), 1), output)
    return encode(_sampled(x, layer.size, "BILINEAR", x.type, *placement)[0], output)


def _blended(layer: Resize, x: Value, axis: int) -> Value:
    """RESIZE multiplies by weights of zero, which would let a NaN or an infinity spoil pixels that do not read it."""
    below, above, fractions = layer.samples(x.shape[axis], layer.size[axis - 1])
    low, high = (take(x, axis, picks) for picks in (below, above))
    shares = fractions.reshape([-1 if each == axis else 1 for each in range(4)])
    return select(low.equals(high), low, low * constant(1 - shares, x.type) + high * constant(shares, x.type))


def _nearest(layer: Resize, x: Value) -> Value:
    """The layer places samples in float32 and RESIZE exactly. Unless pixels just repeat, they are gathered."""
    axes = [(old, new, layer.samples(old, new)[0]) for old, new in zip(x.shape[1:3], layer.size, strict=True)]
    if all(new % old == 0 and np.array_equal(picks, np.arange(new) // (new // old)) for old, new, picks in axes):
        repeated, _ = _sampled(x, layer.size, "NEAREST", x.type, corners=False, centres=True)
        if not faults(repeated):
            return repeated
    for axis, (_, _, picks) in enumerate(axes, 1):
        x = take(x, axis, picks)
    return x


def _sampled(x: Value, size: Shape, mode: str, type: str, corners: bool, centres: bool) -> tuple[Value, int]:
    """RESIZE's output, and the product of its numerators."""
    scale, offsets, borders = [], [], []
    for old, new in zip(x.shape[1:3], size, strict=True):
        ratio = Fraction(new - 1, old - 1) if corners and min(old, new) > 1 else Fraction(new, old)
        numerator, denominator = (part * (1 + centres) for part in ratio.as_integer_ratio())
        offset = (denominator - numerator) // 2 if centres else 0
        scale += [numerator, denominator]
        offsets.append(offset)
        borders.append((new - 1) * denominator + offset - (old - 1) * numerator)
    geometry = (constant(numbers, "shape") for numbers in (scale, offsets, borders))
    shape = (x.shape[0], *size, x.shape[3])
    return apply("RESIZE", x, *geometry, shape=shape, type=type, mode=mode), scale[0] * scale[2]
