"""To and from quantized values. The optimizer joins these with the layers between them."""

from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, ReduceOperation
from ....core.tensor import INTEGERS, UINT8, DType
from ..operator import MICROSOFT, Operator, handles
from ..tensors import element_type
from ..values import Value, widened_type
from .common import DIV, MAXIMUM, MINIMUM, SUB, cast
from .encodings import ScaleAndZero, stored_input
from .narrow import SMALL_INTEGERS, to_small_float, to_small_integer


@handles("DequantizeLinear")
@handles("DequantizeLinear", domain=MICROSOFT)
def dequantize_linear(op: Operator, build: Builder) -> Tensor:
    scaling = _scaling(op)
    return scaling.dequantize(build, stored_input(op, 0), op.dtype("output_dtype", scaling.scale.info.dtype))


@handles("QuantizeLinear")
@handles("QuantizeLinear", domain=MICROSOFT)
def quantize_linear(op: Operator, build: Builder) -> Value:
    scaling = _scaling(op)
    dtype = _quantized_type(op)
    saturate = op.flag("saturate", True)
    x = cast(build, op.input(), op.dtype("precision", scaling.scale.info.dtype))
    if dtype in INTEGERS:
        return scaling.quantize(build, x, dtype)
    if dtype.name in SMALL_INTEGERS:
        return to_small_integer(build, scaling.quantize(build, x, widened_type(dtype)), dtype)
    return to_small_float(build, scaling.moved(build, scaling.steps(build, x)), dtype, saturate)


@handles("DynamicQuantizeLinear")
def dynamic_quantize_linear(op: Operator, build: Builder) -> tuple[Tensor, Tensor, Tensor]:
    return quantize_dynamically(build, op.input())


def quantize_dynamically(build: Builder, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """uint8 values, and the scale and zero point that spread them over its whole range."""
    axes = range(x.info.rank)
    low = build.binary(MINIMUM, build.reduce(ReduceOperation.MIN, x, axes, keep_dims=False), 0)
    high = build.binary(MAXIMUM, build.reduce(ReduceOperation.MAX, x, axes, keep_dims=False), 0)
    span = build.binary(SUB, high, low)
    scale = build.select(build.compare(ComparisonOperation.NOT_EQUAL, span, 0), build.binary(DIV, span, 255), 1)
    zero_point = ScaleAndZero(scale, None).quantize(build, build.binary(SUB, 0, low), UINT8)
    return ScaleAndZero(scale, zero_point).quantize(build, x, UINT8), scale, zero_point


def _scaling(op: Operator) -> ScaleAndZero:
    return ScaleAndZero.at(op, 1, op.integer("axis", 1), op.integer("block_size", 0))


def _quantized_type(op: Operator) -> DType:
    code = op.integer("output_dtype", 0)
    if op.has(input=2):
        return op.input_type(2)
    return element_type(code) if code else UINT8
