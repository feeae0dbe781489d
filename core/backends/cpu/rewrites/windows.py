"""The window kernel unrolls the taps of a row, but loops over rows."""

from dataclasses import replace

from ....graph import Node, Tensor
from ....layers import DepthwiseConvolution2d, Pooling2d
from ....optimizer.driver import Replacement, Rewriter, rewrite
from ....optimizer.folding import value_of

WIDEST_UNTURNED = 16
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


REWRITES = (stand_wide_windows_up,)
