"""What the shared rewrites, and the kernels that they lead to, cannot do."""

from ...graph import Node
from ...layer import Layer
from ...layers import (
    Append,
    Concat,
    ControlFlow,
    Fill,
    Pad,
    Pooling,
    PoolingAlgorithm,
    ScatterNd,
    TransposeConvolution2d,
)
from ...optimizer.windows import sees_input_everywhere
from ...tensor import BOOL, COMPLEX64
from ..rules import Rules
from .pooling import touching_windows
from .transposed import convolution_count, elements_added_by_phases

MAX_ADDED_ELEMENTS = 2**26
MAX_CONVOLUTIONS = 256

rules = Rules(kernels=())


@rules.require("tensors must not be complex")
def no_complex_numbers(layer: Layer, node: Node) -> str | None:
    return "a tensor is complex64" if any(t.info.dtype == COMPLEX64 for t in (*node.inputs, *node.outputs)) else None


@rules.require("only Append, Concat, Pad, ScatterNd, branches and loops make something of an empty input")
def inputs_are_not_empty(layer: Layer, node: Node) -> str | None:
    checked = (
        ()
        if isinstance(layer, Append | Concat | ControlFlow | Pad | Fill)
        else node.inputs[: 1 if isinstance(layer, ScatterNd) else None]
    )
    empty = next((tensor for tensor in checked if tensor.info.is_empty), None)
    return f"an input has shape {list(empty.shape)}" if empty and not node.output.info.is_empty else None


@rules.require("only windows at the edges may hold nothing but padding", of=(Pooling,))
def windows_touch_input(layer: Pooling, node: Node) -> str | None:
    if sees_input_everywhere(layer, node.inputs[0].shape):
        return None
    touching = touching_windows(layer, node.inputs[0].info)
    is_solid = all(places.size and places[-1] - places[0] < places.size for places in touching)
    return None if is_solid else f"windows of {list(layer.window)} at stride {list(layer.stride)} miss the input"


@rules.require("L2 pooling takes floats, and Max takes numbers", of=(Pooling,))
def pooling_type_fits(layer: Pooling, node: Node) -> str | None:
    x = node.inputs[0].info
    fits = x.is_float if layer.algorithm is PoolingAlgorithm.L2 else x.dtype != BOOL
    return None if fits else f"this is {layer.algorithm.value} pooling of {x.encoding}"


@rules.require(
    f"padding and cropped pixels come to at most {MAX_ADDED_ELEMENTS} elements", of=(TransposeConvolution2d,)
)
def phases_fit(layer: TransposeConvolution2d, node: Node) -> str | None:
    added = elements_added_by_phases(layer, node)
    steps = f"stride {list(layer.stride)} and dilation {list(layer.dilation)}"
    return f"at {steps} they come to {added}" if added > MAX_ADDED_ELEMENTS else None


@rules.require(f"its phases come to at most {MAX_CONVOLUTIONS} convolutions", of=(TransposeConvolution2d,))
def phases_are_few(layer: TransposeConvolution2d, node: Node) -> str | None:
    count = convolution_count(layer, node)
    steps = f"stride {list(layer.stride)} and dilation {list(layer.dilation)}"
    return f"at {steps} they come to {count}" if count > MAX_CONVOLUTIONS else None
