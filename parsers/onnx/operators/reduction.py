"""Operators that look along whole axes."""

import math

from ....core.graph import Tensor
from ....core.layers import (
    ArgMinMax,
    Builder,
    ComparisonOperation,
    Cumulative,
    LogSoftmax,
    ReduceOperation,
    Softmax,
    UnaryOperation,
)
from ....core.layers.checks import positive_axis
from ....core.layers.normalization import widened
from ....core.tensor import FLOAT64
from ..operator import Operator, handles
from .common import ADD, MUL, SUB, cast, coordinates, padded
from .shapes import flattened


@handles(*(f"Reduce{operation.value}" for operation in ReduceOperation))
def reduce(op: Operator, build: Builder) -> Tensor:
    x, axes, keep = op.input(), _axes(op), op.flag("keepdims", True)
    return build.reduce(ReduceOperation(op.kind.removeprefix("Reduce")), x, axes, keep) if axes else x


@handles("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def reduce_function(op: Operator, build: Builder) -> Tensor:
    """A sum, with a function before or after it."""
    x, after = op.input(), {"ReduceL2": UnaryOperation.SQRT, "ReduceLogSum": UnaryOperation.LOG}.get(op.kind)
    terms = _as_float(build, x) if after else x
    if op.kind != "ReduceLogSum":
        terms = build.unary(UnaryOperation.ABS, terms) if op.kind == "ReduceL1" else build.binary(MUL, terms, terms)
    total = build.reduce(ReduceOperation.SUM, terms, _axes(op), op.flag("keepdims", True))
    return cast(build, build.unary(after, total) if after else total, x.info.dtype)


@handles("ReduceLogSumExp")
def reduce_log_sum_exp(op: Operator, build: Builder) -> Tensor:
    x, axes = _as_float(build, op.input()), _axes(op)
    y = _log_sum_exp(build, x, axes)
    shape = build.reduce(ReduceOperation.MAX, x, axes, op.flag("keepdims", True)).shape
    return cast(build, build.reshape(y, shape), op.input().info.dtype)


@handles("ArgMax", "ArgMin")
def arg_min_max(op: Operator, build: Builder) -> Tensor:
    x, from_end = op.input(), op.flag("select_last_index")
    axis = positive_axis(op.integer("axis", 0), x.info.rank)
    y = build.add(
        ArgMinMax(op.kind == "ArgMax", axis), build.slice(x, {axis: slice(None, None, -1 if from_end else 1)})
    )
    y = build.binary(SUB, x.shape[axis] - 1, y) if from_end else y
    return build.reshape(y, (*x.shape[:axis], 1, *x.shape[axis + 1 :])) if op.flag("keepdims", True) else y


@handles("CumSum", "CumProd")
def cumulative(op: Operator, build: Builder) -> Tensor:
    x, operation = op.input(), ReduceOperation(op.kind.removeprefix("Cum"))
    axis = positive_axis(op.integer("axis", input=1), x.info.rank)
    return build.add(Cumulative(operation, axis, op.flag("exclusive"), op.flag("reverse")), x)


@handles("LogCumSumExp")
def log_cumulative_sum_exp(op: Operator, build: Builder) -> Tensor:
    """Each pass doubles how far an element has looked. Sums stay logarithms, so that none overflows."""
    x = _as_float(build, op.input())
    axis = positive_axis(op.integer("axis", 0), x.info.rank)
    for power in range(max(0, x.shape[axis] - 1).bit_length()):
        widths = [(2**power, -(2**power)) if index == axis else (0, 0) for index in range(x.info.rank)]
        pairs = build.stack([x, padded(build, x, widths, -math.inf)], 0)
        x = build.reshape(_log_sum_exp(build, pairs, [0]), x.shape)
    return cast(build, x, op.input().info.dtype)


@handles("Softmax", "LogSoftmax")
def softmax(op: Operator, build: Builder) -> Tensor:
    return softmax_of(op, build, op.input(), op.opset)


def softmax_of(op: Operator, build: Builder, x: Tensor, opset: int, default_axis: int = 1) -> Tensor:
    rows, axis = _rows(op, build, x, opset, default_axis)
    return build.reshape(build.add((LogSoftmax if op.kind == "LogSoftmax" else Softmax)(axis), rows), x.shape)


@handles("Hardmax")
def hardmax(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    rows, axis = _rows(op, build, x, op.opset)
    winners = build.reshape(build.add(ArgMinMax(True, axis), rows), (*rows.shape[:axis], 1, *rows.shape[axis + 1 :]))
    hot = build.compare(ComparisonOperation.EQUAL, winners, coordinates(rows.shape, axis))
    return build.reshape(cast(build, hot, x.info.dtype), x.shape)


def _axes(op: Operator) -> list[int]:
    everything = [] if op.flag("noop_with_empty_axes") else range(op.input().info.rank)
    return list(op.integers("axes", (), input=1) or everything)


def _rows(op: Operator, build: Builder, x: Tensor, opset: int, default_axis: int = 1) -> tuple[Tensor, int]:
    """A tensor and the axis to normalise. Before opset 13, that takes in all the axes after it too."""
    axis = positive_axis(op.integer("axis", -1 if opset >= 13 else default_axis), x.info.rank)
    return (x, axis) if opset >= 13 or math.prod(x.shape[axis + 1 :]) == 1 else (flattened(build, x, axis), 1)


def _as_float(build: Builder, x: Tensor) -> Tensor:
    return widened(build, x)[0] if x.info.is_float else cast(build, x, FLOAT64)


def _log_sum_exp(build: Builder, x: Tensor, axes: list[int]) -> Tensor:
    """The largest value is taken out first, so that nothing overflows."""
    largest = build.reduce(ReduceOperation.MAX, x, axes)
    is_finite = build.compare(ComparisonOperation.LESS, build.unary(UnaryOperation.ABS, largest), math.inf)
    shift = build.select(is_finite, largest, 0)
    total = build.reduce(ReduceOperation.SUM, build.unary(UnaryOperation.EXP, build.binary(SUB, x, shift)), axes)
    return build.binary(ADD, build.unary(UnaryOperation.LOG, total), shift)
