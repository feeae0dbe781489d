"""Operators that move values to places known in advance."""

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, PaddingMode, Tile
from ....core.layers.checks import broadcast, positive_axis
from ....core.optimizer.folding import value_of
from ....core.tensor import BOOL
from ..operator import MICROSOFT, Operator, handles
from .common import SUB, coordinates, filled, padded, positive_axes

PADDING_MODES = {name: PaddingMode[name.upper()] for name in ("constant", "reflect", "edge", "wrap", "symmetric")}


@handles("Transpose")
def transpose(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    return build.transpose(x, op.integers("perm", range(x.info.rank)[::-1]))


@handles("Concat")
def concat(op: Operator, build: Builder) -> Tensor:
    inputs = op.inputs()
    # Exporters also join empty tensors whose other sizes do not fit.
    filled_parts = [x for x in inputs if not x.info.is_empty]
    return build.concat(filled_parts or inputs, op.integer("axis"))


@handles("Split")
def split(op: Operator, build: Builder) -> list[Tensor]:
    x, axis, count = op.input(), op.integer("axis", 0), op.integer("num_outputs", len(op.node.output))
    if count != len(op.node.output):
        raise LayerError(f"it splits into {count} parts, but has {len(op.node.output)} outputs")
    size = x.shape[positive_axis(axis, x.info.rank)]
    part = -(-size // count)
    even = [*[part] * (count - 1), size - part * (count - 1)]
    return build.split(x, axis, op.sizes("split", (), input=1, guess=even) or even)


@handles("Slice", "DynamicSlice")
def strided_slice(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    starts = op.sizes("starts", input=1, guess=0)
    ends = op.sizes("ends", input=2)
    axes = _axes(op) or range(len(starts))
    steps = op.sizes("steps", (), input=4, guess=1) or (1,) * len(starts)
    # Unlike Python, ONNX brings a start before the beginning back to it, even when going backwards.
    cuts = zip(positive_axes(axes, x.info.rank), starts, ends, steps, strict=True)
    return build.slice(
        x,
        {
            axis: slice(start if start >= 0 else max(start, -x.shape[axis]), end, step)
            for axis, start, end, step in cuts
        },
    )


def _axes(op: Operator) -> list[int]:
    count = op.input(3).info.size if op.has(input=3) else 0
    return list(map(int, op.sizes("axes", (), input=3, guess=range(count))))


@handles("Pad")
def pad(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    pads = op.sizes("pads", input=1, guess=0)
    mode = op.choice("mode", PADDING_MODES, "constant")
    given = _axes(op) if op.has("axes", input=3) else range(x.info.rank)
    axes = positive_axes(given, x.info.rank)
    if len(pads) != 2 * len(axes):
        raise LayerError(f"the pads {list(pads)} do not fit {len(axes)} axes")
    by_axis = {axis: (pads[index], pads[len(axes) + index]) for index, axis in enumerate(axes)}
    widths, value = [by_axis.get(axis, (0, 0)) for axis in range(x.info.rank)], op.optional(2)
    if value is None or value.info.size == 0 or mode is not PaddingMode.CONSTANT:
        return padded(build, x, widths, op.real("value", 0), mode)
    if value.is_static:
        return padded(build, x, widths, value_of(value).item())
    inside = padded(build, filled(build, x.shape, True, BOOL), widths)
    return build.select(inside, padded(build, x, widths), build.reshape(value, ()))


@handles("Expand")
def expand(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    return build.broadcast_to(x, broadcast(x.shape, op.sizes("shape", input=1, guess=1)))


@handles("Tile")
def tile(op: Operator, build: Builder) -> Tensor:
    return build.add(Tile(op.sizes("repeats", input=1, guess=2)), op.input())


@handles("DepthToSpace")
def depth_to_space(op: Operator, build: Builder) -> Tensor:
    x, block = op.input(), op.integer("blocksize")
    batch, channels, height, width = x.info.shape_of_rank(4)
    if block < 1 or channels % block**2:
        raise LayerError(f"{channels} channels do not split into blocks of {block}x{block}")
    depth = channels // block**2
    if op.choice("mode", ("DCR", "CRD"), "DCR") == "DCR":
        x = build.transpose(build.reshape(x, (batch, block, block, depth, height, width)), (0, 3, 4, 1, 5, 2))
    else:
        x = build.transpose(build.reshape(x, (batch, depth, block, block, height, width)), (0, 1, 4, 2, 5, 3))
    return build.reshape(x, (batch, depth, height * block, width * block))


@handles("SpaceToDepth")
def space_to_depth(op: Operator, build: Builder) -> Tensor:
    x, block = op.input(), op.integer("blocksize")
    batch, channels, height, width = x.info.shape_of_rank(4)
    if block < 1 or height % block or width % block:
        raise LayerError(f"a {height}x{width} image does not split into blocks of {block}")
    x = build.reshape(x, (batch, channels, height // block, block, width // block, block))
    x = build.transpose(x, op.choice("mode", {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}, "DCR"))
    return build.reshape(x, (batch, channels * block**2, height // block, width // block))


@handles("Trilu")
@handles("Trilu", domain=MICROSOFT)
def trilu(op: Operator, build: Builder) -> Tensor:
    x, k = op.input(), op.optional(1)
    diagonals = build.binary(SUB, coordinates(x.shape, -1), coordinates(x.shape, -2))
    side = ComparisonOperation.GREATER_OR_EQUAL if op.flag("upper", True) else ComparisonOperation.LESS_OR_EQUAL
    return build.select(build.compare(side, diagonals, build.reshape(k, ()) if k else 0), x, 0)
