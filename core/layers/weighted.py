"""Layers that sum products: convolutions and matrix multiplications.

Both operands are float, or both are integers. An integer bias is plain, and counts in units of the exact sum
(input scale times weight scale). A plain int32 output is that sum itself.
"""

from dataclasses import dataclass
from typing import ClassVar

from ..errors import LayerError
from ..layer import Layer
from ..tensor import BFLOAT16, INT32, INT64, INTEGERS, MAX_ELEMENTS, Shape, TensorInfo
from .checks import broadcast
from .window import Padding, Sliding


@dataclass(frozen=True)
class Weighted(Layer):
    """Inputs: data, weights and an optional bias."""

    converts = True
    channel_axis: ClassVar[int] = 0
    """The axis of the weights that runs over the output's channels."""

    def check_encoding(self, inferred: TensorInfo, output: TensorInfo) -> None:
        if inferred.dtype == BFLOAT16 and not output.is_real:
            raise LayerError(f"the output is {output.dtype}, but a bfloat16 input needs a bfloat16 or float32 output")
        if inferred.is_float or not (output.is_plain_integer and output.dtype == INT32):
            super().check_encoding(inferred, output)

    def multiplies(self, inputs: tuple[TensorInfo, ...], output: TensorInfo) -> int:
        return output.size * inputs[1].size // max(1, output.shape[-1])

    def result(self, shape: Shape, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None) -> TensorInfo:
        """The output of this shape, once the operands' types are known to go together."""
        if not (x.is_float and weights.is_float) and not (x.dtype in INTEGERS and weights.dtype in INTEGERS):
            raise LayerError(f"the input is {x.dtype} but the weights are {weights.dtype}")
        if weights.quantization and weights.quantization.axis not in (None, self.channel_axis % weights.rank):
            raise LayerError(f"the weights have {weights.quantization}, which is not that of the output channels")
        if bias and bias.shape != shape[-1:]:
            raise LayerError(f"the bias has shape {list(bias.shape)}, but the output has {shape[-1]} channels")
        if bias and not (bias.is_float if x.is_float else bias.is_plain_integer and bias.dtype in (INT32, INT64)):
            raise LayerError(f"a bias of {bias.encoding} does not go with an input of {x.dtype}")
        return x.with_shape(shape)


@dataclass(frozen=True, kw_only=True)
class Convolution(Weighted, Sliding):
    """Weights are [output channels, *window, input channels / groups]."""

    groups: int = 1
    dimensions: ClassVar[int] = 2

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        batch, *sizes, channels = x.shape_of_rank(self.dimensions + 2)
        filters, *window, depth = weights.shape_of_rank(self.dimensions + 2, "weight tensor")
        if self.groups < 1 or depth * self.groups != channels or filters % self.groups:
            raise LayerError(f"weights of {list(weights.shape)} in {self.groups} groups do not fit {channels} channels")
        return self.result((batch, *self.output_sizes(tuple(sizes), tuple(window)), filters), x, weights, bias)

    def output_sizes(self, sizes: Shape, window: Shape) -> Shape:
        return self.positions(sizes, window)


@dataclass(frozen=True, kw_only=True)
class Convolution2d(Convolution):
    """Convolves an NHWC tensor with OHWI weights."""


@dataclass(frozen=True, kw_only=True)
class Convolution3d(Convolution):
    """Convolves an NDHWC tensor with ODHWI weights."""

    stride: Shape = (1, 1, 1)
    dilation: Shape = (1, 1, 1)
    padding: Padding = ((0, 0), (0, 0), (0, 0))
    dimensions = 3


@dataclass(frozen=True, kw_only=True)
class TransposeConvolution2d(Convolution):
    """Each input pixel adds its product with the OHWI weights to a window of the output.

    Padding crops that output; where negative, it widens it by pixels that hold only the bias.
    """

    def output_sizes(self, sizes: Shape, window: Shape) -> Shape:
        axes = zip(sizes, self.spans(window), self.stride, self.padding, strict=True)
        if any(abs(width) > MAX_ELEMENTS for pair in self.padding for width in pair):
            raise LayerError(f"the padding {self.padding} must be from {-MAX_ELEMENTS} to {MAX_ELEMENTS}")
        return tuple((size - 1) * stride + span - before - after for size, span, stride, (before, after) in axes)

    def multiplies(self, inputs: tuple[TensorInfo, ...], output: TensorInfo) -> int:
        return inputs[0].size * inputs[1].size // max(1, inputs[0].shape[-1])


@dataclass(frozen=True, kw_only=True)
class DepthwiseConvolution2d(Weighted, Sliding):
    """Convolves each channel alone. Weights are [1, H, W, channels * M]; output c * M + m reads channel c."""

    channel_axis = 3

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        batch, height, width, channels = x.shape_of_rank(4)
        one, rows, columns, filters = weights.shape_of_rank(4, "weight tensor")
        if one != 1 or not 0 < channels <= filters or filters % channels:
            raise LayerError(f"depthwise weights of {list(weights.shape)} do not fit {channels} channels")
        return self.result((batch, *self.positions((height, width), (rows, columns)), filters), x, weights, bias)


@dataclass(frozen=True)
class FullyConnected(Weighted):
    """[..., depth] times weights of [units, depth] gives [..., units]."""

    def infer(self, x: TensorInfo, weights: TensorInfo, bias: TensorInfo | None = None) -> TensorInfo:
        units, depth = weights.shape_of_rank(2, "weight tensor")
        if x.shape[-1:] != (depth,):
            raise LayerError(f"an input of {list(x.shape)} does not fit weights of {list(weights.shape)}")
        return self.result((*x.shape[:-1], units), x, weights, bias)


@dataclass(frozen=True)
class BatchMatMul(Weighted):
    """[..., rows, depth] times [..., depth, columns]; the leading axes broadcast."""

    channel_axis = -1

    def infer(self, x: TensorInfo, y: TensorInfo) -> TensorInfo:
        if x.rank < 2 or y.rank < 2 or x.shape[-1] != y.shape[-2]:
            raise LayerError(f"matrices of {list(x.shape)} and {list(y.shape)} cannot be multiplied")
        return self.result((*broadcast(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1]), x, y, None)

    def multiplies(self, inputs: tuple[TensorInfo, ...], output: TensorInfo) -> int:
        return output.size * inputs[0].shape[-1]
