"""Drops layers that do nothing, or that undo one another."""

import numpy as np

from ..graph import Node
from ..layer import Layer
from ..layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    BroadcastTo,
    Cast,
    Concat,
    Dequantize,
    Elementwise,
    ElementwiseBinary,
    JoinComplex,
    Pad,
    Pooling,
    PoolingAlgorithm,
    Quantize,
    Reduce,
    Reshape,
    Resize,
    Slice,
    SplitComplex,
    Tile,
    Transpose,
    broadcast,
)
from ..sizes import same
from ..tensor import FLOATS, INTEGERS, DType, TensorInfo
from .driver import Replacement, Rewriter, producer, rewrite

_NEUTRAL_OPERANDS = {
    BinaryOperation.ADD: 0,
    BinaryOperation.SUB: 0,
    BinaryOperation.MUL: 1,
    BinaryOperation.DIV: 1,
    BinaryOperation.POWER: 1,
}


def is_exact_in_floats(info: TensorInfo) -> bool:
    """Whether decoding and encoding give the stored values back. Float32 cannot tell wide integers apart."""
    return info.quantization is None or (info.dtype.itemsize <= 2 and not info.is_per_axis)


@rewrite(Layer)
def drop_idle_layer(layer: Layer, node: Node, build: Rewriter) -> Replacement:
    """A layer whose output is its input -> that input."""
    if (
        len(node.inputs) == 1
        and node.inputs[0].info.is_same_as(node.output.info)
        and _keeps_values(layer, node.output.info)
    ):
        return node.inputs[0]
    return None


def _keeps_values(layer: Layer, x: TensorInfo) -> bool:
    """Whether the layer is idle, given that it keeps the shape and the encoding."""
    match layer:
        case BroadcastTo() | Cast() | Concat() | Dequantize() | Pad() | Reshape() | Tile():
            return True
        case Transpose(permutation):
            return permutation == tuple(range(x.rank))
        case Slice(start):
            return same(start, (0,) * x.rank)
        case Quantize() | Reduce() | Activation(ActivationFunction.LINEAR, 1, 0):
            return is_exact_in_floats(x)
        case Resize():
            return not (layer.align_corners and layer.half_pixel_centers) and is_exact_in_floats(x)
        case Pooling(PoolingAlgorithm.MAX | PoolingAlgorithm.AVERAGE):
            return {*layer.window, *layer.stride} == {1} and layer.is_unpadded and is_exact_in_floats(x)
    return False


@rewrite(ElementwiseBinary)
def drop_neutral_operand(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """x + 0, x - 0, x * 1, x / 1 and x ** 1 -> x."""
    neutral, output = _NEUTRAL_OPERANDS.get(layer.operation), node.output.info
    commutes = layer.operation in (BinaryOperation.ADD, BinaryOperation.MUL)
    for x, y in (node.inputs, node.inputs[::-1])[: 1 + commutes]:
        if neutral is None or y.value is None or y.info.quantization or x.info.encoding != output.encoding:
            continue
        if same(x.info.size, output.size) and is_exact_in_floats(x.info) and (y.value == neutral).all():
            return build.reshape(x, output.shape)
    return None


@rewrite(Concat)
def drop_empty_parts(layer: Concat, node: Node, build: Rewriter) -> Replacement:
    """Concat(x, nothing, y) -> Concat(x, y)."""
    parts = [part for part in node.inputs if not same(part.shape[layer.axis], 0)]
    return build.concat(parts, layer.axis) if 0 < len(parts) < len(node.inputs) else None


@rewrite(Elementwise)
def drop_broadcast(layer: Elementwise, node: Node, build: Rewriter) -> Replacement:
    """f(BroadcastTo(x), y) -> f(x, y), where y alone makes f broadcast."""
    for index, operand in enumerate(node.inputs):
        if source := producer(operand, BroadcastTo):
            inputs = [*node.inputs[:index], source.inputs[0], *node.inputs[index + 1 :]]
            if same(broadcast(*(x.shape for x in inputs)), node.output.shape):
                return build.like(node, layer, *inputs)
    return None


@rewrite(Cast)
def merge_casts(layer: Cast, node: Node, build: Rewriter) -> Replacement:
    """Cast(Cast(x)) -> Cast(x), where the first only relabels x, or widens it for the second to narrow it again."""
    if not (first := producer(node.inputs[0], Cast)):
        return None
    (x,), between = first.inputs, first.output.info.dtype
    if between == x.info.dtype or (layer.to.dtype == x.info.dtype and _holds_all(between, x.info.dtype)):
        return build.add(layer, x)
    return None


def _holds_all(wide: DType, narrow: DType) -> bool:
    # NumPy calls it safe to store 64-bit integers in float64.
    rounds = narrow in INTEGERS and wide in FLOATS and wide.itemsize <= narrow.itemsize
    return np.can_cast(narrow, wide) and not rounds


@rewrite(SplitComplex)
def skip_complex(layer: SplitComplex, node: Node, build: Rewriter) -> Replacement:
    """SplitComplex(JoinComplex(x)) -> x, even with a Reshape between. Only CpuRef has complex tensors."""
    reshape = producer(node.inputs[0], Reshape)
    join = producer((reshape or node).inputs[0], JoinComplex)
    return build.reshape(join.inputs[0], node.output.shape) if join else None


REWRITES = (drop_idle_layer, drop_neutral_operand, drop_empty_parts, drop_broadcast, merge_casts, skip_complex)
