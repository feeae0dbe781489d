"""The part of a picture that a model sees."""

from dataclasses import dataclass

from .values import Array

CROP_SHARE = 0.875
"""ImageNet's classifiers are scored on the middle 224 of 256 pixels."""
SMALLEST_SIDE_WITH_MARGIN = 96
"""Smaller classifiers, as for digits and CIFAR, are scored on whole pictures."""


@dataclass(frozen=True)
class Region:
    """In shares of the picture's width and height. A letterbox reaches beyond the picture."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0

    @classmethod
    def of(cls, resize: str, picture: tuple[int, int], wanted: tuple[int, int]) -> "Region":
        """From the width and height of the picture and of the input."""
        if resize == "stretch" or picture == wanted:
            return cls()
        zooms = [new / old for new, old in zip(wanted, picture, strict=True)]
        if resize == "letterbox":
            width, height = (max(1, round(old * min(zooms))) for old in picture)
            left, top = (wanted[0] - width) // 2, (wanted[1] - height) // 2
            return cls(-left / width, -top / height, wanted[0] / width, wanted[1] / height)
        zoom = max(zooms) / (CROP_SHARE if min(wanted) >= SMALLEST_SIDE_WITH_MARGIN else 1)
        across, down = (own / zoom for own in zooms)
        return cls((1 - across) / 2, (1 - down) / 2, across, down)

    def to_picture(self, points: Array) -> Array:
        """From shares of the region to shares of the picture. The last axis is x and y."""
        return points * (self.width, self.height) + (self.left, self.top)
