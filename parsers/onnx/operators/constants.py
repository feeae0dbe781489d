"""Operators whose values are known while parsing."""

import math

import numpy as np

from ....core.errors import FormatError
from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation
from ....core.tensor import FLOAT32, FLOAT64, INT64
from ...selecting import stepped, steps_between
from ..operator import MICROSOFT, Operator, handles, known_value
from ..tensors import check_generated
from ..values import Value, as_value
from .common import SUB, cast, constant, coordinates, filled


@handles("Constant")
def literal(op: Operator, build: Builder) -> Value:
    match name := next(iter(op.attributes), "value"):
        case "value_int" | "value_ints":
            return constant(op.integers(name) if name.endswith("s") else op.integer(name))
        case "value_float" | "value_floats":
            return constant(op.reals(name) if name.endswith("s") else op.real(name), FLOAT32)
        case "value_string" | "value_strings":
            return as_value(np.array(op.texts(name) if name.endswith("s") else op.text(name), object))
    return as_value(op.array(name if name == "sparse_value" else "value"))


@handles("ConstantOfShape")
def constant_of_shape(op: Operator, build: Builder) -> Tensor:
    value = op.array("value") if op.has("value") else np.zeros((), FLOAT32)
    return filled(build, op.sizes("shape", input=0), value.reshape(()), value.dtype)


@handles("Range")
@handles("Range", domain=MICROSOFT)
def number_range(op: Operator, build: Builder) -> Tensor:
    op.ignore("stash_type")  # Floats are counted in float64, which is never worse.
    first = op.input()
    wide = FLOAT64 if first.info.is_float else INT64
    given = (*op.inputs(2), op.optional(2) or constant(1))
    if not all(tensor.is_static for tensor in given):
        return cast(build, _open_range(op, build, *(cast(build, tensor, wide) for tensor in given)), first.info.dtype)
    start, limit, delta = (known_value(tensor, "range").astype(wide).item() for tensor in given)
    if not delta:
        raise FormatError("its delta must not be 0")
    count = max(0, math.ceil((limit - start) / delta) if first.info.is_float else -((start - limit) // delta))
    check_generated(count)
    return constant(start + np.arange(count) * delta, first.info.dtype)


def _open_range(op: Operator, build: Builder, *given: Tensor) -> Tensor:
    start, limit, delta = (build.reshape(tensor, ()) for tensor in given)
    count = steps_between(build, start, limit, delta, op.name)
    return stepped(build, start, delta, count if count >= 0 else 0)


@handles("EyeLike")
def eye_like(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    shape = x.info.shape_of_rank(2)
    diagonals = build.binary(SUB, coordinates(shape, 1), coordinates(shape, 0))
    ones = build.compare(ComparisonOperation.EQUAL, diagonals, op.integer("k", 0))
    return cast(build, ones, op.dtype("dtype", x.info.dtype))


@handles("MelWeightMatrix")
def mel_weight_matrix(op: Operator, build: Builder) -> Tensor:
    """A triangle for each band, with its corners on whole bins."""
    bands, length, rate = (op.integer(name, input=i) for i, name in enumerate(("bands", "DFT length", "sample rate")))
    check_generated(length // 2 + 1, bands + 2)
    lowest, highest = (2595 * math.log10(1 + op.real("edge", input=index) / 700) for index in (3, 4))
    mels = lowest + np.arange(bands + 2) * (highest - lowest) / (bands + 2)
    corners = (length + 1) * 700 * (10 ** (mels / 2595) - 1) // rate
    bins, left, peak, right = np.arange(length // 2 + 1)[:, None], corners[:-2], corners[1:-1], corners[2:]
    rising, falling = (bins - left) / np.maximum(peak - left, 1), (right - bins) / np.maximum(right - peak, 1)
    weights = np.where(bins < peak, rising, falling)
    return constant(np.where(bins == peak, 1, weights.clip(0)), op.dtype("output_datatype", FLOAT32))
