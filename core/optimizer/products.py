"""Brings convolutions and matrix products to the forms that backends have their best kernels for."""

from ..graph import Node, Tensor
from ..layers import BatchMatMul, Convolution2d, DepthwiseConvolution2d, FullyConnected, Reshape
from ..tensor import INT32, Encoding
from .axes import argsort, regrouping, transposed_weights, untransposed
from .driver import Replacement, Rewriter, producer, rewrite


@rewrite(Convolution2d)
def grouped_to_depthwise(layer: Convolution2d, node: Node, build: Rewriter) -> Replacement:
    """A Convolution2d with a group for each channel -> DepthwiseConvolution2d."""
    x, weights, *bias = node.inputs
    if not 1 < layer.groups == x.shape[3] or not _keeps_type(node):
        return None
    moved = transposed_weights(build, weights, (3, 1, 2, 0))
    depthwise = DepthwiseConvolution2d(stride=layer.stride, dilation=layer.dilation, padding=layer.padding)
    return moved and build.like(node, depthwise, x, moved, *bias)


@rewrite(BatchMatMul)
def product_to_fully_connected(layer: BatchMatMul, node: Node, build: Rewriter) -> Replacement:
    """BatchMatMul(x, one constant matrix) -> FullyConnected, whose weights are packed once and which takes a bias."""
    x, y = node.inputs
    if not y.is_static or any(size != 1 for size in y.shape[:-2]) or not _keeps_type(node):
        return None
    if y.info.is_per_axis and y.info.rank > 2:
        return None
    weights = transposed_weights(build, build.reshape(y, y.shape[-2:]), (1, 0))
    return weights and build.reshape(build.like(node, FullyConnected(), x, weights), node.output.shape)


def _keeps_type(node: Node) -> bool:
    """Backends take other pairs of types from some of these layers, but not from all."""
    return node.output.info.dtype == node.inputs[0].info.dtype or node.output.info.encoding == Encoding(INT32)


@rewrite(FullyConnected)
def fold_transpose_into_weights(layer: FullyConnected, node: Node, build: Rewriter) -> Replacement:
    """FullyConnected(flatten(Transpose(x))) -> FullyConnected(flatten(x)) with its columns in x's order."""
    flat, weights, *bias = node.inputs
    if weights.value is None or not (flatten := producer(flat, Reshape)):
        return None
    x, order = untransposed(flatten.inputs[0])
    if x is flatten.inputs[0] or not (regrouped := regrouping(x.shape, order, flat.shape)):
        return None
    rows, columns = regrouped.order(range(flat.info.rank - 1)), regrouped.groups[-1]
    if rows != tuple(range(len(rows))):
        return None
    pieces = weights.value.reshape(weights.shape[0], *(regrouped.pieces[piece] for piece in columns))
    reordered = pieces.transpose(0, *(1 + axis for axis in argsort(columns))).reshape(weights.shape)
    return build.like(node, layer, build.reshape(x, flat.shape), Tensor(weights.info, value=reordered), *bias)


REWRITES = (grouped_to_depthwise, product_to_fully_connected, fold_transpose_into_weights)
