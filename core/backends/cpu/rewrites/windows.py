"""The window kernel unrolls the taps of a row, but loops over rows."""

from dataclasses import replace

from ....graph import Node, Tensor
from ....layers import DepthwiseConvolution2d, Pooling2d, PoolingAlgorithm
from ....optimizer.driver import Replacement, Rewriter, rewrite
from ....optimizer.folding import value_of
from ....optimizer.windows import sees_input_everywhere
from ....sizes import is_open

WIDEST_UNTURNED = 16
SMALLEST_SPLIT = 5
_TURN = (0, 2, 1, 3)


@rewrite(DepthwiseConvolution2d, Pooling2d)
def stand_wide_windows_up(layer: DepthwiseConvolution2d | Pooling2d, node: Node, build: Rewriter) -> Replacement:
    """Rows and columns change places under a wide and flat window, as those over sound are."""
    x, *constants = node.inputs
    height, width = layer.window if isinstance(layer, Pooling2d) else constants[0].shape[1:3]
    if width <= max(height, WIDEST_UNTURNED):
        return None
    turned = replace(layer, stride=layer.stride[::-1], dilation=layer.dilation[::-1], padding=layer.padding[::-1])
    if isinstance(turned, Pooling2d):
        turned = replace(turned, window=(width, height))
    else:
        constants[0] = Tensor.constant(value_of(constants[0]).transpose(_TURN), constants[0].info.quantization)
    return build.transpose(build.like(node, turned, build.transpose(x, _TURN), *constants), _TURN)


@rewrite(Pooling2d)
def find_maxima_by_axis(layer: Pooling2d, node: Node, build: Rewriter) -> Replacement:
    """At an open width, pixels near the border share no loads. Under a large window that is most of them."""
    (x,), (height, width) = node.inputs, layer.window
    if layer.algorithm is not PoolingAlgorithm.MAX or not is_open(x.shape[2]) or is_open(height, width):
        return None
    if min(height, width) < SMALLEST_SPLIT or not sees_input_everywhere(layer, x.shape):
        return None
    down = replace(layer, window=(height, 1), stride=(layer.stride[0], 1), padding=(layer.padding[0], (0, 0)))
    across = replace(layer, window=(1, width), stride=(1, layer.stride[1]), padding=((0, 0), layer.padding[1]))
    return build.like(node, across, build.add(down, x))


REWRITES = (find_maxima_by_axis, stand_wide_windows_up)
