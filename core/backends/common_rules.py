"""Arm NN's rules on types, which hold on every backend."""

from ..graph import Node
from ..layer import Layer
from ..layers import Convolution2d, DepthwiseConvolution2d, Fill, FullyConnected
from ..tensor import BFLOAT16, FLOAT16, FLOAT32, INT32, Encoding
from .rules import Rules

rules = Rules(kernels=())


@rules.require("a bfloat16 input needs a bfloat16 or float32 output", of=(Convolution2d, FullyConnected))
def bfloat16_output_fits(layer: Layer, node: Node) -> str | None:
    source, result = node.inputs[0].info.dtype, node.output.info.dtype
    return f"the output is {result}" if source == BFLOAT16 and result not in (BFLOAT16, FLOAT32) else None


@rules.require(
    "input and output types must match (or be bfloat16 and float32, or integers and their plain int32 sum)",
    of=(Convolution2d, DepthwiseConvolution2d, FullyConnected),
)
def types_match(layer: Layer, node: Node) -> str | None:
    source, result = node.inputs[0].info, node.output.info
    widens = source.dtype == BFLOAT16 and not isinstance(layer, DepthwiseConvolution2d)
    if source.dtype == result.dtype or widens or result.encoding == Encoding(INT32):
        return None
    return f"the input is {source.dtype} and the output {result.dtype}"


@rules.require("the shape tensor must be int32", of=(Fill,))
def fill_shape_is_int32(layer: Fill, node: Node) -> str | None:
    encoding = node.inputs[0].info.encoding
    return None if encoding == Encoding(INT32) else f"the shape tensor is {encoding}"


@rules.require("the output must be float32, float16 or int32", of=(Fill,))
def fill_output_fits(layer: Fill, node: Node) -> str | None:
    return None if layer.encoding in map(Encoding, (FLOAT32, FLOAT16, INT32)) else f"the output is {layer.encoding}"
