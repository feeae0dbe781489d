"""What the user says of a model's inputs and outputs."""

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import Error

PIXELS = ("0..255", "0..1", "-1..1", "imagenet")
RESIZES = ("crop", "letterbox", "stretch")
BOX_LAYOUTS = ("yolov5", "yolov8", "yolov8-pose", "yolox", "yolo-nms", "xyxy", "yxyx")
LAYOUTS = ("classes", "mask", "keypoints", *BOX_LAYOUTS, "none")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is the option of armnn-run that has its name. One that is None or empty is left to the model."""

    pixels: str | None = None
    mean: Sequence[float] = ()
    std: Sequence[float] = ()
    bgr: bool | None = None
    invert: bool | None = None
    resize: str | None = None

    sample_rate: int | None = None
    window: int | None = None
    hop: int | None = None

    quantize_input: bool = False
    seed: int = 0

    labels: str | os.PathLike[str] | Sequence[str] | None = None
    """A file, or the names themselves."""
    decode: str | None = None
    top: int = 5
    min_score: float | None = None
    overlap: float = 0.45

    def __post_init__(self) -> None:
        _check_choice("--pixels", self.pixels, PIXELS)
        _check_choice("--resize", self.resize, RESIZES)
        _check_choice("--decode", self.decode, LAYOUTS)
        object.__setattr__(self, "mean", _channel_numbers("--mean", self.mean))
        object.__setattr__(self, "std", _channel_numbers("--std", self.std))
        if self.std and min(self.std) < 1:
            # torchvision's constants are for pixels from 0 to 1, and would give nonsense here without a word.
            raise Error("--std is below 1, but pixels run from 0 to 255; multiply a mean and std for 0 to 1 by 255")
        if self.pixels and (self.mean or self.std):
            raise Error("give --pixels, or --mean and --std, but not both")
        for name in ("sample_rate", "window", "hop", "top"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise Error(f"--{name.replace('_', '-')} is {count}, but must be at least 1")
        if self.hop and not self.window:
            raise Error("--hop is the step from one window to the next, so add --window")

    @property
    def labels_file(self) -> Path | None:
        return Path(self.labels) if isinstance(self.labels, str | os.PathLike) else None

    @property
    def scales_pixels(self) -> bool:
        return bool(self.pixels or self.mean or self.std)

    @property
    def is_for_pictures(self) -> bool:
        return self.scales_pixels or any(choice is not None for choice in (self.bgr, self.invert, self.resize))

    @property
    def is_for_sounds(self) -> bool:
        return bool(self.sample_rate or self.window)


def _check_choice(option: str, choice: str | None, choices: Collection[str]) -> None:
    if choice is not None and choice not in choices:
        raise Error(f"{option} is {choice!r}, but must be one of {', '.join(choices)}")


def _channel_numbers(option: str, given: float | Sequence[float]) -> tuple[float, ...]:
    numbers = (float(given),) if isinstance(given, int | float) else tuple(map(float, given))
    if len(numbers) not in (0, 1, 3) or not all(math.fabs(number) < 1e9 for number in numbers):
        raise Error(f"{option} is {list(numbers)}, which is not one number, or one for each of three channels")
    return numbers
