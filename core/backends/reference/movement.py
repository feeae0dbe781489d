"""Data movement, which NumPy already has."""

from typing import Any

import numpy as np

from ...graph import Node
from ...layers import BroadcastTo, Concat, Pad, PaddingMode, Positions, Reshape, Sizes, Slice, Tile, Transpose
from ...tensor import INT64, Array
from .interpreter import on_stored_values


@on_stored_values(Sizes)
def sizes(layer: Sizes, node: Node) -> Array:
    return np.array(layer.values, INT64)


@on_stored_values(Positions)
def positions(layer: Positions, node: Node) -> Array:
    return np.arange(layer.count, dtype=INT64)


@on_stored_values(Reshape)
def reshape(layer: Reshape, node: Node, x: Array) -> Array:
    return x.reshape(layer.shape)


@on_stored_values(Transpose)
def transpose(layer: Transpose, node: Node, x: Array) -> Array:
    return x.transpose(layer.permutation)


@on_stored_values(Slice)
def strided_slice(layer: Slice, node: Node, x: Array) -> Array:
    onwards = x[tuple(slice(start, None, step) for start, step in zip(layer.start, layer.step, strict=True))]
    return onwards[tuple(map(slice, layer.size))]


@on_stored_values(Concat)
def concat(layer: Concat, node: Node, *parts: Array) -> Array:
    return np.concatenate(parts, layer.axis)


@on_stored_values(Pad)
def pad(layer: Pad, node: Node, x: Array) -> Array:
    if x.ndim == 0:
        return x
    if layer.mode is PaddingMode.CONSTANT:
        return np.pad(x, layer.widths, constant_values=np.array(layer.value).astype(x.dtype))
    mode: Any = layer.mode.value.lower()
    return np.asarray(np.pad(x, layer.widths, mode))


@on_stored_values(BroadcastTo)
def broadcast_to(layer: BroadcastTo, node: Node, x: Array) -> Array:
    return np.broadcast_to(x, layer.shape)


@on_stored_values(Tile)
def tile(layer: Tile, node: Node, x: Array) -> Array:
    return np.tile(x, layer.repeats)
