"""Detectors that give their boxes' corners as one output, and their scores as another."""

from dataclasses import dataclass

import numpy as np

from ..interface import Interface
from ..values import Arrays, is_real
from .boxes import Candidates, Detector, are_corners, are_scores, unit_of
from .view import Head


@dataclass(frozen=True)
class PlainBoxes(Detector):
    """The scores are for each class, or else one for each box, whose class a third output may give."""

    corners: str
    scores: str
    numbers: str | None
    count: int | None
    is_softmax: bool
    """Scores that add up to 1 have a class for the background, which comes first."""
    size: tuple[int, int]
    y_first: bool

    @property
    def classes(self) -> int | None:
        return self.count

    @property
    def takes_any_count(self) -> bool:
        return True

    @property
    def has_background(self) -> bool:
        return self.is_softmax

    def candidates(self, real: Arrays, is_named: bool) -> Candidates | None:
        corners = real[self.corners].reshape(-1, 4)[:, [1, 0, 3, 2] if self.y_first else slice(None)]
        scores = real[self.scores].reshape(len(corners), self.count or 1)
        if not (are_scores(scores) and are_corners(corners)):
            return None
        corners = corners / np.tile(unit_of(corners, self.size), 2)
        if self.numbers:
            return Candidates(corners, scores.ravel(), real[self.numbers].ravel(), are_suppressed=True)
        if self.is_softmax:
            scores = scores * (np.arange(scores.shape[1]) > 0)
        return Candidates.best_of(corners, scores)


def plain_boxes(interface: Interface, layout: str | None) -> dict[str, Head]:
    """No value tells x from y. PyTorch, whose pictures have their channels first, puts x first; TensorFlow does not."""
    picture = interface.picture
    if picture is None or not (layout or list(picture)[1] == "C"):
        return {}
    # Without their batch of one.
    shapes = {name: info.shape[info.shape[:1] == (1,) :] for name, info in interface.outputs.items()}
    tables = [name for name, shape in shapes.items() if len(shape) == 2 and shape[1] == 4 and shape[0]]
    corners = _only(tables, ("box", "loc"))
    if corners is None:
        return {}
    others = [name for name, shape in shapes.items() if name != corners and shape[:1] == shapes[corners][:1]]
    scores = _only([name for name in others if is_real(interface.outputs[name])], ("score", "conf", "prob"))
    if scores is None or len(shapes[scores]) > 2 or 0 in shapes[scores]:
        return {}
    rest = [name for name in others if name != scores and shapes[name][1:] in ((), (1,))]
    numbers = _only(rest, ("class", "label")) if shapes[scores][1:] in ((), (1,)) else None
    if not layout and len(others) != 1 + bool(numbers):
        return {}
    count = None if numbers else (*shapes[scores], 1)[1]
    is_softmax = interface.makers[scores] == "Softmax" and not numbers
    head = PlainBoxes(corners, scores, numbers, count, is_softmax, (picture["W"], picture["H"]), layout == "yxyx")
    return {numbers or scores: head}


def _only(names: list[str], words: tuple[str, ...]) -> str | None:
    """The one output, or the one of several whose name has any of the words."""
    if len(names) > 1:
        names = [name for name in names if any(word in name.lower() for word in words)]
    return names[0] if len(names) == 1 else None
