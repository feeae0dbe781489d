"""Chooses each tensor's range, by weighing what clipping would lose against what coarser steps would."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..graph import Node, Tensor
from ..layers import Activation, ActivationFunction, Softmax
from ..tensor import FLOAT32, FLOAT64, UINT32, Array, DType, Encoding, Quantization
from .region import IntegerRegion
from .running import applied
from .survey import ChannelRanges, Survey

CLIPPING_WEIGHT = 1.5
"""Errors of rounding tend to cancel in later sums, and those of clipping to add up."""
EXIT_CLIPPING_WEIGHT = 1000
"""Among results, such as the scores of classes, the rare large ones matter most."""
EXIT_HEADROOM = 1.1
SURE_LOGIT = 4.0
"""A score must be able to come near 0 and 1, even if the samples hold nothing that it detects."""
LARGER_SHARE = 0.1
"""How many of the inputs to come are expected to give larger values than the samples do."""
WIDE_HEADROOM = 4
"""16 bits have steps to spare for values beyond those of the samples."""
SMALLEST_SCALE = 2.0**-40
"""Products of two scales must stay ordinary float32 numbers."""

_SHARES = 2 ** -(np.arange(96) / 12)
"""The candidates for each end of a range, as shares of the furthest value."""
_DROPPED_BITS = 17
_SIGMOID = Activation(ActivationFunction.SIGMOID)

Range: TypeAlias = tuple[float, float]


def encoding_of(bounds: Range, dtype: DType) -> Encoding:
    """8 bits have a zero point; 16 bits are symmetric, as in TfLite and TOSA."""
    (low, high), limits = bounds, np.iinfo(dtype)
    if low == high:
        high = 1.0
    if dtype.itemsize > 1:
        return Encoding(dtype, Quantization.of(max(WIDE_HEADROOM * max(-low, high) / limits.max, SMALLEST_SCALE)))
    scale = max((high - low) / 255, SMALLEST_SCALE)
    return Encoding(dtype, Quantization.of(scale, limits.min + round(-low / scale)))


class _Histogram:
    """Counts values by the leading bits of their float32 form, so it needs no bounds beforehand."""

    def __init__(self) -> None:
        self.counts = np.zeros(2 ** (32 - _DROPPED_BITS), FLOAT32)
        self._ends: list[Range] = []

    def add(self, values: Array) -> None:
        self.counts += np.bincount(values.ravel().view(UINT32) >> _DROPPED_BITS, minlength=len(self.counts))
        self._ends.append((min(0, float(values.min())), max(0, float(values.max()))))

    def expected(self, doubt: float) -> tuple[Array, Array]:
        """Values and their shares, on other samples. Some will be larger, the more so the more these differ."""
        (used,) = self.counts.nonzero()
        middles = (used << _DROPPED_BITS | 1 << _DROPPED_BITS - 1).astype(UINT32).view(FLOAT32)
        lows, highs = np.array(self._ends).T
        values = np.append(middles.clip(lows.min(), highs.max()), [lows.min(), highs.max()])
        shares = np.append(self.counts[used] / self.counts.sum(dtype=FLOAT64), [0, 0])
        stretched = (values * (1 + doubt)).clip(-_bound(-lows), _bound(highs))
        return np.append(values, stretched), np.outer([1 - LARGER_SHARE, LARGER_SHARE], shares).ravel()


def _bound(peaks: Array) -> float:
    """A peak that many samples reach exactly is a bound, as that of pixels or of a clamp is."""
    return float(peaks.max()) if np.sum(peaks == peaks.max()) > max(1, len(peaks) // 4) else np.inf


@dataclass(frozen=True)
class _Use:
    """Values, as one layer sees them. An activation may flatten some, whose errors then do not matter."""

    values: Array
    shares: Array
    activation: Activation | None
    is_exit: bool

    def errors(self, lows: Array, highs: Array) -> Array:
        """The mean square error for each pair of ends, as a share of the variance."""
        values, shares = self.values, self.shares
        seen = self._seen(values)
        below = (values < lows[:, None]) * (seen - self._seen(lows)[:, None]) ** 2 @ shares
        above = (values > highs[:, None]) * (seen - self._seen(highs)[:, None]) ** 2 @ shares
        nudge = max(highs[0] - lows[0], SMALLEST_SCALE) / 512
        slopes = (self._seen(values + nudge) - self._seen(values - nudge)) / (2 * nudge)
        rounded = (slopes**2 * (abs(values) > SMALLEST_SCALE)) @ shares
        steps = (highs - lows[:, None]) / 255
        weight = EXIT_CLIPPING_WEIGHT if self.is_exit else CLIPPING_WEIGHT
        variance = max((seen - seen @ shares) ** 2 @ shares, 1e-6 * seen**2 @ shares, SMALLEST_SCALE**2)
        return np.asarray((weight * (below[:, None] + above) + rounded * steps**2 / 12) / variance)

    def _seen(self, values: Array) -> Array:
        return applied(self.activation, values) if self.activation else values


def choose_ranges(
    region: IntegerRegion,
    survey: Survey,
    extents: Mapping[Tensor, ChannelRanges],
    gains: Mapping[Tensor, Array],
    dtype: DType,
) -> dict[Tensor, Range]:
    """The range of each tensor of the region, once it is multiplied by its gains."""
    readers = {tensor: _final_readers(region, tensor) for tensor in region.tensors}
    histograms = {tensor: _Histogram() for tensor in region.tensors if readers[tensor]}
    for tensor, values in survey.values("Choosing ranges"):
        if tensor in histograms:
            histograms[tensor].add(values * gains[tensor])
    uses = defaultdict(list)
    for tensor, histogram in histograms.items():
        expected = histogram.expected(extents[tensor].doubts()[1])
        for reader in readers[tensor]:
            activation = reader.layer if reader and isinstance(reader.layer, Activation) else None
            is_exit = reader not in region.nodes or tensor.value is not None or _gives_result(region, reader)
            uses[region.scale_groups.leader(tensor)].append(_Use(*expected, activation, is_exit))
    makers = defaultdict(list)
    for tensor in region.tensors:
        if tensor.producer and not region.keeps_scale(tensor.producer):
            makers[region.scale_groups.leader(tensor)].append(tensor.producer)
    ranges = {group: _range_for(own, makers[group], dtype) for group, own in uses.items()}
    return {tensor: ranges[region.scale_groups.leader(tensor)] for tensor in region.tensors}


def _final_readers(region: IntegerRegion, tensor: Tensor) -> list[Node | None]:
    """The layers that compute on its integers, as opposed to handing them on. None is the graph's end."""
    is_integer = tensor.producer in region.nodes or tensor in region.ends
    readers = [reader for reader in region.readers[tensor] if is_integer or reader in region.nodes]
    return [reader for reader in readers if not region.keeps_scale(reader)] if readers else [None]


def _gives_result(region: IntegerRegion, node: Node | None) -> bool:
    """Whether it is a last activation or softmax, which is in the region only if the ends are integers."""
    return node is not None and node.output in region.ends and node not in region.products


def _range_for(uses: list[_Use], makers: list[Node], dtype: DType) -> Range:
    """A result must have room for more than the samples gave. Probabilities get the range that TfLite fixes."""
    low, high = _best_range(uses, dtype)
    if not (makers and any(use.is_exit for use in uses)):
        return low, high
    if all(isinstance(node.layer, Softmax) or node.layer == _SIGMOID for node in makers):
        return 0, 255 / 256
    if any(use.is_exit and use.activation == _SIGMOID for use in uses):
        low, high = min(low, -SURE_LOGIT), max(high, SURE_LOGIT)
    return EXIT_HEADROOM * low, EXIT_HEADROOM * high


def _best_range(uses: list[_Use], dtype: DType) -> Range:
    lows = min(use.values.min() for use in uses) * _SHARES
    highs = max(use.values.max() for use in uses) * _SHARES
    if dtype.itemsize > 1:
        return lows[0], highs[0]
    errors = np.sum([use.errors(lows, highs) for use in uses], axis=0)
    low, high = np.unravel_index(errors.argmin(), errors.shape)
    return lows[low], highs[high]
