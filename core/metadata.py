"""What a model says of how to use it. None of it changes what the graph computes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from .errors import FormatError


@dataclass(frozen=True)
class Metadata:
    """Each field goes by the name of an input or an output, and lacks those of which the model says nothing."""

    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """An output's classes: those along its last axis or, for a detector, those that its values number."""
    normalization: Mapping[str, tuple[tuple[float, ...], tuple[float, ...]]] = field(default_factory=dict)
    """(mean, std), each one number or one for each channel: the input takes (pixels - mean) / std."""
    sample_rates: Mapping[str, int] = field(default_factory=dict)
    """Of an input that takes sound, in hertz."""
    bgr: Mapping[str, bool] = field(default_factory=dict)
    """Whether an input takes its colours as blue, green, red."""
    invert: Mapping[str, bool] = field(default_factory=dict)
    """Whether an input takes 255 - pixels."""
    resize: Mapping[str, str] = field(default_factory=dict)
    """How a picture is brought to an input's size, as --resize names it."""
    layouts: Mapping[str, str] = field(default_factory=dict)
    """What an output holds, as --decode names it."""

    def __post_init__(self) -> None:
        for name, (mean, std) in self.normalization.items():
            if not (mean and std and all(map(math.isfinite, (*mean, *std))) and all(std)):
                raise FormatError(f"input {name!r} cannot be normalized by the mean {mean!r:.60} and std {std!r:.60}")
        for name, rate in self.sample_rates.items():
            if not 0 < rate < 2**32:
                raise FormatError(f"input {name!r} cannot have the sample rate {rate}")
