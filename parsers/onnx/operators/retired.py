"""Operators that were experimental until opset 9, and live on in models converted from Caffe and Core ML."""

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder
from ..operator import Operator, handles
from .common import ADD, MUL, along, constant, padded


@handles("ImageScaler", "Scale")
def scale(op: Operator, build: Builder) -> Tensor:
    y = build.binary(MUL, op.input(), op.real("scale", 1))
    bias = op.reals("bias", ())
    return build.binary(ADD, y, along(build, constant(bias, y.info.dtype), 1, 4)) if bias else y


@handles("Crop")
def crop(op: Operator, build: Builder) -> Tensor:
    x, (left, top, right, bottom) = op.input(), op.integers("border")
    if op.has("scale"):
        (rows, columns), (height, width) = op.integers("scale"), x.info.shape_of_rank(4)[2:]
        bottom, right = height - top - rows, width - left - columns
    if min(left, top, right, bottom) < 0:
        raise LayerError(f"the part to keep does not lie within {list(x.shape)}")
    return padded(build, x, [(0, 0), (0, 0), (-top, -bottom), (-left, -right)])
