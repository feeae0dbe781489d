"""Operators that look along whole axes."""

import tflite

from ...core.graph import Tensor
from ...core.layers import Builder, Reduce, ReduceOperation, Softmax, positive_axis
from .operator import Operator, handles


@handles("MEAN")
def reduce(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    axes = sorted({positive_axis(axis, x.info.rank) for axis in op.integers(1, "list of axes")})
    return build.add(
        Reduce(ReduceOperation.MEAN, tuple(axes), op.options(tflite.ReducerOptions).keep_dims), x, into=op.encoding
    )


@handles("SOFTMAX")
def softmax(op: Operator, build: Builder) -> Tensor:
    x = op.input(0)
    return build.add(Softmax(x.info.rank - 1, op.options(tflite.SoftmaxOptions).beta), x, into=op.encoding)
