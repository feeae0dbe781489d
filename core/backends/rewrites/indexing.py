"""Layers that only pick elements, as gathers and slices; and scatters in the types that kernels combine."""

import numpy as np

from ...graph import Node, Tensor
from ...layers import (
    Activation,
    Builder,
    Gather,
    Pad,
    PaddingMode,
    Resize,
    ResizeMethod,
    ScatterFunction,
    ScatterNd,
    Slice,
    UnaryOperation,
)
from ...optimizer.driver import Replacement, Rewriter, rewrite
from ...optimizer.folding import value_of
from ...sizes import is_open, same
from ...tensor import BFLOAT16, BOOL, FLOAT16, INT32
from .encodings import widened
from .resize import rounded_places, sample_places


@rewrite(Pad)
def mirror_by_gathering(layer: Pad, node: Node, build: Rewriter) -> Replacement:
    if layer.mode is PaddingMode.CONSTANT:
        return None
    x = node.inputs[0]
    for axis, widths in enumerate(layer.widths):
        if same(widths, (0, 0)):
            continue
        if is_open(x.shape[axis], *widths) and (borders := _borders(build, layer.mode, x, axis, *widths)):
            x = build.concat([borders[0], x, borders[1]], axis)
        else:
            sources = build.add(Pad((widths,), mode=layer.mode), Tensor.constant(np.arange(x.shape[axis], dtype=INT32)))
            x = build.add(Gather(axis), x, Tensor.constant(value_of(sources)))
    return x


def _borders(build: Builder, mode: PaddingMode, x: Tensor, axis: int, before: int, after: int) -> list[Tensor]:
    """What goes before and after an axis, as slices of it; nothing if a border is so wide that it repeats the axis."""
    size, skipped = x.shape[axis], int(mode is PaddingMode.REFLECT)
    if mode is not PaddingMode.EDGE and (before + skipped > size or after + skipped > size):
        return []

    def along(start: int, count: int, step: int) -> Tensor:
        whole = [(0, length, 1) for length in x.shape]
        return build.add(Slice(*zip(*whole[:axis], (start, count, step), *whole[axis + 1 :], strict=True)), x)

    if mode is PaddingMode.EDGE:
        shapes = ((*x.shape[:axis], width, *x.shape[axis + 1 :]) for width in (before, after))
        return list(map(build.broadcast_to, (along(0, 1, 1), along(size - 1, 1, 1)), shapes))
    if mode is PaddingMode.WRAP:
        return [along(size - before, before, 1), along(0, after, 1)]
    return [along(before - 1 + skipped, before, -1), along(size - 1 - skipped, after, -1)]


@rewrite(Resize)
def nearest_by_gathering(layer: Resize, node: Node, build: Rewriter) -> Replacement:
    if layer.method is not ResizeMethod.NEAREST:
        return None
    (x,), output = node.inputs, node.output.info.encoding
    if x.info.encoding != output:
        x = build.add(Activation.clamp(), x, into=output)
    for axis in (2, 1):
        x = _nearest_along(build, layer, x, axis)
    return x


def _nearest_along(build: Builder, layer: Resize, x: Tensor, axis: int) -> Tensor:
    old, new = x.shape[axis], layer.size[axis - 1]
    if not is_open(old, new):
        return build.add(Gather(axis), x, Tensor.constant(layer.samples(old, new)[0]))
    indices = rounded_places(build, sample_places(build, layer, old, new), UnaryOperation.FLOOR, old)
    return build.add(Gather(axis), x, indices)


@rewrite(ScatterNd)
def scatter_real_values(layer: ScatterNd, node: Node, build: Rewriter) -> Replacement:
    """Updates of the same place are combined first, and rounded once."""
    x, indices, updates = node.inputs
    if layer.function is ScatterFunction.ADD and x.info.dtype == BOOL:
        return build.add(ScatterNd(ScatterFunction.MAX), *node.inputs)
    if layer.function is ScatterFunction.UPDATE or not (x.info.quantization or x.info.dtype in (FLOAT16, BFLOAT16)):
        return None
    return build.like(node, Activation.clamp(), build.add(layer, widened(build, x), indices, widened(build, updates)))


REWRITES = (mirror_by_gathering, nearest_by_gathering, scatter_real_values)
