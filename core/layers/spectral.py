"""The Fourier transform. Layers compute on complex numbers as pairs of floats along a last axis."""

from dataclasses import dataclass

from ..errors import LayerError
from ..layer import Layer
from ..tensor import COMPLEX64, FLOAT32, TensorInfo


@dataclass(frozen=True)
class FourierTransform(Layer):
    """The discrete transform along an axis, of pairs or of reals (a last axis of 1). The inverse divides by n."""

    axis: int
    inverse: bool = False
    one_sided: bool = False
    """Whether the spectrum ends at its middle. For real signals the rest only mirrors it."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        if not (x.is_float and 0 <= self.axis < x.rank - 1 and x.shape[-1] in (1, 2)):
            raise LayerError(f"axis {self.axis} of {x} is not a signal of floats with a last axis of 1 or 2")
        shape = [*x.shape[:-1], 2]
        if self.one_sided:
            shape[self.axis] = shape[self.axis] // 2 + 1 if shape[self.axis] else 0
        return x.with_shape(tuple(shape))


@dataclass(frozen=True)
class SplitComplex(Layer):
    """Complex numbers as pairs of their real and imaginary parts."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        if x.dtype != COMPLEX64:
            raise LayerError(f"the input must be complex64, not {x.dtype}")
        return TensorInfo((*x.shape, 2), FLOAT32)


@dataclass(frozen=True)
class JoinComplex(Layer):
    """The inverse of SplitComplex."""

    def infer(self, x: TensorInfo) -> TensorInfo:
        if x.dtype != FLOAT32 or x.shape[-1:] != (2,):
            raise LayerError(f"the input must be float32 with a last axis of 2, not {x}")
        return TensorInfo(x.shape[:-1], COMPLEX64)
