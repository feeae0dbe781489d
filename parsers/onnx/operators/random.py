"""Random numbers. ONNX names no generator, so these follow the distributions, not another engine's values."""

import hashlib

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, Sampler
from ....core.tensor import FLOAT32, FLOAT64, FLOATS, INT32, DType, Shape
from ..operator import Operator, handles
from .common import MINIMUM, affine, cast, constant


@handles("RandomUniform", "RandomUniformLike")
def uniform(op: Operator, build: Builder) -> Tensor:
    shape, dtype = _output(op)
    low = op.real("low", 0)
    high = op.real("high", 1)
    y = cast(build, affine(build, _widened(build, _sampler(op, build).uniform(shape), dtype), high - low, low), dtype)
    if not low < high:
        return y
    # Rounding must not reach the upper bound, which is left out.
    return build.binary(MINIMUM, y, constant(np.nextafter(dtype.type(high), dtype.type(low)), dtype))


@handles("RandomNormal", "RandomNormalLike")
def normal(op: Operator, build: Builder) -> Tensor:
    shape, dtype = _output(op)
    standard = _widened(build, _sampler(op, build).normal(shape), dtype)
    return cast(build, affine(build, standard, op.real("scale", 1), op.real("mean", 0)), dtype)


@handles("Bernoulli")
def bernoulli(op: Operator, build: Builder) -> Tensor:
    chances = op.input()
    draws = _sampler(op, build).uniform(chances.shape)
    hits = build.compare(ComparisonOperation.LESS, draws, cast(build, chances, FLOAT32))
    return cast(build, hits, op.dtype("dtype", chances.info.dtype))


@handles("Multinomial")
def multinomial(op: Operator, build: Builder) -> Tensor:
    classes = _sampler(op, build).categorical(op.input(), op.integer("sample_size", 1))
    return cast(build, classes, op.dtype("dtype", INT32))


def _output(op: Operator) -> tuple[Shape, DType]:
    is_like = op.kind.endswith("Like")
    dtype = op.dtype("dtype", op.input().info.dtype if is_like else FLOAT32)
    if dtype not in FLOATS:
        raise LayerError(f"its output must be of a float type, not {dtype}")
    return op.input().shape if is_like else op.integers("shape"), dtype


def _widened(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    return cast(build, x, FLOAT64) if dtype == FLOAT64 else x


def _sampler(op: Operator, build: Builder) -> Sampler:
    """An operator without a seed takes its output's name for one. Each copy in an unrolled loop has its own key."""
    name = repr(op.node.output[0])
    copy = op.scope.model.draws[name]
    op.scope.model.draws[name] += 1
    seed = op.real("seed") if op.has("seed") else name
    key = int.from_bytes(hashlib.sha256(f"{seed} {copy}".encode()).digest()[:8], "little")
    return Sampler(build, key, constant(0), op.scope.moment())
