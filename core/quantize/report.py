"""What quantizing cost, as plain data."""

import math
from dataclasses import dataclass

from ..graph import Graph


@dataclass(frozen=True)
class OutputLoss:
    name: str
    loss: float
    """The root mean square error, as a share of the standard deviation of the float model's values."""
    same_best: float | None
    """If the output is one row of scores: the share of samples on which both models have the same largest."""

    @property
    def decibels(self) -> float:
        """The same loss as a ratio of signal to noise."""
        return -20 * math.log10(self.loss) if self.loss else math.inf


@dataclass(frozen=True)
class LayerLoss:
    name: str
    type: str
    loss: float
    """That of the worst output, if this layer alone is quantized and its weights are simply rounded."""
    is_kept_wider: bool


@dataclass(frozen=True)
class Quantized:
    graph: Graph
    outputs: tuple[OutputLoss, ...]
    layers: tuple[LayerLoss, ...]
    """Worst first."""
    narrow_share: float
    """The share of the model's weights that were quantized."""
    given: int
    calibrated_on: int
    measured_on: int
    outliers: int
