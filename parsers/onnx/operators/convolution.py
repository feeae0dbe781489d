"""Convolutions over one, two and three axes."""

import math
from dataclasses import replace

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import (
    Builder,
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
    ScatterElements,
    ScatterFunction,
    TransposeConvolution2d,
)
from ....core.layers.window import Padding
from ....core.tensor import Encoding, Quantization, Shape
from ..operator import Operator, handles
from ..tensors import check_generated
from .common import constant, filled, move_axis, padded
from .encodings import with_meaning
from .windows import AUTO_PADDINGS, WindowAttributes, from_layer_layout, to_layer_layout


@handles("Conv")
def conv(op: Operator, build: Builder) -> Tensor:
    return convolve(op, build, op.input(0), op.input(1), op.optional(2))


def convolve(
    op: Operator,
    build: Builder,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    quantization: Quantization | None = None,
    into: Encoding | None = None,
) -> Tensor:
    """A convolution by the operator's attributes. Plain integer weights take `quantization` once they are laid out."""
    window, groups = WindowAttributes.over(op, x, kernel_shape(op, weights)).for_layer(), op.integer("group", 1)
    layer: Convolution2d | Convolution3d | DepthwiseConvolution2d
    if len(window.size) == 2 and groups == x.shape[1] > 1 and weights.shape[1] == 1:
        layer, weights = DepthwiseConvolution2d(**window.sliding), move_axis(build, weights, 0, -1)
        weights = build.reshape(weights, (1, *window.size, weights.shape[-1]))
    else:
        layer = (Convolution2d if len(window.size) == 2 else Convolution3d)(groups=groups, **window.sliding)
        weights = to_layer_layout(build, weights)
    weights = with_meaning(build, weights, quantization, layer.channel_axis)
    y = build.add(layer, to_layer_layout(build, x), weights, *([bias] if bias else []), into=into)
    return from_layer_layout(build, y, x.info.rank)


@handles("ConvTranspose")
def conv_transpose(op: Operator, build: Builder) -> Tensor:
    (x, weights), bias, groups = op.inputs(2), op.optional(2), op.integer("group", 1)
    window = WindowAttributes.explicit(op, kernel_shape(op, weights))
    window = replace(window, padding=_cropping(op, x.info.shape_of_rank(weights.info.rank)[2:], window)).for_layer()
    source, weights = to_layer_layout(build, x), to_layer_layout(build, _outputs_first(build, weights, groups))
    if len(window.size) == 2:
        layer = TransposeConvolution2d(groups=groups, **window.sliding)
        return from_layer_layout(build, build.add(layer, source, weights, *([bias] if bias else [])), x.info.rank)
    # In three dimensions: an ordinary convolution, with the window reversed, over an input spread out by zeros.
    weights = build.slice(weights, dict.fromkeys((1, 2, 3), slice(None, None, -1)))
    volume = Convolution3d(groups=groups, dilation=window.dilation)
    y = build.add(volume, _spread_out(build, source, window), weights, *([bias] if bias else []))
    return from_layer_layout(build, y, x.info.rank)


@handles("Col2Im")
def columns_to_image(op: Operator, build: Builder) -> Tensor:
    """Adds each window's values to their places in a padded image, and crops that."""
    x, sizes = op.input(), op.integers("image shape", input=1)
    window = WindowAttributes.explicit(op, op.integers("block shape", input=2))
    full = [size + sum(pair) for size, pair in zip(sizes, window.padding, strict=True)]
    positions = [(size - span) // step + 1 for size, span, step in zip(full, window.spans, window.stride, strict=True)]
    check_generated(*window.size, *positions)
    grid, rank = np.indices((*window.size, *positions), sparse=True), len(sizes)
    places = [grid[axis] * window.dilation[axis] + grid[rank + axis] * window.stride[axis] for axis in range(rank)]
    targets = constant(np.ravel_multi_index(places, full).ravel())
    values = build.reshape(x, (x.shape[0], x.info.shape_of_rank(3)[1] // math.prod(window.size), targets.info.size))
    zeros = filled(build, (*values.shape[:2], math.prod(full)), 0, x.info.dtype)
    y = build.add(ScatterElements(ScatterFunction.ADD, 2), zeros, build.broadcast_to(targets, values.shape), values)
    return padded(
        build, build.reshape(y, (*y.shape[:2], *full)), [(0, 0), (0, 0), *((-a, -b) for a, b in window.padding)]
    )


def kernel_shape(op: Operator, weights: Tensor) -> Shape:
    size = weights.shape[2:]
    if not size or (stated := op.integers("kernel_shape", ()) or size) != size:
        raise LayerError(
            f"weights of {list(weights.shape)} do not make a kernel of {list(stated) if size else 'any size'}"
        )
    return size


def _cropping(op: Operator, sizes: Shape, window: WindowAttributes) -> Padding:
    """What to take off each side of the full result of a transposed convolution."""
    auto = op.choice("auto_pad", AUTO_PADDINGS, "NOTSET")
    extras = op.integers("output_padding", ()) or (0,) * len(sizes)
    wanted = op.integers("output_shape", ())[-len(sizes) :]
    cropping = []
    for axis, (size, stride, span, extra) in enumerate(zip(sizes, window.stride, window.spans, extras, strict=True)):
        before, after = window.padding[axis] if auto == "NOTSET" else (0, 0)
        if wanted or auto.startswith("SAME"):
            total = (size - 1) * stride + span + extra - (wanted[axis] if wanted else size * stride)
            before = max(0, total // 2 if auto == "SAME_UPPER" else total - total // 2)
            after = total - before if wanted else max(0, total - before)
        cropping.append((before, after - extra))
    return tuple(cropping)


def _outputs_first(build: Builder, weights: Tensor, groups: int) -> Tensor:
    """[inputs, outputs / groups, *window] -> [outputs, inputs / groups, *window]."""
    channels, filters, *size = weights.shape
    if groups < 1 or channels % groups:
        raise LayerError(f"weights of {list(weights.shape)} do not split into {groups} groups")
    if groups == 1:
        return move_axis(build, weights, 0, 1)
    grouped = build.reshape(weights, (groups, channels // groups, filters, *size))
    return build.reshape(move_axis(build, grouped, 1, 2), (groups * filters, channels // groups, *size))


def _spread_out(build: Builder, x: Tensor, window: WindowAttributes) -> Tensor:
    batch, depth, height, width, channels = x.shape
    steps = window.stride
    gaps = [(0, 0), (0, steps[0] - 1), (0, 0), (0, steps[1] - 1), (0, 0), (0, steps[2] - 1), (0, 0)]
    x = padded(build, build.reshape(x, (batch * depth, 1, height, 1, width, 1, channels)), gaps)
    x = build.reshape(x, (batch, depth * steps[0], height * steps[1], width * steps[2], channels))
    borders = zip(window.spans, steps, window.padding, strict=True)
    return padded(build, x, [(0, 0), *((span - 1 - a, span - step - b) for span, step, (a, b) in borders), (0, 0)])
