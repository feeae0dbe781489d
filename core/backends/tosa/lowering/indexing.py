"""Layers that are steered by the values of an input. The reference model stops at an index that is out of range."""

import math

import numpy as np

from ....errors import UnsupportedError
from ....graph import Node
from ....layers import Gather, GatherElements, GatherNd
from ..program import Value, cast, clip, constant, reshape, select
from . import shapes
from .driver import lowers
from .encodings import centred


@lowers(Gather)
def gather(layer: Gather, node: Node, x: Value, indices: Value) -> Value:
    return shapes.gather(x, layer.axis, _from_start(node, indices, x.shape[layer.axis]), layer.batch_dims)


@lowers(GatherNd)
def gather_nd(layer: GatherNd, node: Node, x: Value, indices: Value) -> Value:
    first, end = layer.batch_dims, layer.batch_dims + indices.shape[-1]
    places = constant(0, "int32")
    for axis, column in enumerate(shapes.split(indices, indices.rank - 1, end - first), first):
        places += _offsets(node, column, x.shape[axis], math.prod(x.shape[axis + 1 : end]))
    rows = reshape(x, (*x.shape[:first], math.prod(x.shape[first:end]), math.prod(x.shape[end:])))
    return reshape(shapes.gather(rows, first, places, first), node.output.shape)


@lowers(GatherElements)
def gather_elements(layer: GatherElements, node: Node, x: Value, indices: Value) -> Value:
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.rank)]
    places = _offsets(node, indices, x.shape[layer.axis], strides[layer.axis])
    for axis, coordinates in enumerate(np.indices(indices.shape, sparse=True)):
        if axis != layer.axis:
            places += coordinates * strides[axis]
    return shapes.gather(reshape(x, (math.prod(x.shape),)), 0, places)


def _offsets(node: Node, indices: Value, size: int, stride: int) -> Value:
    """Looked up, not multiplied: an index beyond its own axis would pass for one in the next row."""
    return shapes.gather(constant(np.arange(size) * stride, "int32"), 0, _from_start(node, indices, size))


def _from_start(node: Node, indices: Value, size: int) -> Value:
    info = node.inputs[1].info
    if indices.data is not None:
        known = indices.data.astype(np.int16) + 128 if info.dtype == np.uint8 else indices.data
        if (outside := (known < -size) | (known >= size)).any():
            raise UnsupportedError(f"it reads index {known[outside].flat[0]} of an axis of size {size}")
        return constant(known.astype(np.int64) % size, "int32")
    indices = centred(indices, info)
    if indices.type == "int64":
        indices = cast(clip(indices, -size - 1, size), "int32")  # Or CAST could wrap it into range.
    return indices + select(indices < 0, constant(size, indices.type), 0)
