"""Layers that only pick elements, as gathers with constant indices."""

import numpy as np

from ....graph import Node, Tensor
from ....layers import Activation, Gather, Pad, PaddingMode, Resize, ResizeMethod
from ....optimizer.driver import Replacement, Rewriter, rewrite
from ....optimizer.folding import value_of
from ....tensor import INT32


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


REWRITES = (mirror_by_gathering, nearest_by_gathering)
