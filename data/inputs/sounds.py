"""Sounds, for a model that takes a waveform: at its rate, and whole or window by window."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ... import Error
from ..shapes import Declared, Shape, holding, shown
from ..values import Array, is_integer, real, stored
from .source import MAX_BYTES, Feed, Place, Source, Wanted

WAVEFORM_RANGE = (0.01, 4)
"""The largest value that a quantized waveform's input holds is within this. Features reach much further."""
FEATURES = "compute the features that it takes, and give them as a .npy file"


@dataclass(frozen=True)
class Sound:
    origin: str
    samples: Array
    """One channel, from -1 to 1."""
    rate: int
    steps: tuple[str, ...]

    @classmethod
    def of(cls, origin: str, samples: Array, rate: int) -> "Sound":
        """From samples with a column for each channel."""
        if not (np.abs(samples) < 2**31).all():
            raise Error(f"{origin}: some of its samples are NaN or far too large")
        if rate < 1 or not samples.size:
            raise Error(f"{origin}: it has {len(samples):,} samples at {rate:,} Hz")
        channels = samples.shape[1]
        steps = (f"{rate:,} Hz", *[f"{channels} channels mixed"] * (channels > 1))
        return cls(origin, samples.mean(axis=1, dtype=np.float32), rate, steps)

    def at_rate(self, rate: int) -> "Sound":
        if rate == self.rate:
            return self
        if (size := self.samples.nbytes * rate // self.rate) > MAX_BYTES:
            raise Error(f"{self.origin}: at {rate:,} Hz it has {size:,} bytes, above the limit of {MAX_BYTES:,}")
        import soxr

        samples = soxr.resample(self.samples, self.rate, rate)
        return Sound(self.origin, samples, rate, (*self.steps, f"resampled to {rate:,} Hz"))

    def shape_for(self, name: str, declared: Declared) -> Shape | None:
        """A fixed length is checked in `feed`, since only the loaded model tells the rate."""
        if declared is None:
            return (len(self.samples),)
        # A sound is one sample of a batch. It is never cut up to fill one.
        sizes = (1, *declared[1:]) if len(declared) > 1 and not isinstance(declared[0], int) else declared
        axes = [size for size in sizes if size != 1]
        if len(axes) > 1 and not any(isinstance(size, int) for size in axes):
            raise Error(f"input {name!r} is {shown(declared)}, so add --shape to say where the samples go")
        if len(axes) > 1:
            what = f"input {name!r} is {shown(declared)}, which is not one row of samples"
            raise Error(f"{self.origin} is a sound, but {what}; {FEATURES}")
        return holding(len(self.samples), sizes)

    def feed(self, wanted: Wanted) -> Feed:
        self._check(wanted)
        info = wanted.info
        samples = self.samples.reshape(info.shape)
        if not is_integer(info) or info.quantization:
            steps = [*self.steps, "samples from -1 to 1", *["quantized"] * bool(info.quantization)]
            return Feed(stored(samples, info), self, steps)
        if np.iinfo(info.dtype).min > -(2**15):
            raise Error(f"{self.origin}: 16-bit samples do not fit input {wanted.name!r}, which is {info}")
        return Feed(stored(samples * 2**15, info), self, [*self.steps, "16-bit samples"])

    def _check(self, wanted: Wanted) -> None:
        name, count = wanted.name, math.prod(wanted.info.shape)
        if calibration := wanted.interface.calibrations.get(name):
            limits = np.iinfo(calibration.info.dtype)
            low, high = real(np.array([limits.min, limits.max]), calibration.info)
            if low >= 0 or not WAVEFORM_RANGE[0] <= max(-low, high) <= WAVEFORM_RANGE[1]:
                what = f"input {name!r} takes values from {low:.3g} to {high:.3g}, which is no waveform"
                raise Error(f"{self.origin} is a sound, but {what}; {FEATURES}")
        if count != len(self.samples):
            held = f"{self.origin} has {len(self.samples):,} samples at {self.rate:,} Hz"
            raise Error(
                f"{'a window of ' * bool(wanted.settings.window)}{held}, but input {name!r} is {wanted.info} and takes "
                f"{count:,}; if that is a waveform, add --window {count}, and --sample-rate if it has another rate; "
                f"otherwise {FEATURES}"
            )


@dataclass(frozen=True)
class SoundWindows:
    """A sound as windows of `size` samples that start `hop` apart. Silence fills up the last."""

    sound: Sound
    size: int
    hop: int

    @property
    def origin(self) -> str:
        return self.sound.origin

    def __len__(self) -> int:
        length = len(self.sound.samples)
        to_reach_the_end = 1 + max(0, math.ceil((length - self.size) / self.hop))
        return max(1, min(to_reach_the_end, math.ceil(length / self.hop)))

    def shape_for(self, name: str, declared: Declared) -> Shape | None:
        return replace(self.sound, samples=np.broadcast_to(0, self.size)).shape_for(name, declared)

    def feed(self, wanted: Wanted) -> Feed:
        raise Error(f"--window makes {len(self):,} runs of {self.origin}, but one is needed here")

    def pieces(self) -> Iterator[tuple[Place, Source]]:
        sound = self.sound
        steps = (*sound.steps, f"windows of {self.size:,} every {self.hop:,}")
        for start in range(0, len(self) * self.hop, self.hop):
            samples = sound.samples[start : start + self.size]
            place = {"start": start / sound.rate, "end": (start + len(samples)) / sound.rate}
            yield place, Sound(sound.origin, np.pad(samples, (0, self.size - len(samples))), sound.rate, steps)
