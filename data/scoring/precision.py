"""Mean average precision, as COCO defines it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..results.boxes import Box, overlaps
from ..values import Array

LEAST_SCORE = 0.001
"""Precision is taken at every recall, so even doubtful boxes count."""
MOST_BOXES = 100
"""Of each class in a picture."""
THRESHOLDS = np.linspace(0.5, 0.95, 10)
"""Of the overlap at which a box is right."""
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class TrueObject:
    """An object that should be found. Boxes on a crowd count neither as right nor as wrong."""

    index: int
    corners: tuple[float, ...]
    is_crowd: bool = False


class Precision:
    def __init__(self) -> None:
        self.targets: Counter[int] = Counter()
        self._scores: defaultdict[int, list[float]] = defaultdict(list)
        self._verdicts: defaultdict[int, list[Array]] = defaultdict(list)

    def add(self, boxes: Sequence[Box], targets: Sequence[TrueObject]) -> None:
        """Those of one picture, with the best box first."""
        self.targets.update(target.index for target in targets if not target.is_crowd)
        for index in {box.score.index for box in boxes}:
            own = [box for box in boxes if box.score.index == index][:MOST_BOXES]
            self._scores[index] += [box.score.value for box in own]
            self._verdicts[index].append(_judged(own, [target for target in targets if target.index == index]))

    def by_class(self) -> dict[int, Array]:
        """The average precision at each threshold, for each class that has a target."""
        return {index: self._average(index, count) for index, count in sorted(self.targets.items())}

    def means(self) -> dict[str, float | None]:
        table = np.array(list(self.by_class().values()))
        if not table.size:
            return dict.fromkeys(("map", "map50", "map75"))
        return {"map": float(table.mean()), "map50": float(table[:, 0].mean()), "map75": float(table[:, 5].mean())}

    def _average(self, index: int, targets: int) -> Array:
        if index not in self._scores:
            return np.zeros(len(THRESHOLDS))
        order = np.argsort(-np.array(self._scores[index]), kind="stable")
        averages = []
        for verdicts in np.concatenate(self._verdicts[index])[order].T:
            right, wrong = np.cumsum(verdicts == 1), np.cumsum(verdicts == -1)
            # At each recall, the best precision that any higher recall has.
            envelope = np.maximum.accumulate((right / np.maximum(right + wrong, 1))[::-1])[::-1]
            averages.append(np.append(envelope, 0)[np.searchsorted(right / targets, RECALLS)].mean())
        return np.array(averages)


def _judged(boxes: Sequence[Box], targets: Sequence[TrueObject]) -> Array:
    """For each box and threshold: 1 if it is the first on a target, 0 if it is on a crowd, and otherwise -1."""
    verdicts = np.full((len(boxes), len(THRESHOLDS)), -1, np.int8)
    if not targets:
        return verdicts
    crowds = np.array([target.is_crowd for target in targets])
    corners = np.array([list(box.edges.values()) for box in boxes])
    taken = np.zeros((len(THRESHOLDS), len(targets)), bool)
    for row, overlap in enumerate(overlaps(corners, np.array([target.corners for target in targets]), crowds)):
        are_close = overlap >= THRESHOLDS[:, None]
        free = are_close & ~taken & ~crowds
        hits = np.flatnonzero(free.any(axis=1))
        taken[hits, np.where(free, overlap, -1).argmax(axis=1)[hits]] = True
        verdicts[row, (are_close & crowds).any(axis=1)] = 0
        verdicts[row, hits] = 1
    return verdicts
