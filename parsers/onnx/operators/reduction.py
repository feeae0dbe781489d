"""Operators that look along whole axes."""

import math

from ....core.graph import Tensor
from ....core.layers import ArgMinMax, Builder, ComparisonOperation, ReduceOperation, Softmax, UnaryOperation
from ....core.layers.checks import positive_axis
from ....core.layers.normalization import widened
from ....core.tensor import FLOAT64
from ..operator import Operator, handles
from .common import ADD, MUL, SUB, cast, compare, coordinates, where
from .shapes import flattened


@handles(*(f"Reduce{operation.value}" for operation in ReduceOperation))
def reduce(op: Operator, build: Builder) -> Tensor:
    x, axes, keep = op.input(), _axes(op), op.flag("keepdims", True)
    return build.reduce(ReduceOperation(op.kind.removeprefix("Reduce")), x, axes, keep) if axes else x


@handles("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
def reduce_function(op: Operator, build: Builder) -> Tensor:
    """A sum, with a function before or after it."""
    x, after = op.input(), {"ReduceL2": UnaryOperation.SQRT, "ReduceLogSum": UnaryOperation.LOG}.get(op.kind)
    terms = _as_float(build, x) if x.info.is_float or after else x
    if op.kind != "ReduceLogSum":
        terms = build.unary(UnaryOperation.ABS, terms) if op.kind == "ReduceL1" else build.binary(MUL, terms, terms)
    total = build.reduce(ReduceOperation.SUM, terms, _axes(op), op.flag("keepdims", True))
    return cast(build, build.unary(after, total) if after else total, x.info.dtype)


@handles("ReduceLogSumExp")
def reduce_log_sum_exp(op: Operator, build: Builder) -> Tensor:
    x, axes = _as_float(build, op.input()), _axes(op)
    largest = build.reduce(ReduceOperation.MAX, x, axes)
    is_finite = compare(build, ComparisonOperation.LESS, build.unary(UnaryOperation.ABS, largest), math.inf)
    shift = where(build, is_finite, largest, 0)
    y = build.binary(ADD, _log_sum_exp(build, build.binary(SUB, x, shift), axes), shift)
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


@handles("Softmax")
def softmax(op: Operator, build: Builder) -> Tensor:
    return softmax_of(op, build, op.input(), op.opset)


def softmax_of(op: Operator, build: Builder, x: Tensor, opset: int) -> Tensor:
    rows, axis = _rows(op, build, x, opset)
    return build.reshape(build.add(Softmax(axis), rows), x.shape)


@handles("LogSoftmax")
def log_softmax(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    rows, axis = _rows(op, build, _as_float(build, x), op.opset)
    shifted = build.binary(SUB, rows, build.reduce(ReduceOperation.MAX, rows, [axis]))
    y = build.binary(SUB, shifted, _log_sum_exp(build, shifted, [axis]))
    return cast(build, build.reshape(y, x.shape), x.info.dtype)


@handles("Hardmax")
def hardmax(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    rows, axis = _rows(op, build, x, op.opset)
    winners = build.reshape(build.add(ArgMinMax(True, axis), rows), (*rows.shape[:axis], 1, *rows.shape[axis + 1 :]))
    hot = compare(build, ComparisonOperation.EQUAL, winners, coordinates(rows.shape, axis))
    return build.reshape(cast(build, hot, x.info.dtype), x.shape)


def _axes(op: Operator) -> list[int]:
    everything = [] if op.flag("noop_with_empty_axes") else range(op.input().info.rank)
    return list(op.integers("axes", (), input=1) or everything)


def _rows(op: Operator, build: Builder, x: Tensor, opset: int) -> tuple[Tensor, int]:
    """A tensor and the axis to normalise. Before opset 13, that takes in all the axes after it too."""
    axis = positive_axis(op.integer("axis", -1 if opset >= 13 else 1), x.info.rank)
    return (x, axis) if opset >= 13 or math.prod(x.shape[axis + 1 :]) == 1 else (flattened(build, x, axis), 1)


def _as_float(build: Builder, x: Tensor) -> Tensor:
    return widened(build, x)[0] if x.info.is_float else cast(build, x, FLOAT64)


def _log_sum_exp(build: Builder, x: Tensor, axes: list[int]) -> Tensor:
    return build.unary(UnaryOperation.LOG, build.reduce(ReduceOperation.SUM, build.unary(UnaryOperation.EXP, x), axes))
