"""The Fourier transform, and complex numbers."""

import numpy as np

from ...layers import FourierTransform, JoinComplex, SplitComplex
from ...tensor import COMPLEX64, FLOAT64, Array
from .interpreter import on_real_values


@on_real_values(FourierTransform)
def fourier_transform(layer: FourierTransform, x: Array) -> Array:
    signal = np.ascontiguousarray(x, FLOAT64)
    signal = signal.view(np.complex128) if x.shape[-1] == 2 else signal
    transform = np.fft.ifft if layer.inverse else np.fft.fft
    return split_complex(SplitComplex(), transform(signal[..., 0], axis=layer.axis))


@on_real_values(SplitComplex)
def split_complex(layer: SplitComplex, x: Array) -> Array:
    return np.stack([x.real, x.imag], -1)


@on_real_values(JoinComplex)
def join_complex(layer: JoinComplex, x: Array) -> Array:
    return np.ascontiguousarray(x).view(COMPLEX64)[..., 0]
