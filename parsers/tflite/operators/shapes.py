"""Operators that tell a shape, change it, or make a tensor from one."""

import math

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, broadcast, positive_axis
from ....core.optimizer.folding import value_of
from ....core.tensor import BOOL, COMPLEX64, INT32, INT64, Array, Encoding
from ...selecting import stepped, steps_between
from ..lowering import check_generated, plain, zeros
from ..operator import Operator, handles
from ..schema import listed, tflite


@handles("RESHAPE")
def reshape(op: Operator, build: Builder) -> Tensor:
    if op.has(1) and op.input(1).info.rank == 1 and op.input(1).info.dtype == INT32:
        rank = op.input(1).shape[0]
        guess = [*[1] * (rank - 1), op.input(0).info.size]
        return build.reshape(op.input(0), op.sizes(1, "shape", guess=guess))
    shape = listed(op.options(tflite.ReshapeOptions).new_shape)
    # Old converters wrote a scalar's shape as [0].
    return build.reshape(op.input(0), () if shape == (0,) else shape)


@handles("SQUEEZE")
def squeeze(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    axes = {positive_axis(axis, x.info.rank) for axis in listed(op.options(tflite.SqueezeOptions).squeeze_dims)}
    if any(x.shape[axis] != 1 for axis in axes):
        raise LayerError(f"the axes {sorted(axes)} of {list(x.shape)} do not all have size 1")
    axes = axes or {axis for axis, size in enumerate(x.shape) if size == 1}
    return build.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@handles("EXPAND_DIMS")
def expand_dims(op: Operator, build: Builder) -> Tensor:
    return build.stack([op.input(0)], op.integer(1, "axis"))


@handles("SHAPE")
def shape(op: Operator, build: Builder) -> Tensor:
    return build.sizes(op.shape(0), op.encoding.dtype)


@handles("RANK")
def rank(op: Operator, build: Builder) -> Tensor:
    return Tensor.constant(np.array(len(op.shape(0)), INT32))


@handles("BROADCAST_ARGS")
def broadcast_shapes(op: Operator, build: Builder) -> Tensor:
    shapes = (op.sizes(position, "shape", guess=1) for position in (0, 1))
    return build.sizes(broadcast(*shapes), op.encoding.dtype)


@handles("BROADCAST_TO")
def broadcast_to(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    guess = (1,) * (op.input(1).info.size - x.info.rank) + x.shape
    return build.broadcast_to(x, op.sizes(1, "shape", guess=guess[: op.input(1).info.size]))


@handles("FILL")
def fill(op: Operator, build: Builder) -> Tensor:
    return build.broadcast_to(build.reshape(op.input(1), ()), op.output_shape(0))


@handles("ZEROS_LIKE")
def zeros_like(op: Operator, build: Builder) -> Tensor:
    return zeros(build, op.shape(0), op.encoding)


@handles("RANGE")
def range_of(op: Operator, build: Builder) -> Tensor:
    given = [op.known(position, role) for position, role in enumerate(("start", "limit", "step"))]
    dtype = op.encoding.dtype
    if any(x.info.size != 1 or x.info.dtype != dtype for x in given) or dtype in (BOOL, COMPLEX64):
        raise LayerError(f"the start, limit and step must each be one real number of type {dtype}")
    if all(x.is_static for x in given):
        return _constant_range(*(value_of(x).reshape(()) for x in given))
    wide = Encoding(dtype if given[0].info.is_float else INT64)
    start, limit, step = (build.convert(plain(build, build.reshape(x, ())), wide) for x in given)
    count = steps_between(build, start, limit, step, op.name)
    if count < 0:
        raise LayerError("its step leads away from its limit")
    return build.convert(stepped(build, start, step, count), Encoding(dtype))


def _constant_range(start: Array, limit: Array, step: Array) -> Tensor:
    with np.errstate(all="ignore"):
        count = float((limit - start) / step)
    if not count >= 0:
        raise LayerError(f"steps of {step} do not lead from {start} to {limit}")
    check_generated(count)
    # Each value is the last plus the step, so floats gather LiteRT's rounding errors.
    steps = np.full(math.ceil(count), step)
    steps[:1] = start
    return Tensor.constant(np.cumsum(steps, dtype=step.dtype))
