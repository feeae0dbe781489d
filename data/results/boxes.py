"""The objects that a model with detection post-processing finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..values import Arrays
from .view import Explanation, Score, score_lines


@dataclass(frozen=True)
class Box:
    score: Score
    edges: dict[str, float]
    """Left, top, right and bottom, as shares of the picture's width and height."""


@dataclass(frozen=True)
class Detections:
    key: ClassVar[str] = "detections"

    boxes: list[Box]
    least_score: float

    def paragraphs(self) -> Iterator[list[str]]:
        places = ["at " + ", ".join(f"{name} {at:.0%}" for name, at in box.edges.items()) for box in self.boxes]
        if places:
            yield score_lines([box.score for box in self.boxes], ".1%", places)
        else:
            yield [f"nothing scores {self.least_score:g} or more (see --min-score)"]

    def as_json(self) -> Any:
        return [{**box.score.as_json(), **box.edges} for box in self.boxes]


@dataclass(frozen=True)
class Detector:
    outputs: Sequence[str]
    """The names of the corners, the classes and the scores."""
    classes: int

    def view(self, real: Arrays, labels: Sequence[str] | None, explanation: Explanation) -> Detections:
        corners, classes, scores = (real[name][0] for name in self.outputs)
        # Places that hold no detection score zero.
        kept = [i for i in np.argsort(-scores, kind="stable") if scores[i] >= explanation.min_score and scores[i]]
        edges = np.nan_to_num(corners[:, [1, 0, 3, 2]]).clip(0, 1).tolist()
        names = ("left", "top", "right", "bottom")
        boxes = [
            Box(Score.of(int(classes[i]), labels, scores[i]), dict(zip(names, edges[i], strict=True))) for i in kept
        ]
        return Detections(boxes, explanation.min_score)
