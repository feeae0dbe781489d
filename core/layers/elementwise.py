"""Layers whose every output element depends on one element of each input, with NumPy's broadcasting.

Plain integers wrap, and their division by zero gives 0.
"""

import math
from dataclasses import dataclass
from enum import Enum
from typing import Self

from ..errors import LayerError
from ..layer import Layer
from ..tensor import BOOL, COMPLEX64, FLOAT32, DType, Encoding, TensorInfo
from .checks import broadcast, check_alike, check_real, check_same_encoding


@dataclass(frozen=True)
class Elementwise(Layer):
    """Indifferent to layout: transposing all of its inputs transposes its output."""


class ActivationFunction(Enum):
    BOUNDED_RELU = "BoundedReLu"
    """Clamps to [b, a], as in Arm NN. Plain ReLu has an infinite a."""
    LINEAR = "Linear"
    """a * x + b."""
    LEAKY_RELU = "LeakyReLu"
    """a * x below zero."""
    ELU = "Elu"
    """a * (exp(x) - 1) below zero."""
    SIGMOID = "Sigmoid"
    TANH = "TanH"
    SOFT_RELU = "SoftReLu"
    HARD_SWISH = "HardSwish"
    GELU = "Gelu"
    GELU_TANH = "GeluTanH"
    SILU = "SiLu"


@dataclass(frozen=True)
class Activation(Elementwise):
    """A nonlinearity on real values. Only the first four functions have parameters."""

    function: ActivationFunction
    a: float = 0.0
    b: float = 0.0

    converts = True

    @classmethod
    def clamp(cls, low: float = -math.inf, high: float = math.inf) -> Self:
        return cls(ActivationFunction.BOUNDED_RELU, a=high, b=low)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """(low, high), if all that it does is clamp."""
        return (self.b, self.a) if self.function is ActivationFunction.BOUNDED_RELU else None

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_real(x)
        if math.isnan(self.a) or math.isnan(self.b):
            raise LayerError(f"the parameters of {self.function.value} are {self.a} and {self.b}")
        return x.with_shape(x.shape)


class UnaryOperation(Enum):
    ABS = "Abs"
    NEG = "Neg"
    SIGN = "Sign"
    FLOOR = "Floor"
    CEIL = "Ceil"
    ROUND = "Round"
    """Halves go to even."""
    SQRT = "Sqrt"
    RSQRT = "Rsqrt"
    EXP = "Exp"
    LOG = "Log"
    ERF = "Erf"
    SIN = "Sin"
    COS = "Cos"
    TAN = "Tan"
    ASIN = "Asin"
    ACOS = "Acos"
    ATAN = "Atan"
    SINH = "Sinh"
    COSH = "Cosh"
    ASINH = "Asinh"
    ACOSH = "Acosh"
    ATANH = "Atanh"
    LOGICAL_NOT = "LogicalNot"


@dataclass(frozen=True)
class ElementwiseUnary(Elementwise):
    """A function of one value. Abs, Neg and Sign also take plain integers."""

    operation: UnaryOperation

    converts = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        if self.operation is UnaryOperation.LOGICAL_NOT:
            _check_boolean(x)
        elif not (
            x.is_plain_integer and self.operation in (UnaryOperation.ABS, UnaryOperation.NEG, UnaryOperation.SIGN)
        ):
            check_real(x)
        return x.with_shape(x.shape)


class BinaryOperation(Enum):
    ADD = "Add"
    SUB = "Sub"
    MUL = "Mul"
    DIV = "Div"
    """Plain integers are truncated towards zero."""
    MAXIMUM = "Maximum"
    MINIMUM = "Minimum"
    SQUARED_DIFFERENCE = "SqDiff"
    POWER = "Power"
    FLOOR_DIV = "FloorDiv"
    FLOOR_MOD = "FloorMod"
    """The remainder with the divisor's sign."""
    TRUNCATE_MOD = "TruncateMod"
    """The remainder with the dividend's sign."""
    ATAN2 = "Atan2"
    PRELU = "Prelu"
    """x where it is not negative, else x * y."""
    BITWISE_AND = "BitwiseAnd"
    BITWISE_OR = "BitwiseOr"
    BITWISE_XOR = "BitwiseXor"
    SHIFT_LEFT = "ShiftLeft"
    SHIFT_RIGHT = "ShiftRight"
    """Signed types keep their sign. Either shift by a count outside the type's width moves every bit out."""

    @property
    def is_bitwise(self) -> bool:
        return self.value.startswith(("Bitwise", "Shift"))


@dataclass(frozen=True)
class ElementwiseBinary(Elementwise):
    """Arithmetic on two tensors."""

    operation: BinaryOperation

    converts = True

    def infer(self, x: TensorInfo, y: TensorInfo) -> TensorInfo:
        check_alike(x, y)
        if self.operation is BinaryOperation.ATAN2:
            check_real(x)
        if not (x.is_plain_integer or (x.is_real and not self.operation.is_bitwise)) or y.is_per_axis:
            raise LayerError(f"{self.operation.value} does not take {x.encoding} and {y.encoding}")
        return x.with_shape(broadcast(x.shape, y.shape))


class ComparisonOperation(Enum):
    EQUAL = "Equal"
    NOT_EQUAL = "NotEqual"
    GREATER = "Greater"
    GREATER_OR_EQUAL = "GreaterOrEqual"
    LESS = "Less"
    LESS_OR_EQUAL = "LessOrEqual"


@dataclass(frozen=True)
class Comparison(Elementwise):
    """Compares real values, plain integers or booleans."""

    operation: ComparisonOperation

    def infer(self, x: TensorInfo, y: TensorInfo) -> TensorInfo:
        check_alike(x.with_shape(x.shape), y.with_shape(y.shape))
        if x.dtype == COMPLEX64:
            raise LayerError("complex numbers cannot be compared")
        return TensorInfo(broadcast(x.shape, y.shape), BOOL)


class LogicalOperation(Enum):
    AND = "LogicalAnd"
    OR = "LogicalOr"


@dataclass(frozen=True)
class LogicalBinary(Elementwise):
    """Combines booleans. Exclusive or is a Comparison."""

    operation: LogicalOperation

    def infer(self, x: TensorInfo, y: TensorInfo) -> TensorInfo:
        _check_boolean(x, y)
        return x.with_shape(broadcast(x.shape, y.shape))


@dataclass(frozen=True)
class Select(Elementwise):
    """x where the condition holds, else y."""

    def infer(self, condition: TensorInfo, x: TensorInfo, y: TensorInfo) -> TensorInfo:
        _check_boolean(condition)
        check_same_encoding(x, y)
        return x.with_shape(broadcast(condition.shape, x.shape, y.shape))


@dataclass(frozen=True)
class Cast(Elementwise):
    """Converts stored values, whatever they stand for; to the same storage type, it only changes their meaning.

    Integers wrap. Floats become integers by truncation, saturating, with NaN as 0.
    """

    to: Encoding

    def infer(self, x: TensorInfo) -> TensorInfo:
        if x.dtype == COMPLEX64 and self.to.dtype != COMPLEX64:
            raise LayerError(f"complex numbers cannot be cast to {self.to.dtype}")
        return x.with_encoding(self.to)


@dataclass(frozen=True)
class Quantize(Elementwise):
    """Stores real values, float or already quantized, under a quantization."""

    to: Encoding

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_real(x)
        if self.to.quantization is None:
            raise LayerError(f"the output of {self.to.dtype} has no scale and zero point")
        return x.with_encoding(self.to)


@dataclass(frozen=True)
class Dequantize(Elementwise):
    """Gives quantized values, or narrow floats, as floats."""

    dtype: DType = FLOAT32

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_real(x)
        output = TensorInfo(x.shape, self.dtype)
        check_real(output)
        return output


def _check_boolean(*infos: TensorInfo) -> None:
    for info in infos:
        if info.dtype != BOOL:
            raise LayerError(f"the input must be boolean, not {info.dtype}")
