"""Top-1 and top-5 accuracy, and the classes that are most confused."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ... import Error
from ..explainer import Explainer
from ..results.classes import Classifier
from ..results.heads import outputs_in_words
from ..results.result import Result
from ..results.view import Score
from ..words import counted
from .truth import class_numbers

CONFUSIONS_SHOWN = 5
FEWEST_TO_SUSPECT = 10


class Accuracy:
    def __init__(self, explainer: Explainer, truth: Mapping[Path, str]) -> None:
        head = classifier_of(explainer)
        if head is None:
            raise Error(
                f"this truth is for one output of classes, not {outputs_in_words(explainer.interface)}; choose one "
                "with --outputs, or for a detector give a COCO .json file"
            )
        self._head = head
        self._labels = explainer.labels.get(head.output, ())
        numbers, self._pairing = class_numbers(truth.values(), self._labels, head.count)
        self._truth = {file: numbers[name] for file, name in truth.items()}
        self._names = self._labels or _names_by_number(numbers, head.count, self._pairing)
        self._pairs: Counter[tuple[int, int]] = Counter()
        """How often each true class was taken for each class."""
        self._in_top_5 = 0

    def add(self, file: Path, result: Result) -> None:
        scores = result.real[self._head.output].ravel()
        if len(scores) != self._head.count:
            raise Error(f"it gives {len(scores):,} scores, but the truth is for one row of {self._head.count:,}")
        if np.isnan(scores).any():
            raise Error("the model's scores for it are NaN")
        best = np.argsort(-scores, kind="stable")[:5].tolist()
        self._pairs[self._truth[file], best[0]] += 1
        self._in_top_5 += self._truth[file] in best

    def as_json(self) -> dict[str, Any]:
        self._refuse_shifted_numbers()
        samples = self._pairs.total()
        confusions = [
            {"truth": self._described(truth), "taken_for": self._described(taken), "count": count}
            for truth, taken, count in self._confusions()
        ]
        return {
            "samples": samples,
            "top1": self._hits() / samples if samples else None,
            "top5": self._in_top_5 / samples if samples else None,
            "confusions": confusions,
        }

    def facts(self) -> list[tuple[str, str]]:
        self._refuse_shifted_numbers()
        samples = self._pairs.total()
        if not samples:
            return []
        hits = {"Top-1": self._hits(), "Top-5": self._in_top_5}
        facts = [(heading, f"{count / samples:.1%} ({count:,} of {samples:,})") for heading, count in hits.items()]
        classes = len({truth for truth, _ in self._pairs})
        facts.append(("Classes", f"{classes:,} of the model's {self._head.count:,}, matched {self._pairing}"))
        for place, (truth, taken, count) in enumerate(self._confusions()[:CONFUSIONS_SHOWN]):
            mistake = f"{self._name(truth)} taken for {self._name(taken)}, {counted(count, 'time')}"
            facts.append(("" if place else "Confused", mistake))
        return facts

    def _hits(self, shift: int = 0) -> int:
        return sum(count for (truth, taken), count in self._pairs.items() if truth + shift == taken)

    def _confusions(self) -> list[tuple[int, int, int]]:
        return [(truth, taken, count) for (truth, taken), count in self._pairs.most_common() if truth != taken]

    def _name(self, index: int) -> str:
        return Score.of(index, self._names, 0).name

    def _described(self, index: int) -> dict[str, Any]:
        return {"class": index, "label": Score.of(index, self._names, 0).label}

    def _refuse_shifted_numbers(self) -> None:
        """Lists for ImageNet count with or without a background class. The wrong one would score a good model 0%."""
        samples, classes = self._pairs.total(), {truth for truth, _ in self._pairs}
        if self._pairing != "by number" or samples < FEWEST_TO_SUSPECT or len(classes) < 3:
            return
        for shift, side in ((1, "below"), (-1, "above")):
            if self._hits(shift) > max(samples / 2, 10 * self._hits()):
                raise Error(
                    f"the truth's number is one {side} the model's class in {self._hits(shift):,} of {samples:,} "
                    "samples, so they count from different starts; renumber it, or give it as names with --labels"
                )


def classifier_of(explainer: Explainer) -> Classifier | None:
    """The model's one output of classes, or the one that has labels."""
    heads = [head for head in explainer.heads.values() if isinstance(head, Classifier)]
    heads = [head for head in heads if head.output in explainer.labels] or heads
    return heads[0] if len(heads) == 1 else None


def _names_by_number(numbers: Mapping[str, int], count: int, pairing: str) -> list[str]:
    names = {} if pairing == "by number" else {number: name for name, number in numbers.items()}
    return [names.get(index, "") for index in range(count)]
