"""Pooling in two dimensions."""

from dataclasses import replace

from ....errors import UnsupportedError
from ....graph import Node
from ....layers import Pooling2d, PoolingAlgorithm
from ....tensor import Shape
from ..program import Value, constant
from .activations import square_root
from .driver import lowers
from .encodings import convert, decode, encode, is_fixed_point, operands, zero_point
from .shapes import pad
from .windows import fitted


@lowers(Pooling2d)
def pooling(layer: Pooling2d, node: Node, x: Value) -> Value:
    source, output = node.inputs[0].info, node.output.info
    if layer.spans(layer.window) != layer.window:
        raise UnsupportedError(f"it pools with a dilation of {list(layer.dilation)}")
    if layer.algorithm is PoolingAlgorithm.MAX:
        return convert(_pool("MAX_POOL2D", layer, output.shape, x), source, output)
    if layer.algorithm is PoolingAlgorithm.L2:
        x = decode(x, source)
        return encode(square_root(_average(layer, output.shape, x * x)), output)
    # AVG_POOL2D rounds to the input's scale.
    if is_fixed_point(source) and source.encoding == output.encoding:
        return _average(layer, output.shape, x, zero_point(source))
    (x,) = operands(node, x)
    return encode(_average(layer, output.shape, x), output)


def _average(layer: Pooling2d, shape: Shape, x: Value, zero: int = 0) -> Value:
    filler = constant([zero], x.type)
    if layer.count_padding:  # AVG_POOL2D never counts its own.
        x, layer = pad(x, ((0, 0), *layer.padding, (0, 0)), filler), replace(layer, padding=((0, 0), (0, 0)))
    return _pool("AVG_POOL2D", layer, shape, x, filler, filler, acc_type="float32" if x.is_float else "int32")


def _pool(operator: str, layer: Pooling2d, shape: Shape, x: Value, *zeros: Value, **attributes: str) -> Value:
    x, padding = fitted(x, layer, layer.window, shape[1:3])
    geometry = {"kernel": layer.window, "stride": layer.stride, "pad": padding}
    return Value(shape, x.type, operator, (x, *zeros), geometry | attributes)
