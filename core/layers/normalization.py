"""Layers that rescale values by statistics, of a row, an image or a neighbourhood. Channels are the last axis."""

import math
from dataclasses import dataclass

from ..errors import LayerError
from ..graph import Tensor
from ..tensor import FLOAT32, FLOAT64, Encoding, TensorInfo
from .builder import Builder
from .checks import check_axes, check_real
from .composite import Composite
from .elementwise import BinaryOperation, UnaryOperation
from .pooling import Pooling2d, PoolingAlgorithm
from .reduction import ReduceOperation, Softmax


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


@dataclass(frozen=True)
class InstanceNormalization(Composite):
    """As LayerNormalization, over each channel of each image. Gamma and beta may also be scalars, as in Arm NN."""

    epsilon: float

    converts = True

    def infer(self, x: TensorInfo, gamma: TensorInfo, beta: TensorInfo) -> TensorInfo:
        if x.rank < 3:
            raise LayerError(f"the shape {list(x.shape)} has no spatial axis")
        check_real(gamma, beta)
        _check_channels(x, *(parameter for parameter in (gamma, beta) if parameter.rank))
        return x.with_shape(x.shape)

    def expand(self, build: Builder, *inputs: Tensor) -> Tensor:
        x, gamma, beta = widened(build, *inputs)
        standard = standardized(build, x, list(range(1, x.info.rank - 1)), self.epsilon)
        return build.binary(BinaryOperation.ADD, build.binary(BinaryOperation.MUL, standard, gamma), beta)


@dataclass(frozen=True)
class L2Normalization(Composite):
    """x / sqrt(max(sum of squares, epsilon)), along the last axis."""

    epsilon: float = 1e-12

    converts = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_axes([x.rank - 1], x)
        check_real(x)
        return x.with_shape(x.shape)

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        (x,) = widened(build, x)
        squares = build.reduce(ReduceOperation.SUM, build.binary(BinaryOperation.MUL, x, x), [-1])
        factor = build.unary(UnaryOperation.RSQRT, build.binary(BinaryOperation.MAXIMUM, squares, self.epsilon))
        return build.binary(BinaryOperation.MUL, x, factor)


@dataclass(frozen=True)
class Normalization(Composite):
    """Local response normalization: x * (k + alpha * sum of squares) ** -beta.

    The sum runs `across` a window of channels, or else over a square of pixels within one channel of an NHWC tensor.
    A window of even size reaches further after its centre than before it.
    """

    size: int
    alpha: float
    beta: float
    k: float
    across: bool = True

    converts = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_axes([x.rank - 1], x)
        check_real(x)
        if self.size < 1:
            raise LayerError(f"the window's size is {self.size}, but must be at least 1")
        return x.with_shape(x.shape if self.across else x.shape_of_rank(4))

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        (x,) = widened(build, x)
        squares = build.binary(BinaryOperation.MUL, x, x)
        if self.across:
            squares = build.reshape(squares, (math.prod(x.shape[:-1]), 1, x.shape[-1], 1))
        # A window need not reach further than the input does.
        reaches = [max(0, size - 1) for size in squares.shape[1:3]]
        padding = tuple((min((self.size - 1) // 2, reach), min(self.size // 2, reach)) for reach in reaches)
        window = tuple(before + 1 + after for before, after in padding)
        means = build.add(Pooling2d(PoolingAlgorithm.AVERAGE, window, count_padding=True, padding=padding), squares)
        scaled = build.binary(BinaryOperation.MUL, build.reshape(means, x.shape), self.alpha * math.prod(window))
        factor = build.binary(BinaryOperation.POWER, build.binary(BinaryOperation.ADD, scaled, self.k), -self.beta)
        return build.binary(BinaryOperation.MUL, x, factor)


@dataclass(frozen=True)
class LogSoftmax(Composite):
    """The logarithm of Softmax, computed so that it stays finite where that underflows."""

    axis: int
    beta: float = 1.0

    converts = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        return Softmax(self.axis, self.beta).infer(x)

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        (x,) = widened(build, x)
        x = build.binary(BinaryOperation.SUB, x, build.reduce(ReduceOperation.MAX, x, [self.axis]))
        if self.beta != 1:
            x = build.binary(BinaryOperation.MUL, x, self.beta)
        sums = build.reduce(ReduceOperation.SUM, build.unary(UnaryOperation.EXP, x), [self.axis])
        return build.binary(BinaryOperation.SUB, x, build.unary(UnaryOperation.LOG, sums))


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
