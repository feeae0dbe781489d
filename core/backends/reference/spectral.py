"""The Fourier transform, and complex numbers."""

import numpy as np

from ...layers import FourierTransform, JoinComplex, SplitComplex
from ...tensor import COMPLEX64, FLOAT64, Array
from .interpreter import on_real_values


@on_real_values(FourierTransform)
def fourier_transform(layer: FourierTransform, x: Array) -> Array:
    signal = np.ascontiguousarray(x, FLOAT64)
    is_real = x.shape[-1] == 1
    if is_real and layer.one_sided and not layer.inverse:
        return _pairs(np.fft.rfft(signal[..., 0], axis=layer.axis))
    transform = np.fft.ifft if layer.inverse else np.fft.fft
    spectrum = _pairs(transform((signal if is_real else signal.view(np.complex128))[..., 0], axis=layer.axis))
    return spectrum.take(range(x.shape[layer.axis] // 2 + 1), layer.axis) if layer.one_sided else spectrum


@on_real_values(SplitComplex)
def split_complex(layer: SplitComplex, x: Array) -> Array:
    return _pairs(x)


@on_real_values(JoinComplex)
def join_complex(layer: JoinComplex, x: Array) -> Array:
    return np.ascontiguousarray(x).view(COMPLEX64)[..., 0]


def _pairs(x: Array) -> Array:
    return np.ascontiguousarray(x[..., None]).view(x.real.dtype)
