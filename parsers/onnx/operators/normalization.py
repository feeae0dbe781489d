"""Operators that rescale values by their statistics."""

import math

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import (
    BatchNormalization,
    Builder,
    ComparisonOperation,
    InstanceNormalization,
    LayerNormalization,
    Normalization,
    ReduceOperation,
    UnaryOperation,
)
from ....core.layers.checks import positive_axis
from ....core.layers.normalization import standardized, widened
from ....core.tensor import FLOAT32
from ..operator import Operator, handles
from .common import ADD, DIV, MUL, SUB, along, cast, channels_first, channels_last, filled


@handles("BatchNormalization")
def batch_normalization(op: Operator, build: Builder) -> Tensor:
    op.ignore("momentum", "is_test", "spatial")  # The parameters' shapes tell whether they are spatial.
    if op.flag("training_mode"):
        raise UnsupportedError("it is in training mode; export the model for inference")
    x, gamma, beta, mean, variance = op.inputs(5)
    layer = BatchNormalization(op.real("epsilon", 1e-5))
    if x.info.rank > 1 and gamma.info.rank == 1:
        return channels_first(build, build.add(layer, channels_last(build, x), mean, variance, beta, gamma))
    parameters = (build.reshape(tensor, (-1,)) for tensor in (mean, variance, beta, gamma))
    return build.reshape(build.add(layer, build.reshape(x, (x.shape[0], math.prod(x.shape[1:]))), *parameters), x.shape)


@handles("LayerNormalization")
def layer_normalization(op: Operator, build: Builder) -> list[Tensor]:
    (x, gamma), epsilon, stash = op.inputs(2), op.real("epsilon", 1e-5), op.dtype("stash_type", FLOAT32)
    axis = positive_axis(op.integer("axis", -1), x.info.rank)
    y = layer_normalized(build, x, gamma, op.optional(2), epsilon, axis)
    if not (op.wants(1) or op.wants(2)):
        return [y]
    return [y, *(cast(build, statistic, stash) for statistic in statistics(build, x, axis, epsilon))]


def layer_normalized(
    build: Builder, x: Tensor, gamma: Tensor, beta: Tensor | None, epsilon: float, axis: int = -1
) -> Tensor:
    """Over all the axes from `axis` on."""
    inner, beta = x.shape[axis:], beta or filled(build, (), 0, x.info.dtype)
    if any(math.prod(tensor.shape[: -len(inner)]) != 1 for tensor in (gamma, beta)):
        y = layer_normalized(build, x, filled(build, (), 1, x.info.dtype), None, epsilon, axis)
        return build.binary(ADD, build.binary(MUL, y, gamma), beta)
    width = math.prod(inner)
    parameters = (build.broadcast_to(build.reshape(t, t.shape[-len(inner) :]), inner) for t in (gamma, beta))
    rows = build.reshape(x, (*x.shape[:axis], width))
    y = build.add(LayerNormalization(epsilon), rows, *(build.reshape(tensor, (width,)) for tensor in parameters))
    return build.reshape(y, x.shape)


def statistics(build: Builder, x: Tensor, axis: int, epsilon: float) -> tuple[Tensor, Tensor]:
    """The mean and the inverse deviation over all the axes from `axis` on."""
    (x,), axes = widened(build, x), range(x.info.rank)[axis:]
    mean = build.reduce(ReduceOperation.MEAN, x, axes)
    return mean, _inverse_root_mean_square(build, build.binary(SUB, x, mean), axis, epsilon)


@handles("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(op: Operator, build: Builder) -> Tensor:
    op.ignore("stash_type")  # Statistics are never taken in less than float32.
    x, gamma = op.inputs(2)
    return rms_normalized(build, x, gamma, op.real("epsilon", 1e-5), positive_axis(op.integer("axis", -1), x.info.rank))


def rms_normalized(build: Builder, x: Tensor, gamma: Tensor, epsilon: float, axis: int = -1) -> Tensor:
    wide, scale = widened(build, x, gamma)
    unit = build.binary(MUL, wide, _inverse_root_mean_square(build, wide, axis, epsilon))
    return cast(build, build.binary(MUL, unit, scale), gamma.info.dtype)


def _inverse_root_mean_square(build: Builder, x: Tensor, axis: int, epsilon: float) -> Tensor:
    mean_square = build.reduce(ReduceOperation.MEAN, build.binary(MUL, x, x), range(x.info.rank)[axis:])
    return build.unary(UnaryOperation.RSQRT, build.binary(ADD, mean_square, epsilon))


@handles("InstanceNormalization")
def instance_normalization(op: Operator, build: Builder) -> Tensor:
    x, gamma, beta = op.inputs(3)
    layer = InstanceNormalization(op.real("epsilon", 1e-5))
    return channels_first(build, build.add(layer, channels_last(build, x), gamma, beta))


@handles("GroupNormalization")
def group_normalization(op: Operator, build: Builder) -> Tensor:
    op.ignore("stash_type")
    y = group_normalized(build, *op.inputs(3), groups=op.integer("num_groups"), epsilon=op.real("epsilon", 1e-5))
    return cast(build, y, op.input().info.dtype)


def group_normalized(build: Builder, *inputs: Tensor, groups: int, epsilon: float) -> Tensor:
    """Gamma and beta go by channel or, as before opset 21, by group."""
    x, gamma, beta = widened(build, *inputs)
    if groups < 1 or x.info.rank < 2 or x.shape[1] % groups:
        raise LayerError(f"the channels of {list(x.shape)} do not split into {groups} groups")
    y = standardized(build, build.reshape(x, (x.shape[0], groups, math.prod(x.shape[1:]) // groups)), [2], epsilon)
    y = y if gamma.shape == (groups,) else build.reshape(y, x.shape)
    return build.reshape(_per_channel(build, y, gamma, beta), x.shape)


def _per_channel(build: Builder, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    if not gamma.shape == beta.shape == x.shape[1:2]:
        raise LayerError(f"a scale of {list(gamma.shape)} and bias of {list(beta.shape)} do not fit {list(x.shape)}")
    gamma, beta = (along(build, tensor, 1, x.info.rank) for tensor in (gamma, beta))
    return build.binary(ADD, build.binary(MUL, x, gamma), beta)


@handles("MeanVarianceNormalization")
def mean_variance_normalization(op: Operator, build: Builder) -> Tensor:
    (x,), axes = widened(build, op.input()), op.integers("axes", (0, 2, 3))
    centred = build.binary(SUB, x, build.reduce(ReduceOperation.MEAN, x, axes))
    variance = build.reduce(ReduceOperation.MEAN, build.binary(MUL, centred, centred), axes)
    deviation = build.binary(ADD, build.unary(UnaryOperation.SQRT, variance), op.real("epsilon", 1e-9))
    return cast(build, build.binary(DIV, centred, deviation), op.input().info.dtype)


@handles("LpNormalization")
def lp_normalization(op: Operator, build: Builder) -> Tensor:
    (x,), p, axes = widened(build, op.input()), op.integer("p", 2), [op.integer("axis", -1)]
    if p not in (1, 2):
        raise LayerError(f"p is {p}, but must be 1 or 2")
    powers = build.unary(UnaryOperation.ABS, x) if p == 1 else build.binary(MUL, x, x)
    norm = build.reduce(ReduceOperation.SUM, powers, axes)
    norm = norm if p == 1 else build.unary(UnaryOperation.SQRT, norm)
    divisor = build.select(build.compare(ComparisonOperation.NOT_EQUAL, norm, 0), norm, 1)
    return cast(build, build.binary(DIV, x, divisor), op.input().info.dtype)


@handles("LRN")
def local_response_normalization(op: Operator, build: Builder) -> Tensor:
    size = op.integer("size")
    layer = Normalization(size, op.real("alpha", 1e-4) / max(size, 1), op.real("beta", 0.75), op.real("bias", 1))
    return channels_first(build, build.add(layer, channels_last(build, op.input())))
