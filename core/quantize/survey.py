"""Looks at the values that the float model's tensors take."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..errors import InputError
from ..graph import Tensor
from ..tensor import FLOAT32, FLOAT64, Array
from .region import IntegerRegion
from .running import Progress, Sample, runner, tracked

FEWEST_TO_TRUST = 4


class ChannelRanges:
    """What the samples show of each channel of a tensor, along its last axis. Zero is always within its ends."""

    def __init__(self, channels: int) -> None:
        self.low = np.zeros(channels)
        self.high = np.zeros(channels)
        self._count = 0
        self._sums = np.zeros((3, channels))
        """Over the samples: of the channel's mean, of its peak, and of the square of that."""

    def add(self, values: Array) -> None:
        rows = values.reshape(-1, math.prod(values.shape[-2:]))  # NumPy is slow to reduce short rows.
        low, high, mean = (
            reduce(reduce(rows, axis=0).reshape(-1, len(self.low)), axis=0).astype(FLOAT64)
            for reduce in (np.min, np.max, np.mean)
        )
        self.low = np.minimum(self.low, low)
        self.high = np.maximum(self.high, high)
        peak = np.maximum(-low, high)
        self._sums += [mean, peak, peak**2]
        self._count += 1

    @property
    def mean(self) -> Array:
        return np.asarray(self._sums[0] / self._count)

    def doubts(self) -> tuple[Array, float]:
        """How much peaks vary from sample to sample, as a share of their size, up to 1: in each channel, and in all.

        An edge detector has much the same peak on every picture. A detector of dogs may not have met one yet.
        """
        _, peaks, squares = self._sums / self._count
        variances = np.maximum(squares - peaks**2, 0) if self._count >= FEWEST_TO_TRUST else peaks**2
        with np.errstate(all="ignore"):
            return np.fmin(np.sqrt(variances) / peaks, 1), float(np.fmin(np.sqrt(variances.sum() / (peaks @ peaks)), 1))


class Survey:
    """Runs the float model for all the tensors of a region whose ranges matter."""

    def __init__(self, region: IntegerRegion, samples: Sequence[Sample], progress: Progress) -> None:
        self._tensors = [tensor for tensor in region.tensors if not region.is_only_clamped(tensor)]
        self._run = runner(region.graph.arguments, self._tensors, 2 * len(samples))
        self._samples = samples
        self._progress = progress

    def values(self, stage: str) -> Iterator[tuple[Tensor, Array]]:
        """Each tensor's values, for one sample after another."""
        for sample in tracked(self._samples, stage, self._progress):
            for tensor, values in zip(self._tensors, self._run(sample), strict=True):
                yield tensor, np.atleast_1d(values).astype(FLOAT32, copy=False)

    def extents(self) -> dict[Tensor, ChannelRanges]:
        extents = {tensor: ChannelRanges(channels(tensor)) for tensor in self._tensors}
        for tensor, values in self.values("Measuring ranges"):
            with np.errstate(all="ignore"):
                extents[tensor].add(values)
            if not np.isfinite(extents[tensor].mean).all():
                raise InputError(
                    f"the float model computes NaN or infinity in {tensor.producer} from these samples. "
                    "Check that they are scaled as the model expects"
                )
        return extents


def channels(tensor: Tensor) -> int:
    return tensor.shape[-1] if tensor.shape else 1
