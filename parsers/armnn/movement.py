"""Layers that move, pick or make values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import layers
from ...core.errors import FormatError, UnsupportedError
from ...core.graph import Tensor
from ...core.layers import BinaryOperation, Comparison, ComparisonOperation, ReduceOperation, positive_axis
from ...core.tensor import INT32, INTEGERS
from .operation import Operation, pairs, read_directly, reads
from .tensors import read_constant

REMAINING_SIZE = 0xFFFFFFFF

read_directly(
    1,
    {
        "BatchToSpaceNd": lambda d: layers.BatchToSpaceNd(d.blockShape, pairs(d.crops)),
        "ChannelShuffle": lambda d: layers.ChannelShuffle(d.numGroups, d.axis),
        "DepthToSpace": lambda d: layers.DepthToSpace(d.blockSize),
        "SpaceToBatchNd": lambda d: layers.SpaceToBatchNd(d.blockShape, pairs(d.padList)),
        "SpaceToDepth": lambda d: layers.SpaceToDepth(d.blockSize),
    },
)
read_directly(2, {"GatherNd": lambda d: layers.GatherNd()})


@reads("Constant")
def constant(op: Operation) -> Tensor:
    op.operands(0)
    value = read_constant(op.table.input)
    # Its consumers go by the output slot, even where that differs from the constant's own description.
    return op.relabelled(value, op.encoding)


@reads("Rank", "Shape")
def shape(op: Operation) -> Tensor:
    (x,) = op.operands(1)
    return Tensor.constant(np.array(x.info.rank if op.kind == "Rank" else x.shape, INT32))


@reads("Fill")
def fill(op: Operation) -> Tensor:
    return op.apply(layers.Fill(op.descriptor.value, op.outputs[0].info.shape, op.encoding), *op.operands(1))


@reads("Reshape")
def reshape(op: Operation) -> Tensor:
    (x,) = op.operands(1)
    if x.info.dtype == op.encoding.dtype:
        # Arm NN takes the quantization from the input, whatever the output slot says.
        op.outputs[0] = replace(op.outputs[0], encoding=x.info.encoding)
    sizes = [-1 if size == REMAINING_SIZE else size for size in op.descriptor.targetShape]
    return op.build.reshape(x, () if op.outputs[0].shape == () else sizes)


def _operand_with_axes(op: Operation) -> Tensor:
    """A descriptor counts a scalar as having one axis."""
    (x,) = op.operands(1)
    return op.build.reshape(x, x.shape or (1,))


@reads("Tile")
def tile(op: Operation) -> Tensor:
    return op.apply(layers.Tile(op.descriptor.m_Multiples), _operand_with_axes(op))


@reads("Transpose", "Permute")
def transpose(op: Operation) -> Tensor:
    x, order = _operand_with_axes(op), op.descriptor.dimMappings
    layers.Transpose(order).infer(replace(x.info, quantization=None))
    return op.relabelled(op.transposed(x, order if op.kind == "Transpose" else np.argsort(order).tolist()), op.encoding)


@reads("Pad")
def pad(op: Operation) -> Tensor:
    (x,), descriptor = op.operands(1), op.descriptor
    if op.encoding.quantization:  # The value is stored as the output is.
        x = op.build.convert(x, op.encoding)
    value = descriptor.padValue
    if x.info.dtype in INTEGERS:
        limits = np.iinfo(x.info.dtype)
        value = min(max(round(float(np.nan_to_num(value))), limits.min), limits.max)
    return op.apply(layers.Pad(pairs(descriptor.padList), value, layers.PaddingMode(descriptor.paddingMode)), x)


@reads("Slice")
def plain_slice(op: Operation) -> Tensor:
    return _window(op, op.descriptor.begin, op.descriptor.size, output=0)


@reads("Splitter")
def splitter(op: Operation) -> Sequence[Tensor]:
    views = op.descriptor
    origins = views.origins.viewOrigins if views.origins else ()
    if not len(origins) == len(views.viewSizes) == len(op.outputs):
        raise FormatError(f"it has {len(origins)} origins, {len(views.viewSizes)} sizes and {len(op.outputs)} outputs")
    return [_window(op, origins[i].data, views.viewSizes[i].data, i) for i in range(len(origins))]


def _window(op: Operation, start: tuple[int, ...], size: tuple[int, ...], output: int) -> Tensor:
    (x,) = op.operands(1)
    is_whole = size == (x.shape or (1,)) and not any(start)
    cut = x if is_whole else op.build.add(layers.Slice(start, size, (1,) * len(start)), x)
    return op.relabelled(cut, op.outputs[output].encoding)


@reads("StridedSlice")
def strided_slice(op: Operation) -> Tensor:
    (x,), d = op.operands(1), op.descriptor
    if not len(d.begin) == len(d.end) == len(d.stride) <= 32:
        raise FormatError(f"the begin {list(d.begin)}, end {list(d.end)} and stride {list(d.stride)} do not match")
    named = [i for i in range(len(d.begin)) if not (d.ellipsisMask | d.newAxisMask) >> i & 1]
    skipped, ranges, dropped = 0, {}, set()
    for i, (begin, end, stride) in enumerate(zip(d.begin, d.end, d.stride, strict=True)):
        if d.ellipsisMask >> i & 1:
            skipped += x.info.rank - len(named)
        if i not in named:
            continue
        axis = named.index(i) + skipped
        if d.shrinkAxisMask >> i & 1:
            ranges[axis] = slice(begin, begin + 1 or None) if not d.beginMask >> i & 1 else slice(1)
            dropped.add(axis)
        else:
            ranges[axis] = slice(None if d.beginMask >> i & 1 else begin, None if d.endMask >> i & 1 else end, stride)
    cut = op.build.slice(x, ranges)
    # New axes have size 1, so the declared shape brings them in.
    cut = op.build.reshape(cut, (size for axis, size in enumerate(cut.shape) if axis not in dropped))
    return op.relabelled(cut, op.encoding)


@reads("Concat", "Merger")
def concat(op: Operation) -> Tensor:
    """The origins decide the axis and the order, since the descriptor's own axis is often not set."""
    origins = [view.data for view in op.descriptor.viewOrigins]
    if len({len(origin) for origin in origins} | {x.info.rank for x in op.operands(len(origins))}) != 1:
        raise FormatError(f"the origins {origins} do not fit the ranks of the inputs")
    axes = {axis for origin in origins for axis, start in enumerate(origin) if start} or {0}
    if len(axes) > 1:
        raise UnsupportedError(f"it joins along the axes {sorted(axes)} at once")
    (axis,), parts, end = axes, [], 0
    for origin, x in sorted(zip(origins, op.inputs, strict=True), key=lambda view: view[0]):
        if origin and origin[axis] != end:
            raise FormatError(f"a part starts at {origin[axis]}, but the one before it ends at {end}")
        parts.append(_like_output(op, x))
        end += x.shape[positive_axis(axis, x.info.rank)]
    return op.build.concat(parts, axis)


@reads("Stack")
def stack(op: Operation) -> Tensor:
    return op.build.stack([_like_output(op, x) for x in op.inputs], op.descriptor.axis)


def _like_output(op: Operation, x: Tensor) -> Tensor:
    return op.build.convert(x, op.encoding) if op.encoding.quantization else x


@reads("Gather")
def gather(op: Operation) -> Tensor:
    x, indices = op.operands(2)
    return op.apply(layers.Gather(positive_axis(op.descriptor.axis, x.info.rank)), x, indices)


@reads("ScatterNd")
def scatter_nd(op: Operation) -> Tensor:
    (x, indices, updates), descriptor = op.operands(3), op.descriptor
    if descriptor.m_AxisEnabled:
        raise UnsupportedError("no release of Arm NN defines scattering along an axis")
    if not descriptor.m_InputEnabled:
        info = op.outputs[0].info
        zero = Tensor.constant(np.array(info.with_shape(()).zero_point, info.dtype), info.quantization)
        x = op.build.add(layers.BroadcastTo(info.shape), zero)
    layer = layers.ScatterNd(layers.ScatterFunction(descriptor.m_Function))
    return op.apply(layer, _like_output(op, x), indices, _like_output(op, updates))


@reads("ReverseV2")
def reverse(op: Operation) -> Tensor:
    (x, axes), build, backwards = op.operands(2), op.build, slice(None, None, -1)
    if not axes.info.is_plain_integer:
        raise FormatError(f"the axes are {axes.info.encoding}, but must be plain integers")
    if axes.value is not None:
        return build.slice(x, dict.fromkeys(axes.value.ravel().tolist(), backwards))
    axes = build.binary(BinaryOperation.FLOOR_MOD, axes, x.info.rank)
    for axis in range(x.info.rank):
        matches = build.add(
            Comparison(ComparisonOperation.EQUAL), axes, Tensor.constant(np.array(axis, axes.info.dtype))
        )
        is_named = build.reduce(ReduceOperation.MAX, matches, range(axes.info.rank), keep_dims=False)
        x = build.add(layers.Select(), is_named, build.slice(x, {axis: backwards}), x)
    return x
