"""The joints that a pose model finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..interface import Interface
from ..regions import Region
from ..values import Array, is_real
from .view import Head, Scene, Score

MIN_SCORE = 0.3
SIDED_JOINTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_JOINTS = ("nose", *(f"{side} {joint}" for joint in SIDED_JOINTS for side in ("left", "right")))
COCO_BONES = (
    *((0, 1), (0, 2), (1, 3), (2, 4)),
    *((5, 6), (5, 11), (6, 12), (11, 12)),
    *((5, 7), (7, 9), (6, 8), (8, 10)),
    *((11, 13), (13, 15), (12, 14), (14, 16)),
)
"""Of the head, the trunk, the arms and the legs."""


@dataclass(frozen=True)
class Keypoint:
    """`x` and `y` are shares of the picture's width and height."""

    score: Score
    x: float
    y: float

    def as_json(self) -> dict[str, Any]:
        return {**self.score.as_json(), "x": self.x, "y": self.y}


def keypoints_of(rows: Array, labels: Sequence[str] | None, region: Region, min_score: float) -> list[Keypoint]:
    """From rows of x, y and a score, in shares of the region."""
    labels = labels or (COCO_JOINTS if len(rows) == len(COCO_JOINTS) else None)
    points = region.to_picture(np.nan_to_num(rows[:, :2])).clip(0, 1).tolist()
    return [Keypoint(Score.of(i, labels, row[2]), *points[i]) for i, row in enumerate(rows) if row[2] >= min_score]


@dataclass(frozen=True)
class Pose:
    key: ClassVar[str] = "keypoints"

    keypoints: list[Keypoint]
    count: int
    min_score: float

    def paragraphs(self) -> Iterator[list[str]]:
        width = max((len(point.score.name) for point in self.keypoints), default=0)
        yield [
            f"{point.score.name:<{width}}  {point.score.value:>7.1%}  at x {point.x:.0%}, y {point.y:.0%}"
            for point in self.keypoints
        ] or [f"no keypoint scores {self.min_score:g} or more (see --min-score)"]

    def headline(self) -> str:
        return f"{len(self.keypoints)} of {self.count} keypoints"

    def as_json(self) -> Any:
        return [point.as_json() for point in self.keypoints]


@dataclass(frozen=True)
class PoseEstimator(Head):
    """MoveNet's layout: for each joint its y, x and score, all from 0 to 1."""

    output: str
    count: int

    @property
    def classes(self) -> int:
        return self.count

    @property
    def usual_resize(self) -> str:
        return "letterbox"

    def view(self, scene: Scene) -> Pose | None:
        rows = scene.real[self.output].reshape(-1, 3)
        if not np.all((rows > -0.5) & (rows < 1.5)):
            return None
        least = MIN_SCORE if scene.settings.min_score is None else scene.settings.min_score
        return Pose(keypoints_of(rows[:, [1, 0, 2]], scene.labels, scene.region, least), self.count, least)


def pose_estimators(interface: Interface, is_named: bool) -> dict[str, Head]:
    def fits(shape: tuple[int, ...]) -> bool:
        if is_named:
            return len(shape) > 1 and shape[-1] == 3 and set(shape[:-2]) <= {1}
        return interface.picture is not None and shape == (1, 1, len(COCO_JOINTS), 3)

    outputs = interface.outputs.items()
    return {name: PoseEstimator(name, info.shape[-2]) for name, info in outputs if is_real(info) and fits(info.shape)}
