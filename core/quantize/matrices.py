"""Sees every layer with weights as matrices, [groups, outputs, depth], that multiply rows, [groups, rows, depth].

Depth runs over the input channels, and within each over the taps of the window.
"""

import math

import numpy as np

from ..graph import Node
from ..layers import Convolution, DepthwiseConvolution2d, Sliding, TransposeConvolution2d
from ..tensor import FLOAT32, INT64, Array


def groups_of(node: Node) -> int:
    if isinstance(node.layer, DepthwiseConvolution2d):
        return node.inputs[0].shape[-1]
    return node.layer.groups if isinstance(node.layer, Convolution) else 1


def axis_order(node: Node) -> tuple[int, ...]:
    """The axes of the weights, as output channels, input channels and then the window."""
    last = node.inputs[1].info.rank - 1
    return (last, 0, 1, 2) if isinstance(node.layer, DepthwiseConvolution2d) else (0, last, *range(1, last))


def matrices_of(node: Node) -> Array:
    weights, groups = np.asarray(node.inputs[1].value), groups_of(node)
    return weights.transpose(axis_order(node)).reshape(groups, node.output.shape[-1] // groups, -1)


def bias_of(node: Node) -> Array:
    """As [groups, outputs]. Zeros stand for none."""
    bias = np.asarray(node.inputs[2].value) if node.inputs[2:] else np.zeros(node.output.shape[-1], FLOAT32)
    return bias.reshape(groups_of(node), -1)


def as_weights(node: Node, matrices: Array) -> Array:
    """The reverse of `matrices_of`."""
    order = axis_order(node)
    moved = matrices.reshape([node.inputs[1].shape[axis] for axis in order])
    return np.ascontiguousarray(moved.transpose(np.argsort(order)))


def along_depth(node: Node, by_channel: Array) -> Array:
    """A value for each input channel, as [groups, 1, depth]."""
    taps = math.prod(node.inputs[1].shape[1:-1])
    return by_channel.repeat(taps).reshape(groups_of(node), 1, -1)


def rows_of(node: Node, x: Array, places: Array, padding: int) -> Array:
    """What the weights meet at some places, which are numbers of the output's pixels."""
    pixels = x.reshape(-1, x.shape[-1])
    if not isinstance(node.layer, Sliding):
        return np.asarray(pixels[places][None])
    numbers, is_inside = _pixels_under(node.layer, node, places)
    patches = pixels[numbers * is_inside]
    patches[~is_inside] = padding
    groups = groups_of(node)
    return np.asarray(
        patches.reshape(*numbers.shape, groups, -1).transpose(2, 0, 3, 1).reshape(groups, len(places), -1)
    )


def _pixels_under(layer: Sliding, node: Node, places: Array) -> tuple[Array, Array]:
    """For each place and each tap: the number of an input pixel, and whether there is one."""
    x, weights = node.input_infos[:2]
    batch, *positions = np.unravel_index(places, node.output.shape[:-1])
    taps = np.indices(weights.shape[1:-1]).reshape(len(positions), 1, -1)
    numbers = batch[:, None].astype(INT64)
    is_inside = np.ones((len(places), taps.shape[-1]), bool)
    for axis, size in enumerate(x.shape[1:-1]):
        reach = taps[axis] * layer.dilation[axis] - layer.padding[axis][0]
        if isinstance(layer, TransposeConvolution2d):
            source, between = np.divmod(positions[axis][:, None] - reach, layer.stride[axis])
            is_inside &= between == 0
        else:
            source = positions[axis][:, None] * layer.stride[axis] + reach
        is_inside &= (source >= 0) & (source < size)
        numbers = numbers * size + source
    return numbers, is_inside
