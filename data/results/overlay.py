"""Draws boxes and masks on the picture that they were found in."""

import colorsys
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ... import Error
from ..inputs.images import Picture
from ..inputs.sample import Feed
from .boxes import Detections
from .masks import Mask
from .view import Score, View

MASK_OPACITY = 140


def draw(feeds: Iterable[Feed], views: Iterable[View]) -> Image.Image:
    picture = next((feed.source for feed in feeds if isinstance(feed.source, Picture)), None)
    if picture is None:
        raise Error("--draw draws on a picture, and none was given")
    image, views = picture.image.convert("RGB"), list(views)
    for mask in [view for view in views if isinstance(view, Mask)][:1]:
        _tint(image, mask)
    for view in views:
        if isinstance(view, Detections):
            _frame(image, view)
    return image


def _tint(image: Image.Image, mask: Mask) -> None:
    """Class 0 is the background, and stays as it is."""
    palette = np.array([(0, 0, 0, 0), *((*_colour(index), MASK_OPACITY) for index in range(1, 256))], np.uint8)
    tints = Image.fromarray(palette[mask.classes % 256]).resize(image.size, Image.Resampling.NEAREST)
    image.paste(tints, mask=tints)
    bottom = 0.0
    for share in mask.shares:
        if share.index:
            bottom = _caption(image, share, 0, bottom)


def _frame(image: Image.Image, detections: Detections) -> None:
    for box in reversed(detections.boxes):
        (left, right), (top, bottom) = (
            sorted(box.edges[side] * (size - 1) for side in sides)
            for sides, size in zip((("left", "right"), ("top", "bottom")), image.size, strict=True)
        )
        width = max(2, min(image.size) // 200)
        ImageDraw.Draw(image).rectangle((left, top, right, bottom), outline=_colour(box.score.index), width=width)
        _caption(image, box.score, left, top)


def _caption(image: Image.Image, score: Score, left: float, top: float) -> float:
    """Writes the class and its score on its colour, and gives the bottom of that."""
    canvas, font = ImageDraw.Draw(image), ImageFont.load_default(max(11, min(image.size) // 30))
    text, start = f"{score.name[:60]} {score.value:.0%}", (left + 3, top + 1)
    _, _, right, bottom = canvas.textbbox(start, text, font)
    canvas.rectangle((left, top, right + 3, bottom + 3), _colour(score.index))
    canvas.text(start, text, "black", font)
    return bottom + 4


def _colour(index: int) -> tuple[int, ...]:
    """Steps of the golden ratio keep the hues of neighbouring classes far apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((0.3 + index * 0.618034) % 1, 0.7, 1))
