"""The class that a segmenter gives to each pixel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..interface import Interface
from ..regions import Region
from ..shapes import Shape
from ..values import Array, is_real
from .view import Head, Scene, Score, score_lines

SMALLEST_SIDE = 4
COARSEST_STRIDE = 8
"""A coarser map that nothing calls a mask is a backbone's features."""
UNSEEN = -1
"""The class of the pixels that a crop left out."""


@dataclass(frozen=True)
class Mask:
    key: ClassVar[str] = "mask"

    classes: Array
    """Over the region that the model saw."""
    region: Region
    shares: list[Score]
    """The classes that cover most of the picture."""

    def over(self, width: int, height: int) -> Array:
        """The class of each pixel of the picture."""
        return _mapped(self.classes, self.region, width, height)

    def paragraphs(self) -> Iterator[list[str]]:
        yield score_lines(self.shares, ".1%", ["(share of the pixels)"])

    def headline(self) -> str:
        return ", ".join(f"{share.name} {share.value:.1%}" for share in self.shares)

    def as_json(self) -> Any:
        return [share.as_json("share") for share in self.shares]


@dataclass(frozen=True)
class Segmenter(Head):
    """Scores on an axis of classes, one plane of scores for the foreground, or one plane of class numbers."""

    output: str
    axis: int | None
    count: int | None
    is_doubtful: bool
    """Whether it may as well be a picture, or features."""

    @property
    def classes(self) -> int | None:
        return self.count

    @property
    def has_background(self) -> bool:
        return self.axis is None and self.count == 2

    def view(self, scene: Scene) -> Mask | None:
        """Any feature map has such a shape, so it takes labels, --decode or --draw to say that this is a mask."""
        is_certain = bool(scene.labels or scene.is_named)
        if not (is_certain or (scene.draws and not self.is_doubtful)):
            return None
        values = scene.real[self.output]
        classes = values.argmax(self.axis)[0] if self.axis else _classes_of_plane(values.squeeze(), is_certain)
        if classes is None:
            return None
        height, width = classes.shape
        region = scene.region
        whole = _mapped(classes, region, max(1, round(width / region.width)), max(1, round(height / region.height)))
        found, counts = np.unique(whole[whole != UNSEEN], return_counts=True)
        largest = np.argsort(-counts, kind="stable")[: scene.settings.top]
        shares = [Score.of(found[i], scene.labels, counts[i] / counts.sum()) for i in largest]
        return Mask(classes, region, shares) if shares else None


def _mapped(classes: Array, region: Region, width: int, height: int) -> Array:
    def cells(pixels: int, start: float, extent: float, count: int) -> Array:
        """The cell under the centre of each pixel, counting a border of one on either side."""
        shares = ((np.arange(pixels) + 0.5) / pixels - start) / extent
        return np.asarray(np.floor(shares * count).clip(-1, count) + 1, int)

    rows = cells(height, region.top, region.height, classes.shape[0])
    columns = cells(width, region.left, region.width, classes.shape[1])
    return np.asarray(np.pad(classes, 1, constant_values=UNSEEN)[np.ix_(rows, columns)])


def _classes_of_plane(plane: Array, is_certain: bool) -> Array | None:
    if plane.dtype.kind != "f":
        return plane.astype(int)
    if np.all((plane >= 0) & (plane <= 1)):
        return (plane > 0.5).astype(int)
    # Values that are never negative are depths or brightness rather than logits.
    return (plane > 0).astype(int) if is_certain or np.any(plane < 0) else None


def segmenters(interface: Interface, is_named: bool) -> dict[str, Head]:
    """The outputs that could be a map of one picture. Their channels are where the picture's are."""
    if (picture := interface.picture) is None:
        return {}
    axis, sides = list(picture).index("C"), (picture["H"], picture["W"])
    maps = {name: shape for name, info in interface.outputs.items() if (shape := _as_map(info.shape, axis))}
    planes = {name: shape[1:axis] + shape[axis + 1 :] for name, shape in maps.items()}
    strides = {name: _stride(plane, sides) for name, plane in planes.items()}
    # A detector gives tables, or maps at several scales. A segmenter gives maps of one.
    if not is_named and (not all(strides.values()) or len(set(planes.values())) > 1):
        return {}
    heads: dict[str, Head] = {}
    for name, shape in maps.items():
        info, is_coarse = interface.outputs[name], (strides[name] or 0) > COARSEST_STRIDE
        if shape[axis] > 1 and is_real(info):
            heads[name] = Segmenter(name, axis, shape[axis], is_coarse or shape[axis] == picture["C"])
        elif shape[axis] == 1 and info.dtype.kind != "c":
            heads[name] = Segmenter(name, None, 2 if is_real(info) else None, is_coarse)
    return heads


def _as_map(shape: Shape, axis: int) -> Shape | None:
    """With four axes, if it is one sample with room for a picture."""
    shape = (*shape[:axis], 1, *shape[axis:]) if len(shape) == 3 else shape
    is_map = len(shape) == 4 and shape[0] == 1 and min(shape[1:axis] + shape[axis + 1 :]) >= SMALLEST_SIDE
    return shape if is_map else None


def _stride(plane: Shape, picture: Shape) -> int | None:
    """The one whole step by which both sides of the picture shrink to the plane's, however that is rounded."""
    stride = max(1, round(picture[0] / plane[0]))
    steps = (stride, stride + 1)
    fitting = (step for step in steps if all(abs(a - b / step) < 1 for a, b in zip(plane, picture, strict=True)))
    return next(fitting, None)
