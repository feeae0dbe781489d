"""Layers that move values to places known in advance."""

from typing import Any

import numpy as np

from ....graph import Node
from ....layers import BroadcastTo, Concat, Pad, PaddingMode, Reshape, Slice, Tile, Transpose
from ..program import Value, apply, reshape
from . import shapes
from .driver import lowers
from .encodings import held_constant


@lowers(Reshape)
def change_shape(layer: Reshape, node: Node, x: Value) -> Value:
    return reshape(x, node.output.shape)


@lowers(Transpose)
def transpose(layer: Transpose, node: Node, x: Value) -> Value:
    return shapes.transpose(x, layer.permutation)


@lowers(Concat)
def concat(layer: Concat, node: Node, *parts: Value) -> Value:
    return shapes.concat(parts, layer.axis)


@lowers(Tile)
def tile(layer: Tile, node: Node, x: Value) -> Value:
    return shapes.tile(x, layer.repeats)


@lowers(BroadcastTo)
def broadcast_to(layer: BroadcastTo, node: Node, x: Value) -> Value:
    return shapes.broadcast_to(x, layer.shape)


@lowers(Slice)
def strided_slice(layer: Slice, node: Node, x: Value) -> Value:
    """SLICE has no steps: it cuts out all that the layer reaches, and then each axis is turned and thinned."""
    reaches = [(size - 1) * step for size, step in zip(layer.size, layer.step, strict=True)]
    start = tuple(first + min(reach, 0) for first, reach in zip(layer.start, reaches, strict=True))
    x = shapes.cut(x, start, tuple(abs(reach) + 1 for reach in reaches))
    for axis, step in enumerate(layer.step):
        if step < 0:
            x = apply("REVERSE", x, axis=axis)
        if abs(step) > 1:
            x = shapes.take(x, axis, np.arange(0, x.shape[axis], abs(step)))
    return x


@lowers(Pad)
def pad(layer: Pad, node: Node, x: Value) -> Value:
    if layer.mode is PaddingMode.CONSTANT:
        with np.errstate(over="ignore"):
            return shapes.pad(x, layer.widths, held_constant(np.array([layer.value]).astype(node.output.info.dtype)))
    mode: Any = layer.mode.value.lower()
    for axis, widths in enumerate(layer.widths):
        if any(widths):
            x = shapes.take(x, axis, np.pad(np.arange(x.shape[axis], dtype=np.int32), widths, mode))
    return x
