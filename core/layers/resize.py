"""Image scaling."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from ..errors import LayerError
from ..layer import Layer
from ..tensor import FLOAT32, INT32, INT64, Array, Shape, TensorInfo
from .checks import check_real


class ResizeMethod(Enum):
    NEAREST = "NearestNeighbor"
    BILINEAR = "Bilinear"


@dataclass(frozen=True)
class Resize(Layer):
    """Scales an NHWC tensor to `size` (height, width), placing samples as TensorFlow does.

    Bilinear blends as low * (1 - fraction) + high * fraction, across the width and then the height. Two equal samples
    give that very value, so a flat region stays flat and an infinity is never multiplied by zero.
    """

    size: Shape
    method: ResizeMethod
    align_corners: bool = False
    half_pixel_centers: bool = False

    converts = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        batch, height, width, channels = x.shape_of_rank(4)
        if self.method is ResizeMethod.BILINEAR:
            check_real(x)
        if len(self.size) != 2 or any(size < 1 for size in (height, width, *self.size)):
            raise LayerError(f"a {height}x{width} image cannot be resized to {list(self.size)}")
        return x.with_shape((batch, *self.size, channels))

    def samples(self, old: int, new: int) -> tuple[Array, Array, Array]:
        """For each new index: the old ones below and above it, and the fraction of the way between them."""
        corners = self.align_corners and new > 1
        scale = np.float32(old - corners) / np.float32(new - corners)
        offset = np.float32(0.5 * self.half_pixel_centers)
        places = (np.arange(new, dtype=FLOAT32) + offset) * scale
        if self.method is ResizeMethod.NEAREST:
            places = np.floor(places + np.float32(0.5 * self.align_corners))
        else:
            places -= offset
        places = np.clip(places, 0, old - 1)
        # Bounded again as integers, since float32 rounds the last index of a very long axis upwards.
        low, high = (np.minimum(way(places).astype(INT64), old - 1).astype(INT32) for way in (np.floor, np.ceil))
        return low, high, places - np.floor(places)
