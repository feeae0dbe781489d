"""The values of constant tensors: views of the file, unless they are packed, sparse or quantized by blocks."""

import math
from itertools import islice

import numpy as np

from ...core.errors import FormatError, UnsupportedError, within
from ...core.graph import Origin, Tensor
from ...core.layers import Builder
from ...core.layers.coded import dequantized_blocks
from ...core.tensor import BOOL, FLOATS, INT8, INT64, UINT8, Array, Shape, TensorInfo
from .lowering import check_generated
from .model import StoredTensor
from .schema import listed, names_of, tflite
from .tables import Table, reading
from .tensors import PACKED, dtype_of, info_of, type_name

_BLOCKWISE = 2
"""The tag of BlockwiseQuantization in the union QuantizationDetails."""


def constant_of(stored: StoredTensor, tensors: list[StoredTensor]) -> Tensor:
    """`tensors` are those of its subgraph, among which the scales of blocks are kept."""
    if stored.has_details:
        with within(f"tensor {stored.name!r}"), reading():
            return _in_blocks(stored, tensors)
    info = info_of(stored, stored.shape)
    with within(f"tensor {stored.name!r}"), reading():
        return Tensor(info, value=_values(stored))


def _values(stored: StoredTensor) -> Array:
    info, values = TensorInfo(stored.shape, dtype_of(stored)), _elements(stored)
    if sparsity := stored.table.sparsity:
        return _densified(values, info, sparsity)
    if values.size < info.size:
        if stored.table.external_buffer:
            raise UnsupportedError("its values are in another file; convert the model with its weights inside it")
        raise FormatError(f"it is read before it is computed, or the file has {values.size} of its {info.size} values")
    return values[: info.size].reshape(info.shape)


def _elements(stored: StoredTensor) -> Array:
    """All that the tensor's buffer holds."""
    dtype, data = dtype_of(stored), np.zeros(0, UINT8) if stored.data is None else stored.data
    if type_name(stored) in PACKED:
        # The lowest bits come first. Each field goes to the top of a byte, and comes down with its sign.
        bits = PACKED[type_name(stored)][1]
        raised = data[:, None] << np.arange(8 - bits, -1, -bits, dtype=UINT8)
        return np.asarray(raised.ravel().view(dtype) >> (8 - bits))
    if dtype == BOOL:
        return np.asarray(data != 0)
    return np.require(np.frombuffer(data, dtype, data.size // dtype.itemsize), requirements="A")


def _in_blocks(stored: StoredTensor, tensors: list[StoredTensor]) -> Tensor:
    tag, details = stored.table.quantization.details_type, stored.table.quantization.details
    details = details and details.member("BlockwiseQuantization")
    if tag != _BLOCKWISE or not details or details.block_shape.size:
        kind = {1: "CustomQuantization", _BLOCKWISE: "a block_shape", 3: "MultiAxisQuantization"}
        raise UnsupportedError(f"{kind.get(tag, 'its kind of quantization')} is not supported")
    if (
        details.zero_points >= 0
        and (zero_points := tensors[details.zero_points].data) is not None
        and zero_points.any()
    ):
        raise UnsupportedError("blocks with zero points are not supported")
    values, scales, block = _values(stored), _values(tensors[details.scales]), details.block_size
    if scales.dtype not in FLOATS or block < 1 or scales.size * block != values.size:
        raise FormatError(f"{scales.size} {scales.dtype} scales do not fit {values.size} values in blocks of {block}")
    if values.dtype not in (INT8, UINT8) or not values.size:
        raise UnsupportedError(f"{values.size} {values.dtype} values cannot be quantized by blocks")
    # Blocks may run on from row to row.
    length = values.shape[-1] if values.ndim and values.shape[-1] % block == 0 else block
    codes, build = values.reshape(-1, length), Builder(Origin(stored.name))
    weights = dequantized_blocks(build, codes, scales.reshape(len(codes), -1), np.zeros((), codes.dtype), block)
    return build.reshape(weights, values.shape)


def _densified(values: Array, info: TensorInfo, sparsity: Table) -> Array:
    """The values are the leaves of a tree, with a level for each axis and then one for each axis of a block."""
    check_generated(info.size)
    order, block_map = listed(sparsity.traversal_order), listed(sparsity.block_map)
    if len(block_map) > info.rank or sorted(order) != list(range(info.rank + len(block_map))):
        raise FormatError(f"its order of traversal does not fit the shape {list(info.shape)}")
    levels = list(islice(sparsity.dim_metadata, len(order)))
    indices = _leaves(levels, info.shape)
    coordinates = dict(zip(order[: info.rank], indices, strict=False))
    for place, level, index in list(zip(order, levels, indices, strict=True))[info.rank :]:
        axis = block_map[place - info.rank]
        coordinates[axis] = coordinates[axis] * level.dense_size + index
    places = np.ravel_multi_index([coordinates[axis] for axis in range(info.rank)], info.shape)
    dense = np.zeros(info.size, info.dtype)
    dense[places] = values[: places.size]
    return dense.reshape(info.shape)


def _leaves(levels: list[Table], shape: Shape) -> list[Array]:
    """For each level, the index there of every stored value."""
    indices: list[Array] = []
    for level in levels:
        parents = indices[-1].size if indices else 1
        if level.format == tflite.DimensionType.DENSE:
            if not 0 <= parents * level.dense_size <= math.prod(shape):
                raise FormatError(f"its sparse levels hold more than the shape {list(shape)}")
            counts, own = np.full(parents, level.dense_size), np.tile(np.arange(level.dense_size), parents)
        else:
            segments = _vector(level.array_segments_type, level.array_segments)
            counts, own = np.diff(segments), _vector(level.array_indices_type, level.array_indices)
            if counts.size != parents or counts.min(initial=0) < 0 or counts.sum() != own.size:
                raise FormatError("its sparse segments do not fit their indices")
        indices = [*(index.repeat(counts) for index in indices), own]
    return indices


def _vector(tag: int, table: Table | None) -> Array:
    if tag == tflite.SparseIndexVector.NONE or table is None:
        raise FormatError("a sparse level has no indices")
    return np.array(table.member(names_of(tflite.SparseIndexVector)[tag]).values, INT64)
