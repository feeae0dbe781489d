"""The class that a segmenter gives to each pixel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..interface import Interface
from ..shapes import Shape
from ..values import Array, Arrays, is_real
from .view import Explanation, Score, score_lines

SMALLEST_SIDE = 4


@dataclass(frozen=True)
class Mask:
    key: ClassVar[str] = "mask"

    classes: Array
    shares: list[Score]
    """The classes that cover most of the picture."""

    def paragraphs(self) -> Iterator[list[str]]:
        yield score_lines(self.shares, ".1%", ["(share of the pixels)"])

    def as_json(self) -> Any:
        return [share.as_json("share") for share in self.shares]


@dataclass(frozen=True)
class Segmenter:
    """Scores on an axis of classes, one plane of scores for the foreground, or one plane of class numbers."""

    output: str
    axis: int | None
    classes: int | None

    def view(self, real: Arrays, labels: Sequence[str] | None, explanation: Explanation) -> Mask | None:
        """Any feature map has such a shape, so it takes labels or --draw to say that this is a mask."""
        if not (labels or explanation.draws):
            return None
        values = real[self.output]
        classes = values.argmax(self.axis)[0] if self.axis else _classes_of_plane(values.squeeze())
        found, counts = np.unique(classes, return_counts=True)
        largest = np.argsort(-counts, kind="stable")[: explanation.top]
        return Mask(classes, [Score.of(found[i], labels, counts[i] / classes.size) for i in largest])


def _classes_of_plane(plane: Array) -> Array:
    if plane.dtype.kind != "f":
        return plane.astype(int)
    are_probabilities = np.all((plane >= 0) & (plane <= 1))
    return (plane > (0.5 if are_probabilities else 0)).astype(int)


def segmenters(interface: Interface) -> Iterator[tuple[str, Segmenter]]:
    """The outputs that could be a map of one picture. Their channels are where the picture's are."""
    picture = next((info.shape for info in interface.inputs.values() if len(info.shape) == 4), None)
    if picture is None:
        return
    axis = 3 if picture[3] in (1, 3) else 1
    for name, info in interface.outputs.items():
        shape = info.shape if len(info.shape) != 3 else (*info.shape[:axis], 1, *info.shape[axis:])
        if len(shape) != 4 or shape[0] != 1 or not _are_alike(_sides(shape, axis), _sides(picture, axis)):
            continue
        if shape[axis] > 1 and is_real(info):
            yield name, Segmenter(name, axis, shape[axis])
        elif shape[axis] == 1 and info.dtype.kind != "c":
            yield name, Segmenter(name, None, 2 if is_real(info) else None)


def _sides(shape: Shape, axis: int) -> Shape:
    return shape[1:3] if axis == 3 else shape[2:]


def _are_alike(plane: Shape, picture: Shape) -> bool:
    """Whether a plane has about the picture's proportions, as a detector's table of anchors has not."""
    one, other = plane[0] * picture[1], plane[1] * picture[0]
    return min(plane) >= SMALLEST_SIDE and abs(one - other) <= one / 4
