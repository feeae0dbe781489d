"""Gathering and filling."""

import math

import numpy as np

from ...arithmetic import encode
from ...errors import InputError
from ...graph import Node
from ...layers import Fill, Gather, GatherElements, GatherNd
from ...tensor import INT64, Array
from .interpreter import on_stored_values


def checked(indices: Array, size: int) -> Array:
    """Indices counted from the start, all known to be in range."""
    if (outside := (indices < -size) | (indices >= size)).any():
        raise InputError(f"the index {indices[outside].flat[0]} is outside an axis of size {size}")
    return np.where(indices < 0, indices.astype(INT64) + size, indices.astype(INT64))


@on_stored_values(Gather)
def gather(layer: Gather, node: Node, x: Array, indices: Array) -> Array:
    batches, size = math.prod(x.shape[: layer.batch_dims]), x.shape[layer.axis]
    indices = checked(indices, size).reshape(batches, 1, -1, 1)
    blocks = x.reshape(batches, math.prod(x.shape[layer.batch_dims : layer.axis]), size, -1)
    return np.take_along_axis(blocks, indices, 2).reshape(node.output.shape)


@on_stored_values(GatherNd)
def gather_nd(layer: GatherNd, node: Node, x: Array, indices: Array) -> Array:
    batch = np.indices(indices.shape[:-1], sparse=True)[: layer.batch_dims]
    coordinates = [checked(indices[..., i], x.shape[layer.batch_dims + i]) for i in range(indices.shape[-1])]
    return np.asarray(x[*batch, *coordinates])


@on_stored_values(GatherElements)
def gather_elements(layer: GatherElements, node: Node, x: Array, indices: Array) -> Array:
    coordinates = list(np.indices(indices.shape, sparse=True))
    coordinates[layer.axis] = checked(indices, x.shape[layer.axis])
    return np.asarray(x[*coordinates])


@on_stored_values(Fill)
def fill(layer: Fill, node: Node, shape: Array) -> Array:
    if tuple(shape.tolist()) != layer.shape:
        raise InputError(f"the shape {shape.tolist()} was asked for, but the model is built for {list(layer.shape)}")
    return np.full(layer.shape, encode(np.array(layer.value), node.output.info))
