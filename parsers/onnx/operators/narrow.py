"""Rounds to the types that no layer takes: float8, float4, and integers of 2 or 4 bits."""

import math

import ml_dtypes
import numpy as np

from ....core.errors import UnsupportedError
from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, UnaryOperation
from ....core.tensor import FLOAT32, FLOAT64, DType
from ..values import Narrow
from .common import DIV, MUL, cast, constant

SMALL_FLOATS = ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn")
SMALL_INTEGERS = ("int4", "uint4", "int2", "uint2")


def to_small_float(build: Builder, x: Tensor, dtype: DType, saturate: bool) -> Narrow:
    """Halves go to even. What is too large becomes the largest value, or without `saturate` infinity or NaN."""
    if dtype.name not in SMALL_FLOATS:
        raise UnsupportedError(f"converting to {dtype} is not supported")
    largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
    x = x if x.info.dtype == FLOAT64 else cast(build, x, FLOAT32)
    if saturate or dtype.name.startswith("float4"):
        y = _rounded(build, build.clamp(x, -largest, largest), dtype)
    else:
        y = _rounded(build, x, dtype)
        overflow = abs(float(np.array(math.inf).astype(dtype)))
        is_beyond = build.compare(ComparisonOperation.GREATER, build.unary(UnaryOperation.ABS, y), largest)
        y = build.select(is_beyond, build.binary(MUL, y, overflow), y)
    return Narrow(cast(build, y, FLOAT32), dtype)


def _rounded(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    """A binary search finds the spacing of the type's values near x. It is a power of two, so all else is exact."""
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    size = build.unary(UnaryOperation.ABS, x)
    spacing = constant(float(limits.smallest_subnormal), x.info.dtype)
    for power in reversed(range(limits.nexp)):
        wider = build.binary(MUL, spacing, 2.0**2**power)
        fits = build.compare(ComparisonOperation.GREATER_OR_EQUAL, size, build.binary(MUL, wider, 2**limits.nmant))
        spacing = build.select(fits, wider, spacing)
    return build.binary(MUL, build.unary(UnaryOperation.ROUND, build.binary(DIV, x, spacing)), spacing)


def to_small_integer(build: Builder, x: Tensor, dtype: DType) -> Narrow:
    """From integers of 8 bits, saturating."""
    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    return Narrow(build.clamp(x, limits.min, limits.max), dtype)
