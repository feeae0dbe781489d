"""Layers that rescale values by statistics, along the last axis or for each of its channels."""

from dataclasses import dataclass

from ..errors import LayerError
from ..graph import Tensor
from ..tensor import FLOAT32, FLOAT64, Encoding, TensorInfo
from .builder import Builder
from .checks import check_real
from .composite import Composite
from .elementwise import BinaryOperation, UnaryOperation
from .reduction import ReduceOperation


@dataclass(frozen=True)
class BatchNormalization(Composite):
    """(x - mean) / sqrt(variance + epsilon) * gamma + beta, with one of each for every channel of the last axis."""

    epsilon: float

    converts = True

    def infer(
        self, x: TensorInfo, mean: TensorInfo, variance: TensorInfo, beta: TensorInfo, gamma: TensorInfo
    ) -> TensorInfo:
        _check_channels(x, mean, variance, beta, gamma)
        return x.with_shape(x.shape)

    def expand(self, build: Builder, *inputs: Tensor) -> Tensor:
        x, mean, variance, beta, gamma = widened(build, *inputs)
        deviation = build.unary(UnaryOperation.SQRT, build.binary(BinaryOperation.ADD, variance, self.epsilon))
        factor = build.binary(BinaryOperation.DIV, gamma, deviation)
        scaled = build.binary(BinaryOperation.MUL, build.binary(BinaryOperation.SUB, x, mean), factor)
        return build.binary(BinaryOperation.ADD, scaled, beta)


@dataclass(frozen=True)
class LayerNormalization(Composite):
    """Brings each row of the last axis to mean 0 and variance 1, then multiplies by gamma and adds beta."""

    epsilon: float

    converts = True

    def infer(self, x: TensorInfo, gamma: TensorInfo, beta: TensorInfo) -> TensorInfo:
        _check_channels(x, gamma, beta)
        return x.with_shape(x.shape)

    def expand(self, build: Builder, *inputs: Tensor) -> Tensor:
        x, gamma, beta = widened(build, *inputs)
        scaled = build.binary(BinaryOperation.MUL, standardized(build, x, [-1], self.epsilon), gamma)
        return build.binary(BinaryOperation.ADD, scaled, beta)


def widened(build: Builder, *tensors: Tensor) -> list[Tensor]:
    """Real tensors in the float type that layers compute in, so that an expansion rounds only once."""
    wide = Encoding(FLOAT64 if tensors[0].info.dtype == FLOAT64 else FLOAT32)
    return [build.convert(tensor, wide) for tensor in tensors]


def standardized(build: Builder, x: Tensor, axes: list[int], epsilon: float) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) over some axes."""
    centred = build.binary(BinaryOperation.SUB, x, build.reduce(ReduceOperation.MEAN, x, axes))
    variance = build.reduce(ReduceOperation.MEAN, build.binary(BinaryOperation.MUL, centred, centred), axes)
    factor = build.unary(UnaryOperation.RSQRT, build.binary(BinaryOperation.ADD, variance, epsilon))
    return build.binary(BinaryOperation.MUL, centred, factor)


def _check_channels(x: TensorInfo, *parameters: TensorInfo) -> None:
    check_real(x, *parameters)
    for parameter in parameters:
        if x.rank == 0 or parameter.shape != x.shape[-1:]:
            raise LayerError(
                f"a parameter of shape {list(parameter.shape)} does not fit the channels of {list(x.shape)}"
            )
