"""How closely a model follows another on the same samples, such as the float model that it was quantized from."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import Error
from ..explainer import Explainer
from ..results.boxes import Detections
from ..results.heads import outputs_in_words
from ..results.result import Result
from ..values import Array
from ..words import finite
from .accuracy import classifier_of
from .precision import LEAST_SCORE, Precision, TrueObject


@dataclass
class Share:
    same: int = 0
    total: int = 0

    def add(self, these: Array, those: Array) -> None:
        self.same += int(np.sum(these == those))
        self.total += these.size

    @property
    def value(self) -> float | None:
        return self.same / self.total if self.total else None


@dataclass
class Noise:
    """Sums over all samples, for the variance of the reference and the mean square of the difference."""

    count: int = 0
    total: float = 0
    squares: float = 0
    error: float = 0

    def add(self, actual: Array, expected: Array) -> None:
        actual, expected = (np.abs(x) if x.dtype.kind == "c" else x.astype(float) for x in (actual, expected))
        # An infinity that both have, as in a mask, is no difference.
        counts = np.isfinite(expected) | (actual != expected)
        actual, expected = actual[counts], expected[counts]
        with np.errstate(all="ignore"):
            self.count += expected.size
            self.total += float(expected.sum())
            self.squares += float(np.square(expected).sum())
            self.error += float(np.square(actual - expected).sum())

    @property
    def decibels(self) -> float:
        if not self.error:
            return math.inf
        ratio = (self.squares - self.total * self.total / self.count) / self.error
        return 10 * math.log10(ratio) if ratio > 0 else -math.inf


class Agreement:
    def __init__(self, explainer: Explainer, reference: Explainer) -> None:
        self._outputs = _paired_outputs(explainer, reference)
        self._classifiers = classifier_of(explainer), classifier_of(reference)
        mine, theirs = self._classifiers
        if mine and theirs and mine.count != theirs.count and {mine.count, theirs.count} != {1000, 1001}:
            self._classifiers = None, None
        have_pictures = all(any(head.can_be_drawn for head in e.heads.values()) for e in (explainer, reference))
        if not (self._outputs or all(self._classifiers) or have_pictures):
            own, other = (outputs_in_words(one.interface) for one in (explainer, reference))
            raise Error(f"the models' outputs cannot be compared: one gives {own}, and the other {other}")
        # Two detectors may number their classes differently.
        self._labels = [next(iter(one.labels.values()), ()) for one in (explainer, reference)]
        self._noise: defaultdict[str, Noise] = defaultdict(Noise)
        self._top, self._pixels = Share(), Share()
        self._boxes = Precision()

    def add(self, result: Result, reference: Result) -> None:
        for name, other in self._outputs.items():
            actual, expected = result.real[name], reference.real[other]
            if actual.size == expected.size:
                self._noise[name].add(actual.ravel(), expected.ravel())
        mine, theirs = self._classifiers
        if mine and theirs and (result.classes or reference.classes):
            these, those = result.real[mine.output], reference.real[theirs.output]
            # ImageNet's classes are the last 1000, with or without a background before them.
            best = these.reshape(-1, mine.count).argmax(axis=1) - mine.count
            expected = those.reshape(-1, theirs.count).argmax(axis=1) - theirs.count
            if len(best) == len(expected):
                self._top.add(best, expected)
        mask, other_mask = result.mask, reference.mask
        if mask is not None and other_mask is not None and mask.shape == other_mask.shape:
            self._pixels.add(mask[mask >= 0], other_mask[mask >= 0])
        if (detections := result.first(Detections)) and reference.first(Detections):
            targets = [TrueObject(self._own_class(box.score.index), (*box.edges.values(),)) for box in reference.boxes]
            self._boxes.add(detections.down_to(LEAST_SCORE), targets)

    def _own_class(self, index: int) -> int:
        own, other = self._labels
        if own == other or not (own and 0 <= index < len(other)):
            return index
        return own.index(other[index]) if other[index] in own else -1 - index

    def as_json(self) -> dict[str, Any]:
        decibels = {name: finite(noise.decibels) for name, noise in self._noise.items()}
        identical = [name for name, noise in self._noise.items() if not noise.error]
        shares = {"top1": self._top.value, "pixels": self._pixels.value, "map50": self._boxes.means()["map50"]}
        return {**shares, "decibels": decibels, "identical": identical}

    def facts(self) -> list[tuple[str, str]]:
        lines = []
        if self._top.total:
            lines.append(f"the same top class in {self._top.value:.1%} ({self._top.same:,} of {self._top.total:,})")
        if self._pixels.total:
            lines.append(f"the same class for {self._pixels.value:.1%} of the pixels")
        if (boxes := self._boxes.means()["map50"]) is not None:
            lines.append(f"mAP50 of {boxes:.1%}, with its {self._boxes.targets.total():,} boxes as the truth")
        for name, noise in self._noise.items():
            lines.append(f"{name}: {noise.decibels:.1f} dB of signal to noise" if noise.error else f"{name}: the same")
        return [("" if place else "Agreement", line) for place, line in enumerate(lines or ["nothing to compare"])]


def _paired_outputs(explainer: Explainer, reference: Explainer) -> dict[str, str]:
    """By name, or else by a shape that only one output of each model has."""
    own, other = (
        {name: [size for size in info.shape if size != 1] for name, info in one.interface.outputs.items()}
        for one in (explainer, reference)
    )
    pairs = {}
    for name, shape in own.items():
        alike = [candidate for candidate, theirs in other.items() if theirs == shape]
        if name in alike or (len(alike) == 1 and list(own.values()).count(shape) == 1):
            pairs[name] = name if name in alike else alike[0]
    return pairs
