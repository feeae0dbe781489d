"""Transposed convolutions."""

import struct
from typing import Any

from ....core.errors import FormatError, LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, Convolution3d, TransposeConvolution2d
from ....core.layers.window import Padding
from ..lowering import spread
from ..operator import Operator, handles
from ..schema import tflite
from .weighted import operands, summed
from .windows import geometry

_SAME, _VALID = 1, 2
"""Paddings as the C structure in MediaPipe's options numbers them, which is not as the schema does."""


def _undone(op: Operator, x: Tensor, weights: Tensor, options: Any, axes: str) -> dict[str, Any]:
    """The geometry that leads back to the output shape, from which a plain convolution would give the input."""
    shape = op.output_shape(0, count=len(axes) + 2)
    window = weights.shape[1:-1]
    x.info.shape_of_rank(len(shape))
    forward = TransposeConvolution2d(**geometry(options, shape[1:-1], window, axes))
    if (shape[0], *forward.positions(shape[1:-1], window), shape[-1]) != (*x.shape[:-1], weights.shape[0]):
        raise LayerError(
            f"an output of {list(shape)} does not fit {list(x.shape)} and weights of {list(weights.shape)}"
        )
    reach = zip(x.shape[1:-1], forward.stride, forward.spans(window), forward.padding, shape[1:-1], strict=True)
    crops = tuple((before, (size - 1) * step + span - before - new) for size, step, span, (before, _), new in reach)
    return {"stride": forward.stride, "dilation": forward.dilation, "padding": crops}


@handles("TRANSPOSE_CONV")
def transpose_convolution(op: Operator, build: Builder) -> Tensor:
    weights, x, options = op.input(1), op.input(2), op.options(tflite.TransposeConvOptions)
    layer = TransposeConvolution2d(**_undone(op, x, weights, options, "hw"))
    inputs = operands(op, build, x, weights, bias_position=3)
    return summed(build, layer, inputs, options.fused_activation_function, op.encoding)


@handles("CONV_3D_TRANSPOSE")
def transpose_convolution_3d(op: Operator, build: Builder) -> Tensor:
    """A plain convolution with mirrored weights, over the input with zeros between its elements."""
    x, options = op.input(2), op.options(tflite.Conv3DOptions)
    weights = build.transpose(op.input(1), (3, 0, 1, 2, 4))  # They are stored as DHWOI.
    sliding = Convolution3d(**_undone(op, x, weights, options, "dhw"))
    margins = zip(sliding.spans(weights.shape[1:-1]), sliding.padding, strict=True)
    padding: Padding = tuple((span - 1 - before, span - 1 - after) for span, (before, after) in margins)
    mirrored = build.slice(weights, dict.fromkeys((1, 2, 3), slice(None, None, -1)))
    x = spread(build, x, (1, *sliding.stride, 1), x.info.with_shape(x.shape).zero_point)
    inputs = operands(op, build, x, mirrored, bias_position=3)
    layer = Convolution3d(dilation=sliding.dilation, padding=padding)
    return summed(build, layer, inputs, options.fused_activation_function, op.encoding)


@handles("Convolution2DTransposeBias")
def transpose_convolution_with_bias(op: Operator, build: Builder) -> Tensor:
    """MediaPipe's own, which works out its output shape by a rule of its own."""
    x, weights, options = op.input(0), op.input(1), op.custom_options()
    scheme, across, down = struct.unpack_from("<3i", options.ljust(12, b"\0"))
    if scheme not in (_SAME, _VALID) or min(across, down) < 1:
        raise FormatError(f"its options give padding number {scheme} and strides of {[down, across]}")
    axes = zip(
        x.info.shape_of_rank(4)[1:3], weights.info.shape_of_rank(4, "weight tensor")[1:3], (down, across), strict=True
    )
    crops = [max(0, taps - (size - 1) % step - 1) * (scheme == _SAME) for size, taps, step in axes]
    layer = TransposeConvolution2d(
        stride=(down, across), padding=tuple((crop // 2, crop - crop // 2) for crop in crops)
    )
    return build.add(layer, *operands(op, build, x, weights, bias_position=2), into=op.encoding)
