"""Layers that sum up each window of a channel."""

from dataclasses import dataclass
from enum import Enum
from typing import ClassVar

import numpy as np

from ..tensor import COMPLEX64, Array, Shape, TensorInfo
from .checks import check_real
from .window import Padding, Sliding


class PoolingAlgorithm(Enum):
    MAX = "Max"
    AVERAGE = "Average"
    L2 = "L2"
    """The root of the mean square."""


@dataclass(frozen=True)
class Pooling(Sliding):
    """Padding never wins a maximum; with `count_padding` it counts in a mean. A window of only padding gives 0."""

    algorithm: PoolingAlgorithm
    window: Shape
    count_padding: bool = False
    ceil: bool = False

    converts = True
    dimensions: ClassVar[int] = 2

    def infer(self, x: TensorInfo) -> TensorInfo:
        batch, *sizes, channels = x.shape_of_rank(self.dimensions + 2)
        if self.algorithm is not PoolingAlgorithm.MAX or x.dtype == COMPLEX64:
            check_real(x)
        # The window's rank is checked against the strides, and theirs here against the input.
        TensorInfo(self.window, x.dtype).shape_of_rank(self.dimensions, "window")
        return x.with_shape((batch, *self.positions(tuple(sizes), self.window, self.ceil), channels))

    def counts(self, sizes: Shape, with_padding: bool) -> Array:
        """For each position of the window, how many of its taps fall on the input (or on its padding too)."""
        counts = np.ones((), np.int64)
        for axis, positions in enumerate(self.positions(sizes, self.window, self.ceil)):
            (before, after), gap = self.padding[axis], self.dilation[axis]
            low, high = (-before, sizes[axis] + after) if with_padding else (0, sizes[axis])
            starts = np.arange(positions) * self.stride[axis] - before
            first, end = (np.clip(-((starts - edge) // gap), 0, self.window[axis]) for edge in (low, high))
            counts = np.multiply.outer(counts, end - first)
        return counts


@dataclass(frozen=True)
class Pooling2d(Pooling):
    """Pools an NHWC tensor."""


@dataclass(frozen=True, kw_only=True)
class Pooling3d(Pooling):
    """Pools an NDHWC tensor."""

    stride: Shape = (1, 1, 1)
    dilation: Shape = (1, 1, 1)
    padding: Padding = ((0, 0), (0, 0), (0, 0))
    dimensions = 3
