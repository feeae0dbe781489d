"""Shorthands that change how a tensor is stored."""

from ...graph import Tensor
from ...layers import BinaryOperation, Builder, Cast
from ...tensor import FLOAT32, FLOAT64, DType, Encoding, Quantization, TensorInfo


def cast(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    return x if x.info.encoding == Encoding(dtype) else build.add(Cast(Encoding(dtype)), x)


def widened(build: Builder, x: Tensor) -> Tensor:
    return x if x.info.dtype == FLOAT64 else build.convert(x, Encoding(FLOAT32))


def centred(build: Builder, x: Tensor, dtype: DType) -> Tensor:
    """Stored values less their zero point, as floats."""
    if not x.info.quantization or not any(x.info.quantization.zero_points):
        return cast(build, x, dtype)
    zero_points = Tensor.constant(x.info.quantization.along(x.info.rank)[1].astype(dtype))
    return build.binary(BinaryOperation.SUB, cast(build, x, dtype), zero_points)


def round_steps(build: Builder, steps: Tensor, output: TensorInfo) -> Tensor:
    """Stores float32 counts of the output's steps."""
    if output.quantization:
        steps = build.convert(steps, Encoding(output.dtype, Quantization.of(1, output.zero_point)))
    return build.add(Cast(output.encoding), steps)
