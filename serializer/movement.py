"""Layers that move, pick or make values."""

import itertools
from collections.abc import Iterable

import numpy as np

from ..core import layers
from ..core.graph import Node, Tensor
from ..core.layers import PaddingMode, ScatterFunction
from ..core.optimizer.folding import value_of
from ..core.tensor import FLOAT32, INT32, Encoding, Shape
from .emitter import FLOAT, MAX_PIECES, REAL, ReleaseBuilder, Stored, as_float32, need, need_alike, writes

_NUMBERS = (INT32, *REAL)


def _flat(pairs: Iterable[tuple[int, int]]) -> Shape:
    return tuple(itertools.chain(*pairs))


@writes(layers.Reshape)
def reshape(layer: layers.Reshape, node: Node, out: ReleaseBuilder) -> Tensor:
    (x,) = node.inputs
    if x.producer and len(x.producer.outputs) > 1:
        # Arm NN's reader takes a Reshape's input for the first output of its producer, so a copy goes between.
        x = out.add(layers.Transpose(tuple(range(x.info.rank))), x)
    return out.store("Reshape", {"targetShape": layer.shape or (1,)}, inputs=[x])


@writes(layers.Transpose)
def transpose(layer: layers.Transpose, node: Node, out: ReleaseBuilder) -> Tensor:
    return out.store("Transpose", {"dimMappings": layer.permutation or (0,)})


def fenced(x: Tensor, out: ReleaseBuilder) -> Tensor:
    """20.08 moves a Transpose above these layers, and may then run them before it. An idle Reshape holds it back."""
    producer = x.producer and x.producer.layer
    if isinstance(producer, Stored) and producer.table in ("Activation", "Addition", "Floor", "Multiplication"):
        return out.store("Reshape", {"targetShape": x.shape or (1,)}, inputs=[x], outputs=[x.info])
    return x


@writes(layers.Slice)
def strided_slice(layer: layers.Slice, node: Node, out: ReleaseBuilder) -> Tensor:
    need(1 <= len(layer.size) <= 4, f"the input has rank {len(layer.size)}, but this layer takes 1 to 4")
    steps = tuple(step if size > 1 else 1 for step, size in zip(layer.step, layer.size, strict=True))
    if set(steps) == {1}:
        return out.store("Slice", {"begin": layer.start, "size": layer.size})
    axes = zip(layer.start, layer.size, steps, strict=True)
    ends = tuple(start + (size - 1) * step + (1 if step > 0 else -1) for start, size, step in axes)
    to_the_start = sum(1 << axis for axis, end in enumerate(ends) if end < 0)
    return out.store("StridedSlice", {"begin": layer.start, "end": ends, "stride": steps, "endMask": to_the_start})


def copy_to_slot(x: Tensor, slot: int, out: ReleaseBuilder) -> Tensor:
    """All of x as this output of a Splitter, whose earlier outputs are one idle element each."""
    rank = max(1, x.info.rank)
    need(rank <= 4, f"Splitter does not take rank {rank}")
    infos = [x.info.with_shape((1,) * rank)] * slot + [x.info]
    origins = {"numViews": len(infos), "numDimensions": rank, "viewOrigins": [{"data": (0,) * rank}] * len(infos)}
    descriptor = {"origins": origins, "viewSizes": [{"data": info.shape or (1,)} for info in infos]}
    return out.store_many("Splitter", descriptor, [x], infos)[slot]


@writes(layers.Concat)
def concat(layer: layers.Concat, node: Node, out: ReleaseBuilder) -> Tensor:
    rank = node.output.info.rank
    starts = itertools.accumulate((x.shape[layer.axis] for x in node.inputs[:-1]), initial=0)
    origins = [{"data": tuple(start * (axis == layer.axis) for axis in range(rank))} for start in starts]
    descriptor = {"concatAxis": layer.axis, "numViews": len(origins), "numDimensions": rank, "viewOrigins": origins}
    return out.store("Concat", descriptor)


@writes(layers.Pad)
def pad(layer: layers.Pad, node: Node, out: ReleaseBuilder) -> Tensor:
    (x,) = node.inputs
    if layer.mode is not PaddingMode.CONSTANT:
        axes = zip(x.shape, layer.widths, strict=True)
        is_within = all(max(pair) <= size - (layer.mode is PaddingMode.REFLECT) for size, pair in axes)
        if not (
            layer.mode in (PaddingMode.REFLECT, PaddingMode.SYMMETRIC) and is_within and out.release.heeds_all_fields
        ):
            return _padded_by_slices(layer, x, out)
    need(1 <= x.info.rank <= 4, f"the input has rank {x.info.rank}, but this layer takes 1 to 4")
    value = layer.value if x.info.is_float else as_float32(int(layer.value), "padding value")
    return out.store("Pad", {"padList": _flat(layer.widths), "padValue": value, "paddingMode": layer.mode.value})


def _padded_by_slices(layer: layers.Pad, x: Tensor, out: ReleaseBuilder) -> Tensor:
    for axis, (before, after) in enumerate(layer.widths):
        size = x.shape[axis]
        match layer.mode:
            case PaddingMode.EDGE:
                need(before + after <= MAX_PIECES, f"it repeats an edge more than {MAX_PIECES} times")
                cuts = [slice(1)] * before, [slice(-1, None)] * after
            case PaddingMode.WRAP:
                need(max(before, after) <= size, "it wraps more than once")
                cuts = [slice(size - before, None)], [slice(after)]
            case _:
                skip = int(layer.mode is PaddingMode.REFLECT)
                need(max(before, after) <= size - skip, "it mirrors more than once")
                cuts = [slice(before - 1 + skip - size, skip - 1 - size, -1)], [slice(-1 - skip, -1 - skip - after, -1)]
        parts = [out.slice(x, {axis: cut}) for cut in (*cuts[0], slice(None), *cuts[1])]
        x = out.concat([part for part in parts if part.shape[axis]] or [x], axis)
    return x


@writes(layers.Tile)
def tile(layer: layers.Tile, node: Node, out: ReleaseBuilder) -> Tensor:
    if not out.release.is_old:
        return out.store("Tile", {"m_Multiples": layer.repeats or (1,)})
    (x,) = node.inputs
    for axis, count in enumerate(layer.repeats):
        need(0 < count <= MAX_PIECES, f"there is no Tile, to repeat a tensor {count} times")
        x = out.concat([x] * count, axis)
    return x


@writes(layers.BroadcastTo)
def broadcast_to(layer: layers.BroadcastTo, node: Node, out: ReleaseBuilder) -> Tensor:
    (x,) = node.inputs
    x = out.reshape(x, (1,) * (len(layer.shape) - x.info.rank) + x.shape)
    return out.add(layers.Tile(tuple(new if old == 1 else 1 for old, new in zip(x.shape, layer.shape, strict=True))), x)


@writes(layers.SpaceToDepth, layers.DepthToSpace)
def blocks_and_depth(layer: layers.SpaceToDepth | layers.DepthToSpace, node: Node, out: ReleaseBuilder) -> Tensor:
    out.takes(REAL)
    return out.store(layer.kind, {"blockSize": layer.block, "dataLayout": "NHWC"})


@writes(layers.SpaceToBatchNd, layers.BatchToSpaceNd)
def blocks_and_batch(layer: layers.SpaceToBatchNd | layers.BatchToSpaceNd, node: Node, out: ReleaseBuilder) -> Tensor:
    out.takes(REAL)
    need((node.output.info.rank, len(layer.block)) == (4, 2), "it takes only images")
    margins = (
        {"crops": _flat(layer.crops)} if isinstance(layer, layers.BatchToSpaceNd) else {"padList": _flat(layer.padding)}
    )
    return out.store(layer.kind, {"blockShape": layer.block, "dataLayout": "NHWC", **margins})


@writes(layers.ChannelShuffle)
def channel_shuffle(layer: layers.ChannelShuffle, node: Node, out: ReleaseBuilder) -> Tensor:
    out.takes(REAL, max_rank=4)
    return out.store("ChannelShuffle", {"axis": layer.axis, "numGroups": layer.groups})


@writes(layers.Fill)
def fill(layer: layers.Fill, node: Node, out: ReleaseBuilder) -> Tensor:
    need_alike((INT32,), node.inputs[0])
    need_alike((INT32, *FLOAT), node.output)
    if layer.value != 1 and not out.release.heeds_all_fields:
        return out.binary(layers.BinaryOperation.MUL, out.store("Fill", {"value": 1}), layer.value)
    value = layer.value if layer.encoding == Encoding(FLOAT32) else as_float32(layer.value, "value")
    return out.store("Fill", {"value": value})


def _indices(indices: Tensor, sizes: int | Shape) -> Tensor:
    """Arm NN's are int32, and do not count from the end."""
    if not indices.is_static:
        need(indices.info.dtype == INT32, f"the indices are {indices.info.dtype}, not int32")
        return indices
    values = value_of(indices)
    need(((-np.array(sizes) <= values) & (values < sizes)).all(), "an index is out of range")
    return Tensor.constant(np.asarray(values.astype(np.int64) % sizes, INT32))


@writes(layers.Gather)
def gather(layer: layers.Gather, node: Node, out: ReleaseBuilder) -> Tensor:
    (x, indices), axis, result = node.inputs, layer.axis, node.output
    out.takes(_NUMBERS)
    need(not layer.batch_dims, "it has no batch axes")
    if axis and not out.release.heeds_all_fields:
        others = [other for other in range(x.info.rank) if other != axis]
        picked = out.add(layers.Gather(0), out.transpose(x, (axis, *others)), out.reshape(indices, (-1,)))
        return out.reshape(out.transpose(picked, np.argsort((axis, *others)).tolist()), result.shape)
    if not indices.shape:
        return out.reshape(out.add(layer, x, out.reshape(indices, (1,))), result.shape)
    return out.store("Gather", {"axis": axis}, inputs=[x, _indices(indices, x.shape[axis])])


@writes(layers.GatherNd)
def gather_nd(layer: layers.GatherNd, node: Node, out: ReleaseBuilder) -> Tensor:
    x, indices = node.inputs
    out.takes(_NUMBERS)
    need(not layer.batch_dims, "it has no batch axes")
    return out.store("GatherNd", inputs=[x, _indices(indices, x.shape[: indices.shape[-1]])])


@writes(layers.ScatterNd)
def scatter_nd(layer: layers.ScatterNd, node: Node, out: ReleaseBuilder) -> Tensor:
    x, indices, updates = node.inputs
    out.takes(_NUMBERS if layer.function is ScatterFunction.UPDATE else FLOAT)
    need(layer.function is not ScatterFunction.MUL, "the file has no number for Mul")
    rows = out.reshape(_indices(indices, x.shape[: indices.shape[-1]]), (-1, indices.shape[-1]))
    updates = out.reshape(updates, (rows.shape[0], *x.shape[rows.shape[1] :]))
    descriptor = {"m_Function": layer.function.value, "m_InputEnabled": True}
    return out.store("ScatterNd", descriptor, inputs=[x, rows, updates])
