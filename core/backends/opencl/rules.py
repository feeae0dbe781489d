"""What GpuAcc takes."""

from collections.abc import Callable

from ...graph import Node
from ...layer import Layer
from ...layers import ArgMinMax, BinaryOperation, ElementwiseBinary, Pooling3d, Sliding, Softmax, TransposeConvolution2d
from ...tensor import FLOAT64
from .. import common_rules
from ..rewrites import rules as rewrite_rules
from ..rules import Rules
from .device import Device
from .kernels import KERNELS

MAX_REACH = 2**30
"""Kernels count pixels in 32 bits, and add two such numbers."""

_rules = Rules(kernels=())


def rules_for(device: Callable[[], Device]) -> Rules:
    """The device is asked for only when a layer is judged, so that the rules can be listed without one."""
    rules = Rules({*KERNELS, ArgMinMax, Pooling3d, Softmax, TransposeConvolution2d})

    @rules.require("every tensor must fit the device's largest buffer")
    def tensors_fit(layer: Layer, node: Node) -> str | None:
        nbytes, limit = max(tensor.info.nbytes for tensor in (*node.inputs, *node.outputs)), device().max_buffer_bytes
        return f"a tensor takes {nbytes} bytes and that buffer holds {limit}" if nbytes > limit else None

    return rules.including(common_rules.rules, rewrite_rules.rules, _rules)


@_rules.require("tensors must not be float64, or quantized in 64 bits")
def types_fit(layer: Layer, node: Node) -> str | None:
    for info in (tensor.info for tensor in (*node.inputs, *node.outputs)):
        if info.dtype == FLOAT64 or (info.quantization and info.dtype.itemsize == 8):
            return f"a tensor is {info.encoding}"
    return None


@_rules.require("Power and Atan2 take floats", of=(ElementwiseBinary,))
def inexact_functions_take_floats(layer: ElementwiseBinary, node: Node) -> str | None:
    """A device's own functions differ from CpuRef's in the last bit, which would now and then move a step."""
    is_inexact = layer.operation in (BinaryOperation.POWER, BinaryOperation.ATAN2)
    return f"the output is {node.output.info.encoding}" if is_inexact and not node.output.info.is_float else None


@_rules.require("weights and bias must be constant", of=(TransposeConvolution2d,))
def weights_are_constant(layer: Layer, node: Node) -> str | None:
    return None if all(tensor.is_static for tensor in node.inputs[1:]) else "they are computed at run time"


@_rules.require(f"strides, dilations and padded sizes are at most {MAX_REACH}", of=(Sliding,))
def window_is_in_reach(layer: Sliding, node: Node) -> str | None:
    padded = (size + sum(pair) for size, pair in zip(node.inputs[0].shape[1:-1], layer.padding, strict=True))
    reach = max(*padded, *layer.stride, *layer.dilation)
    return f"one is {reach}" if reach > MAX_REACH else None
