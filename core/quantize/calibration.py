"""All that the samples say about how a region's tensors are best stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..graph import Node, Tensor
from ..tensor import Array, DType, Encoding
from .equalizing import gains
from .matrices import along_depth, bias_of, groups_of, matrices_of
from .ranges import Range, choose_ranges, encoding_of
from .region import IntegerRegion
from .running import Progress, Sample
from .survey import ChannelRanges, Survey, channels


@dataclass(frozen=True)
class Calibration:
    """A tensor's integers stand for its float values times its gains."""

    region: IntegerRegion
    dtype: DType
    extents: Mapping[Tensor, ChannelRanges]
    gains: Mapping[Tensor, Array]
    ranges: Mapping[Tensor, Range]

    @classmethod
    def of(cls, region: IntegerRegion, dtype: DType, samples: Sequence[Sample], progress: Progress) -> Self:
        survey = Survey(region, samples, progress)
        extents = survey.extents()
        chosen = gains(region, extents)
        return cls(region, dtype, extents, chosen, choose_ranges(region, survey, extents, chosen, dtype))

    def encoding(self, tensor: Tensor) -> Encoding:
        return encoding_of(self.ranges[tensor], self.dtype)

    def channel_gains(self, tensor: Tensor) -> Array:
        """For an input or output of a layer with weights. Where its gains do not go by channel, they are all 1."""
        own = self.gains[tensor]
        return own if own.shape == (channels(tensor),) else np.ones(channels(tensor), own.dtype)

    def units(self, tensor: Tensor) -> Array:
        """For each channel, the float model's value that one step of the integers stands for."""
        return np.asarray(tensor.info.with_encoding(self.encoding(tensor)).scale / self.channel_gains(tensor))

    def parameters(self, node: Node) -> tuple[Array, Array]:
        """The matrices and the bias that turn steps of the input into the amplified output."""
        output_gains = self.channel_gains(node.output).reshape(groups_of(node), -1)
        matrices = matrices_of(node) * along_depth(node, self.units(node.inputs[0]))
        return matrices * output_gains[..., None], bias_of(node) * output_gains

    def mean_row(self, node: Node) -> Array:
        x = node.inputs[0]
        return along_depth(node, self.extents[x].mean / self.units(x))
