"""What CpuAcc takes."""

import math

from ...graph import Node
from ...layers import (
    ArgMinMax,
    BatchMatMul,
    Concat,
    Convolution,
    DepthwiseConvolution2d,
    Fill,
    FullyConnected,
    Layer,
    Pad,
    Pooling,
    Pooling3d,
    PoolingAlgorithm,
    Reduce,
    ReduceOperation,
    ScatterNd,
    TransposeConvolution2d,
    Weighted,
)
from ...optimizer.folding import value_of
from ...tensor import BOOL, COMPLEX64
from .. import common_rules
from ..rules import Rules
from .lowering import LOWERINGS

MAX_WINDOW_WIDTH = 256
MAX_EXACT_SUM = 2**53

rules = Rules({*LOWERINGS, ArgMinMax, Pooling3d, TransposeConvolution2d}).including(common_rules.rules)


@rules.require("tensors must not be complex")
def no_complex_numbers(layer: Layer, node: Node) -> str | None:
    return "a tensor is complex64" if any(t.info.dtype == COMPLEX64 for t in (*node.inputs, *node.outputs)) else None


@rules.require("only Concat, Pad and ScatterNd make something of an empty input")
def inputs_are_not_empty(layer: Layer, node: Node) -> str | None:
    checked = (
        () if isinstance(layer, Concat | Pad | Fill) else node.inputs[: 1 if isinstance(layer, ScatterNd) else None]
    )
    empty = next((tensor for tensor in checked if not tensor.info.size), None)
    return f"an input has shape {list(empty.shape)}" if empty and node.output.info.size else None


@rules.require("weights and bias must be constant", of=(Convolution, DepthwiseConvolution2d))
def weights_are_constant(layer: Weighted, node: Node) -> str | None:
    return None if all(tensor.is_static for tensor in node.inputs[1:]) else "they are computed at run time"


@rules.require(
    "integer sums must stay below 2**53", of=(Convolution, DepthwiseConvolution2d, FullyConnected, BatchMatMul)
)
def sums_are_exact(layer: Weighted, node: Node) -> str | None:
    x, weights, *bias = node.inputs
    if x.info.is_float:
        return None
    terms = layer.multiplies(node.input_infos, node.output.info) / max(1, node.output.info.size)
    largest = terms * 256.0 ** (x.info.dtype.itemsize + weights.info.dtype.itemsize)
    largest += sum(
        abs(value_of(b).astype(float)).max(initial=0) if b.is_static else 256.0**b.info.dtype.itemsize for b in bias
    )
    return (
        f"sums of {x.info.dtype} by {weights.info.dtype} may reach {largest:.3g}" if largest >= MAX_EXACT_SUM else None
    )


@rules.require(f"windows are at most {MAX_WINDOW_WIDTH} wide, or cover the image", of=(DepthwiseConvolution2d, Pooling))
def window_fits(layer: DepthwiseConvolution2d | Pooling, node: Node) -> str | None:
    window = layer.window if isinstance(layer, Pooling) else node.inputs[1].shape[1:3]
    covers = isinstance(layer, Pooling) and math.prod(node.output.shape[1:-1]) == 1
    return f"the window is {list(window)}" if window[-1] > MAX_WINDOW_WIDTH and not covers else None


@rules.require("every window must touch the input", of=(Pooling,))
def windows_touch_input(layer: Pooling, node: Node) -> str | None:
    touching = layer.counts(node.inputs[0].shape[1:-1], with_padding=False).all()
    return None if touching else f"the padding {layer.padding} fills a whole window of {list(layer.window)}"


@rules.require("L2 pooling, and average pooling in three dimensions, take floats; Max takes numbers", of=(Pooling,))
def pooling_type_fits(layer: Pooling, node: Node) -> str | None:
    x, is_max = node.inputs[0].info, layer.algorithm is PoolingAlgorithm.MAX
    needs_floats = layer.algorithm is PoolingAlgorithm.L2 or (isinstance(layer, Pooling3d) and not is_max)
    if x.dtype == BOOL or (needs_floats and not x.is_float):
        return f"this is {layer.algorithm.value} pooling of {x.encoding}"
    return None


@rules.require("a product is not quantized", of=(Reduce,))
def product_is_not_quantized(layer: Reduce, node: Node) -> str | None:
    x = node.inputs[0].info
    return f"the input is {x.encoding}" if layer.operation is ReduceOperation.PROD and x.quantization else None


@rules.require("the shape must be constant", of=(Fill,))
def fill_shape_is_known(layer: Fill, node: Node) -> str | None:
    return None if node.inputs[0].is_static else "it is computed at run time"
