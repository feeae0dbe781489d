"""Pooling that is better done, or only done, by another layer."""

from dataclasses import replace

from ....graph import Node
from ....layers import Pooling2d, Pooling3d, PoolingAlgorithm, Reduce, ReduceOperation
from ....optimizer.driver import Replacement, Rewriter, rewrite
from .encodings import widened


@rewrite(Pooling2d)
def pool_whole_image_as_reduce(layer: Pooling2d, node: Node, build: Rewriter) -> Replacement:
    operations = {PoolingAlgorithm.AVERAGE: ReduceOperation.MEAN, PoolingAlgorithm.MAX: ReduceOperation.MAX}
    whole = layer.window == node.inputs[0].shape[1:3] and node.output.shape[1:3] == (1, 1)
    if not whole or layer.padding != ((0, 0), (0, 0)) or layer.dilation != (1, 1) or layer.algorithm not in operations:
        return None
    return build.add(Reduce(operations[layer.algorithm], (1, 2), True), *node.inputs, into=node.output.info.encoding)


@rewrite(Pooling3d)
def pool_planes_then_depth(layer: Pooling3d, node: Node, build: Rewriter) -> Replacement:
    x, output = node.inputs[0], node.output.info
    batch, depth, height, width, channels = x.shape
    planes = Pooling2d(
        layer.algorithm,
        layer.window[1:],
        layer.count_padding,
        layer.ceil,
        stride=layer.stride[1:],
        dilation=layer.dilation[1:],
        padding=layer.padding[1:],
    )
    across = replace(
        planes,
        window=(layer.window[0], 1),
        stride=(layer.stride[0], 1),
        dilation=(layer.dilation[0], 1),
        padding=(layer.padding[0], (0, 0)),
    )
    x = x if layer.algorithm is PoolingAlgorithm.MAX else widened(build, x)
    x = build.add(planes, build.reshape(x, (batch * depth, height, width, channels)))
    return build.reshape(
        build.add(across, build.reshape(x, (batch, depth, -1, channels)), into=output.encoding), output.shape
    )


REWRITES = (pool_whole_image_as_reduce, pool_planes_then_depth)
