"""Matrix products and determinants."""

import math

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import (
    ArgMinMax,
    BatchMatMul,
    BinaryOperation,
    Builder,
    ComparisonOperation,
    FullyConnected,
    Gather,
    UnaryOperation,
)
from ....core.layers.normalization import widened
from ....core.tensor import FLOAT64, INT64, Encoding, Quantization
from ..operator import Operator, handles
from .common import ADD, DIV, MUL, SUB, cast, coordinates, filled, move_axis
from .encodings import with_meaning

MAX_DETERMINANT_SIZE = 256


@handles("MatMul")
def matmul(op: Operator, build: Builder) -> Tensor:
    return multiply(build, op.input(0), op.input(1))


def multiply(
    build: Builder,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    quantization: Quantization | None = None,
    into: Encoding | None = None,
) -> Tensor:
    """NumPy's matmul, plus a bias for each column. Plain integer weights take `quantization` once they are laid out."""
    if not x.shape or not weights.shape:
        raise LayerError(f"tensors of {list(x.shape)} and {list(weights.shape)} cannot be multiplied as matrices")
    matrix = build.reshape(weights, (*weights.shape, 1)) if weights.info.rank == 1 else weights
    if bias or (matrix.is_static and matrix.info.rank == 2):
        units = with_meaning(build, transposed(build, matrix), quantization, 0)
        y = build.add(FullyConnected(), x, units, *([bias] if bias else []), into=into)
    else:
        rows = build.reshape(x, (1, *x.shape)) if x.info.rank == 1 else x
        y = build.add(BatchMatMul(), rows, with_meaning(build, matrix, quantization, -1), into=into)
        y = build.reshape(y, (*y.shape[:-2], y.shape[-1])) if x.info.rank == 1 else y
    return build.reshape(y, y.shape[:-1]) if weights.info.rank == 1 else y


def transposed(build: Builder, x: Tensor, wanted: bool = True) -> Tensor:
    return move_axis(build, x, -1, -2) if wanted else x


@handles("Gemm")
def gemm(op: Operator, build: Builder) -> Tensor:
    return general_product(op, build)


def general_product(op: Operator, build: Builder) -> Tensor:
    """alpha * A B + beta * C."""
    (a, b), c, alpha, beta = op.inputs(2), op.optional(2), op.real("alpha", 1), op.real("beta", 1)
    b.info.shape_of_rank(2, "second input")
    a, b = transposed(build, a, op.flag("transA") and a.info.rank > 1), transposed(build, b, op.flag("transB"))
    if c and b.is_static and a.info.is_float and alpha == beta == 1 and c.shape == b.shape[1:]:
        return multiply(build, a, b, c)
    y = scaled(build, multiply(build, a, b), alpha)
    if c and beta:
        build.broadcast_to(c, y.shape)  # Only a check: c must not widen the result.
        c = scaled(build, c, beta)
        y = build.binary(ADD, *(cast(build, t, FLOAT64) if y.info.dtype != c.info.dtype else t for t in (y, c)))
    return cast(build, y, a.info.dtype)


@handles("Det")
def determinant(op: Operator, build: Builder) -> Tensor:
    """Gaussian elimination, which each time takes out the row with the largest first element."""
    (x,) = widened(build, op.input())
    *batch, size, columns = x.shape
    if size != columns or size > MAX_DETERMINANT_SIZE:
        raise UnsupportedError(
            f"its matrices are {size}x{columns}, but must be square and at most {MAX_DETERMINANT_SIZE} wide"
        )
    x = build.reshape(x, (count := math.prod(batch), size, size))
    y = filled(build, (count, 1, 1), 1, x.info.dtype)
    for left in reversed(range(size)):
        best = build.add(ArgMinMax(True, 1), build.unary(UnaryOperation.ABS, build.slice(x, {2: slice(1)})))
        rows = coordinates((left,), 0)
        rows = build.binary(
            ADD, rows, cast(build, build.compare(ComparisonOperation.GREATER_OR_EQUAL, rows, best), INT64)
        )
        pivot, row = build.split(build.add(Gather(1, batch_dims=1), x, best), 2, [1, left])
        column, x = build.split(build.add(Gather(1, batch_dims=1), x, rows), 2, [1, left])
        divisor = build.select(build.compare(ComparisonOperation.NOT_EQUAL, pivot, 0), pivot, 1)
        x = build.binary(SUB, x, build.binary(MUL, build.binary(DIV, column, divisor), row))
        sign = cast(build, build.binary(BinaryOperation.POWER, -1, build.reshape(best, y.shape)), x.info.dtype)
        y = build.binary(MUL, y, build.binary(MUL, pivot, sign))
    return cast(build, build.reshape(y, batch), op.input().info.dtype)


def scaled(build: Builder, x: Tensor, factor: float) -> Tensor:
    """Integers are widened to a float for it."""
    return x if factor == 1 else build.binary(MUL, x if x.info.is_float else cast(build, x, FLOAT64), factor)
