"""Draws boxes, keypoints and masks on the picture that they were found in."""

import colorsys
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ... import Error
from ..inputs.images import Picture
from ..inputs.source import Feed
from .boxes import Detections
from .keypoints import COCO_BONES, COCO_JOINTS, Keypoint, Pose
from .masks import Mask
from .view import Meaning, Score

MASK_OPACITY = 140


def draw(picture: Feed | None, views: Collection[Meaning]) -> Image.Image:
    if picture is None or not isinstance(picture.source, Picture):
        raise Error("--draw draws on a picture, and none was given")
    if not any(isinstance(view, Mask | Detections | Pose) for view in views):
        raise Error(
            "--draw needs boxes, keypoints or a mask, and these outputs may be something else; "
            "if they are not, name their layout with --decode"
        )
    image = picture.source.image.convert("RGB")
    for mask in [view for view in views if isinstance(view, Mask)][:1]:
        _tint(image, mask)
    for view in views:
        if isinstance(view, Detections):
            _frame(image, view)
        elif isinstance(view, Pose):
            _join(image, view.keypoints, view.count)
    return image


def _tint(image: Image.Image, mask: Mask) -> None:
    """Class 0 is the background, and stays as it is."""
    palette = np.array([(0, 0, 0, 0), *((*_colour(index), MASK_OPACITY) for index in range(1, 256))], np.uint8)
    tints = Image.fromarray(palette[mask.over(*image.size).clip(0) % 256])
    image.paste(tints, mask=tints)
    bottom = 0.0
    for share in mask.shares:
        if share.index:
            bottom = _caption(image, share, 0, bottom)


def _frame(image: Image.Image, detections: Detections) -> None:
    for box in reversed(detections.boxes):
        left, right = sorted(share * (image.width - 1) for share in (box.left, box.right))
        top, bottom = sorted(share * (image.height - 1) for share in (box.top, box.bottom))
        canvas = ImageDraw.Draw(image)
        canvas.rectangle((left, top, right, bottom), outline=_colour(box.score.index), width=_line_width(image))
        _join(image, box.keypoints, detections.joints)
        _caption(image, box.score, left, top, above=True)


def _join(image: Image.Image, keypoints: Sequence[Keypoint], count: int) -> None:
    """Dots, and between those of a person the bones."""
    canvas, width = ImageDraw.Draw(image), _line_width(image)
    places = {point.score.index: (point.x * (image.width - 1), point.y * (image.height - 1)) for point in keypoints}
    for bone in COCO_BONES if count == len(COCO_JOINTS) else ():
        if places.keys() >= set(bone):
            canvas.line([places[joint] for joint in bone], _colour(bone[1]), width)
    for joint, place in places.items():
        canvas.circle(place, 2 * width, _colour(joint), "black")


def _line_width(image: Image.Image) -> int:
    return max(2, min(image.size) // 200)


def _caption(image: Image.Image, score: Score, left: float, top: float, above: bool = False) -> float:
    """Writes the class and its score on its colour, and gives the bottom of that."""
    canvas, font = ImageDraw.Draw(image), ImageFont.load_default(max(11, min(image.size) // 30))
    text = f"{score.name[:60]} {score.value:.0%}"
    left = max(0, min(left, image.width - canvas.textlength(text, font) - 6))
    if above:
        top = max(0, top - canvas.textbbox((0, 1), text, font)[3] - 3)
    start = left + 3, top + 1
    _, _, right, bottom = canvas.textbbox(start, text, font)
    canvas.rectangle((left, top, right + 3, bottom + 3), _colour(score.index))
    canvas.text(start, text, "black", font)
    return bottom + 4


def _colour(index: int) -> tuple[int, ...]:
    """Steps of the golden ratio keep the hues of neighbouring classes far apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((0.3 + index * 0.618034) % 1, 0.7, 1))
