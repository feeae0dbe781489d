"""Operators that look along whole axes."""

from ....core.graph import Tensor
from ....core.layers import (
    ArgMinMax,
    Builder,
    Cumulative,
    L2Normalization,
    LogSoftmax,
    Normalization,
    Reduce,
    ReduceOperation,
    Softmax,
    TopK,
    positive_axis,
)
from ..lowering import fused
from ..operator import Operator, handles
from ..schema import tflite
from ..tensors import encoding_of

REDUCTIONS = {
    "MEAN": ReduceOperation.MEAN,
    "SUM": ReduceOperation.SUM,
    "REDUCE_PROD": ReduceOperation.PROD,
    "REDUCE_MAX": ReduceOperation.MAX,
    "REDUCE_MIN": ReduceOperation.MIN,
    "REDUCE_ANY": ReduceOperation.MAX,
    "REDUCE_ALL": ReduceOperation.MIN,
}


@handles(*REDUCTIONS)
def reduce(op: Operator, build: Builder) -> Tensor:
    x, keep_dims = op.input(0), op.options(tflite.ReducerOptions).keep_dims
    # LiteRT reduces a scalar to itself, whatever the axes.
    axes = {positive_axis(axis, x.info.rank) for axis in op.integers(1, "list of axes") if x.info.rank}
    return build.add(Reduce(REDUCTIONS[op.kind], tuple(sorted(axes)), keep_dims), x, into=op.encoding)


@handles("ARG_MAX", "ARG_MIN")
def arg_min_max(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    axis = positive_axis(op.integer(1, "axis"), x.info.rank)
    return build.add(ArgMinMax(op.kind == "ARG_MAX", axis, op.encoding.dtype), x)


@handles("TOPK_V2")
def top_k(op: Operator, build: Builder) -> tuple[Tensor, ...]:
    x, index_type = op.input(0), encoding_of(op.stored_output(1)).dtype
    return build.add_many(TopK(op.size(1, "k", guess=1), x.info.rank - 1, dtype=index_type), x)


@handles("CUMSUM")
def cumulative_sum(op: Operator, build: Builder) -> Tensor:
    x, options = op.input(0), op.options(tflite.CumsumOptions)
    axis = positive_axis(op.integer(1, "axis"), x.info.rank)
    return build.add(Cumulative(ReduceOperation.SUM, axis, options.exclusive, options.reverse), x, into=op.encoding)


@handles("SOFTMAX")
def softmax(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    return build.add(Softmax(x.info.rank - 1, op.options(tflite.SoftmaxOptions).beta), x, into=op.encoding)


@handles("LOG_SOFTMAX")
def log_softmax(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    return build.add(LogSoftmax(x.info.rank - 1), x, into=op.encoding)


@handles("L2_NORMALIZATION")
def l2_normalization(op: Operator, build: Builder) -> Tensor:
    function = op.options(tflite.L2NormOptions).fused_activation_function
    return fused(build, L2Normalization(), [op.input(0)], function, op.encoding)


@handles("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(op: Operator, build: Builder) -> Tensor:
    options = op.options(tflite.LocalResponseNormalizationOptions)
    layer = Normalization(2 * options.radius + 1, options.alpha, options.beta, options.bias)
    return build.add(layer, op.input(0), into=op.encoding)
