"""Image scaling."""

import numpy as np

from ...layers import Resize, ResizeMethod
from ...tensor import Array
from .interpreter import on_real_values


@on_real_values(Resize)
def resize(layer: Resize, x: Array) -> Array:
    for axis in (2, 1):
        below, above, fractions = layer.samples(x.shape[axis], layer.size[axis - 1])
        low = x.take(below, axis)
        if layer.method is ResizeMethod.BILINEAR:
            low += (x.take(above, axis) - low) * np.expand_dims(fractions, tuple(range(1, 4 - axis)))
        x = low
    return x
