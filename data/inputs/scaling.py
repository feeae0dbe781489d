"""The numbers that a model takes for pixels. They come from the user or from the model, and are never guessed."""

from dataclasses import dataclass

import numpy as np

from ... import Error, TensorInfo
from ..interface import FirstQuantization
from ..settings import Settings
from ..values import Array, is_integer, real, stored
from .source import Wanted

RANGE_TOLERANCE = 0.1
"""By this share of its width, the range seen in calibration may miss that of a usual scaling."""
FEWEST_LEVELS = 32
"""Of a channel's 256. A scaling that leaves fewer after quantization is not the model's."""
LEVELS = np.arange(256, dtype=np.float32)[:, None]


class UnknownScaling(Error):
    """Neither the user nor the model says how to scale the pixels for an input."""


@dataclass(frozen=True)
class Scaling:
    """(pixels - mean) / std, with one number or one for each channel as it is fed."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    def __call__(self, pixels: Array) -> Array:
        return np.asarray((pixels - np.array(self.mean, np.float32)) / np.array(self.std, np.float32))

    def __str__(self) -> str:
        centred = f"(pixels - {_listed(self.mean)})" if any(self.mean) else "pixels"
        return "pixels from 0 to 255" if self == USUAL["0..255"] else f"{centred} / {_listed(self.std)}"

    def fits(self, channels: int) -> bool:
        return {len(self.mean), len(self.std)} <= {1, channels}

    def in_order(self, bgr: bool) -> "Scaling":
        return Scaling(self.mean[::-1], self.std[::-1]) if bgr else self


USUAL = {
    "0..255": Scaling((0,), (1,)),
    "0..1": Scaling((0,), (255,)),
    "-1..1": Scaling((127.5,), (127.5,)),
    "imagenet": Scaling((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}


def given_scaling(settings: Settings, bgr: bool) -> Scaling | None:
    if settings.pixels:
        return USUAL[settings.pixels].in_order(bgr)
    return Scaling(tuple(settings.mean) or (0,), tuple(settings.std) or (1,)) if settings.scales_pixels else None


def scaled(pixels: Array, wanted: Wanted, bgr: bool) -> tuple[Array, list[str]]:
    """What the input stores for pixels from 0 to 255, with their channels last, and the steps to that in words."""
    storage, channels = _storage(wanted), pixels.shape[-1]
    if scaling := given_scaling(wanted.settings, bgr):
        check_scaling(scaling, wanted, channels)
        basis = ""
    else:
        scaling, basis = _own_scaling(wanted, channels, bgr)
    if scaling is None or (basis and _gives_back_bytes(scaling, storage)):
        shift = 128 if storage.dtype == np.int8 else 0
        plain = TensorInfo(storage.shape, storage.dtype)
        return stored(pixels - shift, plain), ["pixels - 128" if shift else "pixels as they are"]
    return stored(scaling(pixels), storage), [f"{scaling}{basis}", *["quantized"] * bool(storage.quantization)]


def check_scaling(scaling: Scaling, wanted: Wanted, channels: int) -> None:
    if not scaling.fits(channels):
        raise Error(f"the scaling {scaling} is for three channels, but input {wanted.name!r} is grey and takes one")
    if not _keeps_the_picture(scaling, wanted):
        values, (low, high) = scaling(LEVELS), _range_of(_first_integers(wanted))
        raise Error(
            f"the scaled pixels run from {values.min():.3g} to {values.max():.3g}, but input {wanted.name!r} is "
            f"read in steps from {low:.3g} to {high:.3g}, so the picture would be lost; leave out --pixels, --mean "
            "and --std"
        )


def _storage(wanted: Wanted) -> TensorInfo:
    """An ONNX model has plain integers at its ends, and says in its first layer what they stand for."""
    return _first_integers(wanted) if is_integer(wanted.info) else wanted.info


def _first_integers(wanted: Wanted) -> TensorInfo:
    """What the input is first quantized as, or else the input itself."""
    calibration = wanted.interface.calibrations.get(wanted.name)
    return calibration.info if calibration else wanted.info


def _own_scaling(wanted: Wanted, channels: int, bgr: bool) -> tuple[Scaling | None, str]:
    """The scaling and where it is from. None stands for the pixels' own bytes."""
    storage, calibration = _storage(wanted), wanted.interface.calibrations.get(wanted.name)
    if stated := wanted.interface.metadata.normalization.get(wanted.name):
        scaling = Scaling(*stated)
        if scaling.fits(channels) and _keeps_the_picture(scaling, wanted):
            return scaling, " (from the model's metadata)"
    if is_integer(storage) and not storage.quantization:
        return None, ""
    candidates = _usual_within(calibration, channels) if calibration else []
    if len(candidates) == 1:
        return USUAL[candidates[0]].in_order(bgr), " (from the model's quantized range)"
    # Bytes that were calibrated on pictures span the range of those, whatever it stands for.
    if storage.dtype.itemsize == 1 and calibration and not calibration.is_symmetric:
        return None, ""
    raise UnknownScaling(f"the model does not say how to scale pixels for input {wanted.name!r}")


def _usual_within(calibration: FirstQuantization, channels: int) -> list[str]:
    """The usual scalings that would have led to this quantization."""
    low, high = _range_of(calibration.info)
    found = []
    for name, scaling in USUAL.items():
        values = scaling(LEVELS)
        ends = (-abs(values).max(), abs(values).max()) if calibration.is_symmetric else (values.min(), values.max())
        if scaling.fits(channels) and max(abs(low - ends[0]), abs(high - ends[1])) <= RANGE_TOLERANCE * (high - low):
            found.append(name)
    return found


def _range_of(info: TensorInfo) -> tuple[float, float]:
    limits = np.iinfo(info.dtype)
    low, high = real(np.array([limits.min, limits.max], info.dtype), info).tolist()
    return low, high


def _keeps_the_picture(scaling: Scaling, wanted: Wanted) -> bool:
    info = _first_integers(wanted)
    if not is_integer(info) or (info.quantization and info.quantization.axis is not None):
        return True
    return all(len(set(channel.flat)) >= FEWEST_LEVELS for channel in stored(scaling(LEVELS), info).T)


def _gives_back_bytes(scaling: Scaling, storage: TensorInfo) -> bool:
    """Whether quantizing undoes the scaling but for a step of rounding, which is then better left out."""
    if storage.dtype.itemsize > 1 or not is_integer(storage) or (storage.quantization and storage.quantization.axis):
        return False
    return bool(np.abs(stored(scaling(LEVELS), storage) - (LEVELS + np.iinfo(storage.dtype).min)).max() <= 1)


def _listed(numbers: tuple[float, ...]) -> str:
    text = ", ".join(f"{number:g}" for number in numbers)
    return text if len(numbers) == 1 else f"[{text}]"
