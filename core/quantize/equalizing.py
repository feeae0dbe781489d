"""Evens out the channels of each tensor, which all have to share one scale.

A weak channel is amplified by the layer that makes it, and weakened again by the weights that read it. That works
across every layer for which f(g * x) = g * f(x). Each channel has a label, which is followed through such layers.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from .. import layers
from ..graph import Node, Tensor
from ..layers import ActivationFunction, BinaryOperation
from ..tensor import FLOAT32, INT32, Array
from .region import Groups, IntegerRegion, has_weights, is_clamp, only_moves, operands
from .running import applied
from .survey import ChannelRanges, channels

STRENGTH = 0.75
"""A channel gets this power of the gain that would fill the range. The rest is headroom, and spares the weights."""
MOST_ROOM = 256
"""A channel that seems weaker than this, or dead, may only not have met what it responds to."""

_PADDING = 0
"""The label of zeros, which any gain suits. Padding layers write it of themselves."""
_FIXED = 1
"""The label that all channels join whose gain must be 1."""


def gains(region: IntegerRegion, extents: Mapping[Tensor, ChannelRanges]) -> dict[Tensor, Array]:
    """What each tensor is multiplied by before it is stored, in a shape that broadcasts against it."""
    labels = _ChannelOrigins(region)
    by_channel = {tensor: labels.of(tensor) for tensor in extents if labels.go_by_channel(tensor)}
    lowest: dict[Tensor, float] = defaultdict(float)
    highest: dict[Tensor, float] = defaultdict(float)
    for tensor, extent in extents.items():
        group = region.scale_groups.leader(tensor)
        lowest[group] = min(lowest[group], extent.low.min())
        highest[group] = max(highest[group], extent.high.max())
    least = np.full(labels.count, np.inf)
    for tensor, own in by_channel.items():
        group = region.scale_groups.leader(tensor)
        np.minimum.at(least, own, _safe_gains(tensor, extents[tensor], lowest[group], highest[group]))
    least[[_PADDING, labels.groups.leader(_FIXED)]] = 1
    least[np.isinf(least)] = 1
    return {tensor: least.astype(FLOAT32)[labels.of(tensor)] for tensor in region.tensors}


def _safe_gains(tensor: Tensor, extent: ChannelRanges, low: float, high: float) -> Array:
    """Those with which each channel stays well within the range, and within the bounds of a clamp that made it."""
    layer = tensor.producer and tensor.producer.layer
    if isinstance(layer, layers.Activation) and layer.bounds:
        low, high = max(low, layer.bounds[0]), min(high, layer.bounds[1])
    with np.errstate(all="ignore"):
        room = np.fmax(1, np.fmin(np.fmin(abs(low / extent.low), abs(high / extent.high)), MOST_ROOM))
    own_doubts, doubt = extent.doubts()
    chosen = room ** (STRENGTH * (1 - np.maximum(own_doubts, doubt)))
    is_dead = extent.low == extent.high
    return np.where(is_dead, np.inf, chosen)


class _ChannelOrigins:
    """Gives each element of each tensor the label of the channel that it comes from."""

    def __init__(self, region: IntegerRegion) -> None:
        self.count = _FIXED + 1
        self.groups: Groups[int] = Groups()
        self._region = region
        self._labels: dict[Tensor, Array] = {}
        for tensor in region.tensors:
            if tensor.producer not in region.nodes:
                self._labels[tensor] = self._new(tensor, is_free=self._can_enter_amplified(tensor))
        for node in region.nodes:
            self._labels[node.output] = self._through(node)
        for tensor in filter(region.is_exit, region.tensors):
            if not self._can_leave_amplified(tensor):
                self._fix(tensor)
        self._leaders = np.array([self.groups.leader(label) for label in range(self.count)])

    def of(self, tensor: Tensor) -> Array:
        return np.asarray(self._leaders[self._labels[tensor]])

    def go_by_channel(self, tensor: Tensor) -> bool:
        return self._labels[tensor].shape == (channels(tensor),)

    def _can_enter_amplified(self, tensor: Tensor) -> bool:
        """It takes a float multiplication, which is worth it for features but not for the colours of a picture."""
        is_computed = tensor.producer is not None and not only_moves(tensor.producer)
        return is_computed and channels(tensor) > 4 and tensor not in self._region.ends

    def _can_leave_amplified(self, tensor: Tensor) -> bool:
        """Results never do: their channels are often classes, which the samples may not all show."""
        is_feature = tensor in self._region.before_products and tensor not in self._region.ends
        return is_feature and self.go_by_channel(tensor)

    def _through(self, node: Node) -> Array:
        inputs = operands(node)
        if has_weights(node):
            is_own = node.inputs[1] not in self._region.shared_weights
            if not (is_own and self.go_by_channel(inputs[0])):
                self._fix(inputs[0])
            return self._new(node.output, is_free=is_own)
        if only_moves(node):
            spread = (np.broadcast_to(self._labels[x], x.shape or (1,)).reshape(x.shape) for x in inputs)
            return _by_channel_if_possible(applied(node.layer, *spread))
        carriers = _carriers(node)
        if not all(self.go_by_channel(x) and channels(x) == channels(node.output) for x in carriers):
            carriers = []
        for tensor in inputs:
            if tensor not in carriers:
                self._fix(tensor)
        return self._joined(carriers) if carriers else self._new(node.output, is_free=False)

    def _joined(self, tensors: list[Tensor]) -> Array:
        joined = np.max([self._labels[tensor] for tensor in tensors], axis=0)
        for tensor in tensors:
            for first, second in zip(joined.tolist(), self._labels[tensor].tolist(), strict=True):
                if second != _PADDING:
                    self.groups.join(first, second)
        return np.asarray(joined)

    def _new(self, tensor: Tensor, is_free: bool) -> Array:
        if not is_free:
            return np.full(channels(tensor), _FIXED, INT32)
        self.count += channels(tensor)
        return np.arange(self.count - channels(tensor), self.count, dtype=INT32)

    def _fix(self, tensor: Tensor) -> None:
        for label in np.unique(self._labels[tensor]).tolist():
            if label != _PADDING:
                self.groups.join(_FIXED, label)


def _carriers(node: Node) -> list[Tensor]:
    """The inputs whose gain, if they all have the same, becomes that of the output."""
    inputs = list(node.inputs)
    match node.layer:
        case layers.Activation(function, high, low):
            # A clamp keeps its bounds, which `_safe_gains` sees to it that no amplified channel reaches.
            is_homogeneous = function is ActivationFunction.LEAKY_RELU or (is_clamp(node) and low <= 0 <= high)
            return inputs if is_homogeneous else []
        case layers.ElementwiseBinary(BinaryOperation.MUL):
            larger = max(inputs, key=lambda tensor: tensor.info.size)
            return [] if inputs[0] is inputs[1] else [larger]
        case layers.ElementwiseBinary(BinaryOperation.DIV | BinaryOperation.PRELU):
            return [] if inputs[0] is inputs[1] else inputs[:1]
        case layers.Reduce(axes=axes):
            return [] if inputs[0].info.rank - 1 in axes else inputs
        case layers.ElementwiseBinary() | layers.Pooling() | layers.Resize():
            return inputs
    return []


def _by_channel_if_possible(labels: Array) -> Array:
    rows = labels.reshape(-1, labels.shape[-1] if labels.ndim else 1)
    row = rows.max(axis=0)
    return np.asarray(row) if ((rows == row) | (rows == _PADDING)).all() else labels
