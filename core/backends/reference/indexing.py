"""Gathering, scattering and filling."""

import math

import numpy as np

from ...arithmetic import decode, encode
from ...errors import InputError
from ...graph import Node
from ...layers import Fill, Gather, GatherElements, GatherNd, ScatterFunction, ScatterNd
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
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[layer.axis] = checked(indices, x.shape[layer.axis])
    return np.asarray(x[*coordinates])


COMBINATIONS: dict[ScatterFunction, np.ufunc] = {
    ScatterFunction.ADD: np.add,
    ScatterFunction.SUB: np.subtract,
    ScatterFunction.MUL: np.multiply,
    ScatterFunction.MAX: np.maximum,
    ScatterFunction.MIN: np.minimum,
}


@on_stored_values(ScatterNd)
def scatter_nd(layer: ScatterNd, node: Node, x: Array, indices: Array, updates: Array) -> Array:
    info, depth = node.output.info, indices.shape[-1]
    places = tuple(checked(indices[..., i].ravel(), x.shape[i]) for i in range(depth))
    updates = updates.reshape(places[0].size, *x.shape[depth:])
    if layer.function is ScatterFunction.UPDATE:
        result = x.copy()
        result[places] = updates  # Of repeated places, the last is kept.
        return result
    result = decode(x, info).copy()
    COMBINATIONS[layer.function].at(result, places, decode(updates, node.inputs[2].info.with_shape(updates.shape)))
    return encode(result, info)


@on_stored_values(Fill)
def fill(layer: Fill, node: Node, shape: Array) -> Array:
    if tuple(shape.tolist()) != layer.shape:
        raise InputError(f"the shape {shape.tolist()} was asked for, but the model is built for {list(layer.shape)}")
    return np.full(layer.shape, encode(np.array(layer.value), node.output.info))
