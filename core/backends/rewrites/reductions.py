"""Softmax, ArgMinMax and quantized products as plain reductions and elementwise layers."""

from ...arithmetic import exponential_table
from ...graph import Node, Tensor
from ...layers import (
    ArgMinMax,
    BinaryOperation,
    Comparison,
    ComparisonOperation,
    ElementwiseBinary,
    Gather,
    LogicalBinary,
    LogicalOperation,
    Reduce,
    ReduceOperation,
    Softmax,
    UnaryOperation,
)
from ...optimizer.driver import Replacement, Rewriter, rewrite
from ...tensor import BOOL, FLOAT32, INT32, INT64, UINT8
from .encodings import cast, widened


@rewrite(Softmax)
def expand_softmax(layer: Softmax, node: Node, build: Rewriter) -> Replacement:
    """Softmax -> reductions and elementwise layers."""
    (x,), output, axis = node.inputs, node.output.info.encoding, [layer.axis]
    if x.info.dtype.itemsize == 1:
        largest = cast(build, build.reduce(ReduceOperation.MAX, x, axis), INT32)
        distances = build.binary(BinaryOperation.SUB, largest, cast(build, x, INT32))
        powers = build.add(Gather(0), Tensor.constant(exponential_table(x.info, layer.beta).astype(INT64)), distances)
        factor = build.binary(
            BinaryOperation.DIV, 1, cast(build, build.reduce(ReduceOperation.SUM, powers, axis), FLOAT32)
        )
        return build.add(ElementwiseBinary(BinaryOperation.MUL), cast(build, powers, FLOAT32), factor, into=output)
    x = widened(build, x)
    below = build.binary(BinaryOperation.SUB, x, build.reduce(ReduceOperation.MAX, x, axis))
    powers = build.unary(UnaryOperation.EXP, build.binary(BinaryOperation.MUL, below, layer.beta))
    return build.add(
        ElementwiseBinary(BinaryOperation.DIV), powers, build.reduce(ReduceOperation.SUM, powers, axis), into=output
    )


@rewrite(ArgMinMax)
def expand_arg_min_max(layer: ArgMinMax, node: Node, build: Rewriter) -> Replacement:
    """ArgMax(x) -> the least index at which x is its maximum, or NaN."""
    x = node.inputs[0] if node.inputs[0].info.dtype != BOOL else cast(build, node.inputs[0], UINT8)
    best = build.reduce(ReduceOperation.MAX if layer.largest else ReduceOperation.MIN, x, [layer.axis])
    wins = build.add(Comparison(ComparisonOperation.EQUAL), x, best)
    if x.info.is_float:
        wins = build.add(
            LogicalBinary(LogicalOperation.OR), wins, build.add(Comparison(ComparisonOperation.NOT_EQUAL), x, x)
        )
    count = x.shape[layer.axis]
    indices = build.reshape(build.positions(count, INT32), (count, *[1] * (x.info.rank - 1 - layer.axis)))
    candidates = build.select(wins, indices, count - 1)
    return cast(build, build.reduce(ReduceOperation.MIN, candidates, [layer.axis], keep_dims=False), layer.dtype)


@rewrite(Reduce)
def multiply_real_values(layer: Reduce, node: Node, build: Rewriter) -> Replacement:
    if layer.operation is not ReduceOperation.PROD or not node.inputs[0].info.quantization:
        return None
    return build.like(node, layer, widened(build, node.inputs[0]))


REWRITES = (expand_arg_min_max, multiply_real_values)
