"""Operators that tell a shape, change it, or make a tensor from one."""

import math

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, broadcast, positive_axis
from ....core.tensor import BOOL, COMPLEX64, INT32
from ..lowering import check_generated, zeros
from ..operator import Operator, handles
from ..schema import listed, tflite


@handles("RESHAPE")
def reshape(op: Operator, build: Builder) -> Tensor:
    if op.has(1) and op.input(1).info.rank == 1 and op.input(1).info.dtype == INT32:
        return build.reshape(op.input(0), op.integers(1, "shape"))
    shape = listed(op.options(tflite.ReshapeOptions).new_shape)
    # Old converters wrote a scalar's shape as [0].
    return build.reshape(op.input(0), () if shape == (0,) else shape)


@handles("SQUEEZE")
def squeeze(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    ones = {axis for axis, size in enumerate(x.shape) if size == 1}
    axes = {positive_axis(axis, x.info.rank) for axis in listed(op.options(tflite.SqueezeOptions).squeeze_dims)}
    if not axes <= ones:
        raise LayerError(f"the axes {sorted(axes)} of {list(x.shape)} do not all have size 1")
    return build.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in (axes or ones)])


@handles("EXPAND_DIMS")
def expand_dims(op: Operator, build: Builder) -> Tensor:
    return build.stack([op.input(0)], op.integer(1, "axis"))


@handles("SHAPE")
def shape(op: Operator, build: Builder) -> Tensor:
    return Tensor.constant(np.array(op.shape(0)).astype(op.encoding.dtype))


@handles("RANK")
def rank(op: Operator, build: Builder) -> Tensor:
    return Tensor.constant(np.array(len(op.shape(0)), INT32))


@handles("BROADCAST_ARGS")
def broadcast_shapes(op: Operator, build: Builder) -> Tensor:
    shapes = (tuple(op.integers(position, "shape")) for position in (0, 1))
    return Tensor.constant(np.array(broadcast(*shapes)).astype(op.encoding.dtype))


@handles("BROADCAST_TO")
def broadcast_to(op: Operator, build: Builder) -> Tensor:
    return build.broadcast_to(op.input(0), tuple(op.integers(1, "shape")))


@handles("FILL")
def fill(op: Operator, build: Builder) -> Tensor:
    return build.broadcast_to(build.reshape(op.input(1), ()), tuple(op.integers(0, "shape")))


@handles("ZEROS_LIKE")
def zeros_like(op: Operator, build: Builder) -> Tensor:
    return zeros(build, op.shape(0), op.encoding)


@handles("RANGE")
def range_of(op: Operator, build: Builder) -> Tensor:
    given = [op.parameter(position, role) for position, role in enumerate(("start", "limit", "step"))]
    dtype = op.encoding.dtype
    if any(value.size != 1 or value.dtype != dtype for value in given) or dtype in (BOOL, COMPLEX64):
        raise LayerError(f"the start, limit and step must each be one real number of type {dtype}")
    start, limit, step = (value.reshape(()) for value in given)
    with np.errstate(all="ignore"):
        count = float((limit - start) / step)
    if not count >= 0:
        raise LayerError(f"steps of {step} do not lead from {start} to {limit}")
    check_generated(count)
    # Each value is the last plus the step, so floats gather LiteRT's rounding errors.
    steps = np.full(math.ceil(count), step)
    steps[:1] = start
    return Tensor.constant(np.cumsum(steps, dtype=dtype))
