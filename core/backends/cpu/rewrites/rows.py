"""Long float32 rows have kernels of their own; every other softmax and composite layer is spelled out."""

from ....graph import Node
from ....layers import Composite, LayerNormalization, Softmax
from ....optimizer.driver import Replacement, Rewriter, rewrite
from ....optimizer.folding import expand_composite
from ....tensor import FLOAT32
from ...rewrites.reductions import expand_softmax

SHORTEST_ROW = 8
"""Shorter rows are quicker with vectors across them, which the expanded layers give."""


@rewrite(Composite)
def expand_other_composites(layer: Composite, node: Node, build: Rewriter) -> Replacement:
    has_kernel = isinstance(layer, LayerNormalization) and _suits_row_kernel(node)
    return None if has_kernel else expand_composite.function(layer, node, build)


@rewrite(Softmax)
def expand_other_softmaxes(layer: Softmax, node: Node, build: Rewriter) -> Replacement:
    has_kernel = layer.axis == node.output.info.rank - 1 and _suits_row_kernel(node)
    return None if has_kernel else expand_softmax.function(layer, node, build)


def _suits_row_kernel(node: Node) -> bool:
    all_float32 = all(tensor.info.dtype == FLOAT32 for tensor in (*node.inputs, node.output))
    return all_float32 and node.output.shape[-1] >= SHORTEST_ROW


REWRITES = (expand_other_composites, expand_other_softmaxes)
