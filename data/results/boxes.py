"""The objects that a detector finds, whatever the layout of its outputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..values import Array, Arrays
from .keypoints import Keypoint, keypoints_of
from .view import Head, Scene, Score, score_lines

MIN_SCORE = 0.5
MOST_BOXES = 300
LARGEST_SHARE = 4
"""Coordinates that go beyond this are pixels."""


@dataclass(frozen=True)
class Box:
    """The edges are shares of the picture's width and height."""

    score: Score
    left: float
    top: float
    right: float
    bottom: float
    keypoints: Sequence[Keypoint] = ()

    @property
    def edges(self) -> dict[str, float]:
        return {"left": self.left, "top": self.top, "right": self.right, "bottom": self.bottom}

    def as_json(self) -> dict[str, Any]:
        joints = {"keypoints": [point.as_json() for point in self.keypoints]} if self.keypoints else {}
        return {**self.score.as_json(), **self.edges, **joints}


@dataclass(frozen=True)
class Detections:
    key: ClassVar[str] = "detections"

    boxes: list[Box]
    min_score: float
    joints: int
    """How many keypoints an object can have."""
    down_to: Callable[[float], list[Box]]
    """The boxes for another least score."""

    def paragraphs(self) -> Iterator[list[str]]:
        places = ["at " + ", ".join(f"{name} {at:.0%}" for name, at in box.edges.items()) for box in self.boxes]
        yield score_lines([box.score for box in self.boxes], ".1%", places) if places else [self.headline()]

    def headline(self) -> str:
        found = ", ".join(f"{box.score.name} {box.score.value:.1%}" for box in self.boxes)
        return found or f"nothing scores {self.min_score:g} or more (see --min-score)"

    def as_json(self) -> Any:
        return [box.as_json() for box in self.boxes]


@dataclass(frozen=True)
class Candidates:
    """A row for each box that a model proposes, in shares of its input."""

    corners: Array
    """Left, top, right and bottom."""
    scores: Array
    classes: Array
    are_suppressed: bool = False
    """Whether the model has itself left out the boxes that overlap better ones."""
    keypoints: Array | None = None
    """For each box and joint: x, y and a score."""

    @classmethod
    def best_of(cls, corners: Array, scores: Array, keypoints: Array | None = None) -> "Candidates":
        """From a score for each box and class."""
        return cls(corners, scores.max(axis=1), scores.argmax(axis=1), keypoints=keypoints)


class Detector(Head):
    def candidates(self, real: Arrays, is_named: bool) -> Candidates | None:
        """None if the values do not have this layout."""
        raise NotImplementedError

    def view(self, scene: Scene) -> Detections | None:
        with np.errstate(all="ignore"):
            found = self.candidates(scene.real, scene.is_named)
        if found is None:
            return None
        least = MIN_SCORE if scene.settings.min_score is None else scene.settings.min_score
        down_to = partial(_boxes_of, found, scene)
        return Detections(down_to(least), least, 0 if found.keypoints is None else found.keypoints.shape[1], down_to)


def _boxes_of(found: Candidates, scene: Scene, min_score: float) -> list[Box]:
    # Places that hold no detection score zero.
    kept = np.flatnonzero((found.scores >= min_score) & (found.scores > 0))
    kept = kept[np.argsort(-found.scores[kept], kind="stable")]
    corners = np.nan_to_num(found.corners.astype(float), posinf=1e9, neginf=-1e9)
    if not found.are_suppressed:
        kept = _without_overlaps(kept, corners, found.classes, scene.settings.overlap)
    boxes = []
    for row in kept:
        left, top, right, bottom = scene.region.to_picture(corners[row].reshape(2, 2)).clip(0, 1).ravel().tolist()
        joints = [] if found.keypoints is None else keypoints_of(found.keypoints[row], None, scene.region, MIN_SCORE)
        score = Score.of(int(np.nan_to_num(found.classes[row])), scene.labels, found.scores[row])
        boxes.append(Box(score, left, top, right, bottom, joints))
    return boxes


@dataclass(frozen=True)
class PostProcessed(Detector):
    """The outputs of TfLite's and Arm NN's DetectionPostProcess."""

    outputs: Sequence[str]
    """The names of the corners, the classes and the scores."""
    count: int

    @property
    def classes(self) -> int:
        return self.count

    def candidates(self, real: Arrays, is_named: bool) -> Candidates:
        corners, classes, scores = (real[name][0] for name in self.outputs)
        return Candidates(corners[:, [1, 0, 3, 2]], scores, classes, are_suppressed=True)


def overlaps(these: Array, those: Array, of_these_alone: Array | bool = False) -> Array:
    """Each pair's intersection over its union, or over the first box's own area."""
    first, second = these[:, None], those[None]
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    common = sides.clip(0).prod(axis=-1)
    own, other = ((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (first, second))
    return np.asarray(common / np.maximum(np.where(of_these_alone, own, own + other - common), 1e-30))


def _without_overlaps(order: Array, corners: Array, classes: Array, overlap: float) -> Array:
    """Each box, from the best down, suppresses those of its class that it overlaps by more."""
    kept: list[int] = []
    while order.size and len(kept) < MOST_BOXES:
        best, order = order[0], order[1:]
        kept.append(best)
        order = order[(classes[order] != classes[best]) | (overlaps(corners[[best]], corners[order])[0] <= overlap)]
    return np.array(kept, int)


def unit_of(coordinates: Array, size: tuple[int, int]) -> Array:
    """What to divide x and y by for shares of the input. Exports differ in whether they give those or pixels."""
    largest = np.abs(coordinates[np.isfinite(coordinates)]).max(initial=0)
    return np.array(size if largest > LARGEST_SHARE else (1, 1))


def are_scores(values: Array) -> bool:
    """With room for the rounding of a quantized model."""
    return not np.any((values < -0.05) | (values > 1.05))


def are_corners(corners: Array) -> bool:
    """Whether nearly every box ends after it starts, as offsets from anchors and centres with sizes do not."""
    return not corners.size or bool(np.mean(np.all(corners[:, 2:] >= corners[:, :2], axis=1)) >= 0.95)
