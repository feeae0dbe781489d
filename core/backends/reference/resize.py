"""Image scaling."""

import numpy as np

from ...layers import Resize, ResizeMethod
from ...tensor import Array
from .interpreter import on_real_values


@on_real_values(Resize)
def resize(layer: Resize, x: Array) -> Array:
    (top, bottom, down), (left, right, across) = map(layer.samples, x.shape[1:3], layer.size)
    if layer.method is ResizeMethod.NEAREST:
        return x[:, top[:, None], left]
    upper, lower = (_blend(x[:, rows, left], x[:, rows, right], across) for rows in (top[:, None], bottom[:, None]))
    return _blend(upper, lower, down[:, None])


def _blend(low: Array, high: Array, fractions: Array) -> Array:
    shares = fractions[..., None].astype(low.dtype)
    return np.where(low == high, low, low * (1 - shares) + high * shares)
