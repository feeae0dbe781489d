"""Operators that tell or change a shape, and leave the values in their order."""

import tflite

from ...core.errors import LayerError
from ...core.graph import Tensor
from ...core.layers import Builder, positive_axis
from ...core.tensor import INT32
from .operator import Operator, handles
from .schema import integers


@handles("RESHAPE")
def reshape(op: Operator, build: Builder) -> Tensor:
    if op.has(1) and op.input(1).info.rank == 1 and op.input(1).info.dtype == INT32:
        return build.reshape(op.input(0), op.integers(1, "shape"))
    shape = integers(op.options(tflite.ReshapeOptions).new_shape)
    # Old converters wrote a scalar's shape as [0].
    return build.reshape(op.input(0), () if shape == (0,) else shape)


@handles("SQUEEZE")
def squeeze(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    ones = {axis for axis, size in enumerate(x.shape) if size == 1}
    axes = {positive_axis(axis, x.info.rank) for axis in integers(op.options(tflite.SqueezeOptions).squeeze_dims)}
    if not axes <= ones:
        raise LayerError(f"the axes {sorted(axes)} of {list(x.shape)} do not all have size 1")
    return build.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in (axes or ones)])
