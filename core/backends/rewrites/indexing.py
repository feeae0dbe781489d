"""Layers that only pick elements, as gathers with constant indices; and scatters in the types that kernels combine."""

import numpy as np

from ...graph import Node, Tensor
from ...layers import Activation, Gather, Pad, PaddingMode, Resize, ResizeMethod, ScatterFunction, ScatterNd
from ...optimizer.driver import Replacement, Rewriter, rewrite
from ...optimizer.folding import value_of
from ...tensor import BFLOAT16, BOOL, FLOAT16, INT32
from .encodings import widened


@rewrite(Pad)
def mirror_by_gathering(layer: Pad, node: Node, build: Rewriter) -> Replacement:
    if layer.mode is PaddingMode.CONSTANT:
        return None
    x = node.inputs[0]
    for axis, widths in enumerate(layer.widths):
        if any(widths):
            sources = build.add(Pad((widths,), mode=layer.mode), Tensor.constant(np.arange(x.shape[axis], dtype=INT32)))
            x = build.add(Gather(axis), x, Tensor.constant(value_of(sources)))
    return x


@rewrite(Resize)
def nearest_by_gathering(layer: Resize, node: Node, build: Rewriter) -> Replacement:
    if layer.method is not ResizeMethod.NEAREST:
        return None
    (x,), output = node.inputs, node.output.info.encoding
    if x.info.encoding != output:
        x = build.add(Activation.clamp(), x, into=output)
    for axis in (2, 1):
        x = build.add(Gather(axis), x, Tensor.constant(layer.samples(x.shape[axis], layer.size[axis - 1])[0]))
    return x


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
