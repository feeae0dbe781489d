"""Operators that join, pad, repeat and rearrange."""

from collections.abc import Callable

import numpy as np

from ....core.errors import FormatError, LayerError
from ....core.graph import Tensor
from ....core.layers import (
    BatchToSpaceNd,
    Builder,
    DepthToSpace,
    Pad,
    PaddingMode,
    Resize,
    ResizeMethod,
    SpaceToBatchNd,
    SpaceToDepth,
    Tile,
)
from ....core.layers.window import Padding
from ....core.tensor import Encoding, Quantization, Shape
from ..lowering import activated, plain, relabelled, spread
from ..operator import Operator, handles
from ..schema import listed, tflite

MIRRORS = {tflite.MirrorPadMode.REFLECT: PaddingMode.REFLECT, tflite.MirrorPadMode.SYMMETRIC: PaddingMode.SYMMETRIC}


def _alike(op: Operator, build: Builder) -> list[Tensor]:
    """All the inputs, each rescaled to the output's quantization."""
    return [
        build.convert(x, op.encoding) if x.info.quantization and op.encoding.quantization else plain(build, x)
        for x in op.inputs()
    ]


@handles("CONCATENATION")
def concatenate(op: Operator, build: Builder) -> Tensor:
    parts, options = _alike(op, build), op.options(tflite.ConcatenationOptions)
    # LiteRT joins scalars into a vector.
    joined = build.concat(parts, options.axis) if parts[0].shape else build.stack(parts, options.axis)
    return activated(build, joined, options.fused_activation_function)


@handles("PACK")
def pack(op: Operator, build: Builder) -> Tensor:
    return build.stack(_alike(op, build), op.options(tflite.PackOptions).axis)


@handles("TRANSPOSE")
def transpose(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    # Scales for each channel cannot move with their axis. The file gives them again for the result.
    return build.transpose(plain(build, x) if x.info.is_per_axis else x, op.integers(1, "permutation"))


@handles("TILE")
def tile(op: Operator, build: Builder) -> Tensor:
    return build.add(Tile(op.sizes(1, "list of multiples", guess=2)), op.input(0))


def _pairs(op: Operator, position: int, role: str, count: int) -> Padding:
    values = op.sizes(position, role, count=2 * count, guess=0)
    return tuple(zip(values[::2], values[1::2], strict=True))


def _filled(op: Operator, build: Builder, position: int, widen: Callable[[Tensor, float], Tensor]) -> Tensor:
    """The first input, widened with the value of another, which may be computed at run time."""
    x, value = op.input(0), build.reshape(op.input(position), ())
    if value.info.dtype != x.info.dtype:
        raise LayerError(f"{x.info.dtype} cannot be padded with {value.info.dtype}")
    if value.is_static and x.info.dtype.kind != "c":
        return widen(x, op.parameter(position, "padding value").item())
    is_inside = widen(build.broadcast_to(Tensor.constant(np.array(True)), x.shape), 0)
    return build.select(is_inside, widen(plain(build, x), 0), plain(build, value))


@handles("PAD", "PADV2")
def pad(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    widths = _pairs(op, 1, "padding", x.info.rank)

    def widen(x: Tensor, fill: float) -> Tensor:
        return build.add(Pad(widths, fill), x)

    return _filled(op, build, 2, widen) if op.has(2) else widen(x, x.info.with_shape(x.shape).zero_point)


@handles("DILATE")
def dilate(op: Operator, build: Builder) -> Tensor:
    steps = tuple(op.integers(1, "list of dilations"))
    return _filled(op, build, 2, lambda x, fill: spread(build, x, steps, fill))


@handles("STABLEHLO_PAD")
def pad_and_dilate(op: Operator, build: Builder) -> Tensor:
    options = op.options(tflite.StablehloPadOptions)
    lows, highs, gaps = map(listed, (options.edge_padding_low, options.edge_padding_high, options.interior_padding))
    return padded_by(op, build, tuple(gap + 1 for gap in gaps), lows, highs)


def padded_by(op: Operator, build: Builder, steps: Shape, lows: Shape, highs: Shape) -> Tensor:
    """The first input, spread out and padded with the value of the second. Negative padding crops."""
    if not len(lows) == len(highs) == len(steps):
        raise FormatError("its three paddings differ in length")
    edges = list(zip(lows, highs, strict=True))

    def widen(x: Tensor, fill: float) -> Tensor:
        x = spread(build, x, steps, fill)
        x = build.add(Pad(tuple((max(low, 0), max(high, 0)) for low, high in edges), fill), x)
        return build.slice(
            x, {axis: slice(max(-low, 0), min(high, 0) or None) for axis, (low, high) in enumerate(edges)}
        )

    return _filled(op, build, 1, widen)


@handles("MIRROR_PAD")
def mirror_pad(op: Operator, build: Builder) -> Tensor:
    x, mode = op.input(0), op.options(tflite.MirrorPadOptions).mode
    if mode not in MIRRORS:
        raise FormatError(f"the mode is number {mode}, which is neither REFLECT nor SYMMETRIC")
    return build.add(Pad(_pairs(op, 1, "padding", x.info.rank), mode=MIRRORS[mode]), x)


@handles("SPACE_TO_DEPTH")
def space_to_depth(op: Operator, build: Builder) -> Tensor:
    return build.add(SpaceToDepth(op.options(tflite.SpaceToDepthOptions).block_size), op.input(0))


@handles("DEPTH_TO_SPACE")
def depth_to_space(op: Operator, build: Builder) -> Tensor:
    return build.add(DepthToSpace(op.options(tflite.DepthToSpaceOptions).block_size), op.input(0))


@handles("SPACE_TO_BATCH_ND")
def space_to_batch(op: Operator, build: Builder) -> Tensor:
    block = tuple(op.integers(1, "block shape"))
    return build.add(SpaceToBatchNd(block, _pairs(op, 2, "padding", len(block))), op.input(0))


@handles("BATCH_TO_SPACE_ND")
def batch_to_space(op: Operator, build: Builder) -> Tensor:
    block = tuple(op.integers(1, "block shape"))
    return build.add(BatchToSpaceNd(block, _pairs(op, 2, "list of crops", len(block))), op.input(0))


@handles("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(op: Operator, build: Builder) -> Tensor:
    if op.kind == "RESIZE_BILINEAR":
        method, options = ResizeMethod.BILINEAR, op.options(tflite.ResizeBilinearOptions)
    else:
        method, options = ResizeMethod.NEAREST, op.options(tflite.ResizeNearestNeighborOptions)
    size = op.sizes(1, "size", count=2)
    x = op.input(0)
    if method is ResizeMethod.BILINEAR and x.info.is_plain_integer:  # Raw pixels are blended and rounded too.
        x = relabelled(build, x, Encoding(x.info.dtype, Quantization.of(1)))
    return build.add(Resize(size, method, options.align_corners, options.half_pixel_centers), x)
