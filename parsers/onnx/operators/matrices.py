"""Matrix products."""

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import BatchMatMul, Builder, FullyConnected
from ....core.tensor import FLOAT64, Encoding, Quantization
from ..operator import Operator, handles
from .common import ADD, MUL, broadcast_to, cast, move_axis
from .encodings import with_meaning


@handles("MatMul")
def matmul(op: Operator, build: Builder) -> Tensor:
    return multiply(build, *op.inputs(2))


def multiply(
    build: Builder,
    a: Tensor,
    b: Tensor,
    /,
    *,
    quantization: Quantization | None = None,
    into: Encoding | None = None,
) -> Tensor:
    """NumPy's matmul. A plain integer b takes `quantization` once it is laid out."""
    if not a.shape or not b.shape:
        raise LayerError(f"tensors of {list(a.shape)} and {list(b.shape)} cannot be multiplied as matrices")
    matrix = build.reshape(b, (*b.shape, 1)) if b.info.rank == 1 else b
    if matrix.is_static and matrix.info.rank == 2:
        y = build.add(FullyConnected(), a, with_meaning(build, transposed(build, matrix), quantization, 0), into=into)
    else:
        rows = build.reshape(a, (1, *a.shape)) if a.info.rank == 1 else a
        y = build.add(BatchMatMul(), rows, with_meaning(build, matrix, quantization, -1), into=into)
        y = build.reshape(y, (*y.shape[:-2], y.shape[-1])) if a.info.rank == 1 else y
    return build.reshape(y, y.shape[:-1]) if b.info.rank == 1 else y


def transposed(build: Builder, x: Tensor, wanted: bool = True) -> Tensor:
    return move_axis(build, x, -1, -2) if wanted else x


@handles("Gemm")
def gemm(op: Operator, build: Builder) -> Tensor:
    (a, b), c, alpha, beta = op.inputs(2), op.optional(2), op.real("alpha", 1), op.real("beta", 1)
    a.info.shape_of_rank(2)
    b.info.shape_of_rank(2, "second input")
    a, flipped, c = transposed(build, a, op.flag("transA")), op.flag("transB"), c if beta else None
    weights = transposed(build, b, not flipped)
    if b.is_static and c and a.info.is_float and alpha == beta == 1 and c.shape == weights.shape[:1]:
        return build.add(FullyConnected(), a, weights, c)
    y = build.add(FullyConnected(), a, weights) if b.is_static else multiply(build, a, transposed(build, b, flipped))
    y = scaled(build, y, alpha)
    if c:
        broadcast_to(build, c, y.shape)  # Only a check: c must not widen the result.
        c = scaled(build, c, beta)
        y = build.binary(ADD, *(cast(build, t, FLOAT64) if y.info.dtype != c.info.dtype else t for t in (y, c)))
    return cast(build, y, a.info.dtype)


def scaled(build: Builder, x: Tensor, factor: float) -> Tensor:
    """Integers are widened to a float for it."""
    return x if factor == 1 else build.binary(MUL, x if x.info.is_float else cast(build, x, FLOAT64), factor)
