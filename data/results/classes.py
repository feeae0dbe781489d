"""A classifier's scores, and the best classes by them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ... import TensorInfo
from ..interface import Interface
from ..values import Array, is_real
from ..words import counted, printable
from .view import Head, Scene, Score, score_lines

SAMPLES_SHOWN = 8
IMAGENET_CLASSES = (1000, 1001)
SCORING_LAYERS = ("FullyConnected", "BatchMatMul", "Convolution2d", "Softmax", "LogSoftmax", "Input")
"""Scores come from weights for each class. What is pooled, normalized or activated last is a row of features."""
FEATURE_NAME = re.compile(r"embed|feature|hidden|pooler|landmark|box|audio|wave", re.IGNORECASE)


@dataclass(frozen=True)
class Ranking:
    """The best classes for each sample of a batch. `output` is named where the model has several."""

    key: ClassVar[str] = "top"

    samples: list[list[Score]]
    are_probabilities: bool
    output: str | None

    @property
    def _style(self) -> str:
        return ".1%" if self.are_probabilities else ".4g"

    def paragraphs(self) -> Iterator[list[str]]:
        for sample, scores in enumerate(self.samples[:SAMPLES_SHOWN]):
            place = [f"of {printable(self.output)}"] if self.output else []
            place += [f"in sample {sample}"] * (len(self.samples) > 1)
            yield score_lines(scores, self._style, [" ".join(place)])
        if (hidden := len(self.samples) - SAMPLES_SHOWN) > 0:
            yield [f"--json has the classes of {counted(hidden, 'more sample')}"]

    def headline(self) -> str:
        best = self.samples[0][0]
        return f"{best.name} {best.value:{self._style}}"

    def as_json(self) -> Any:
        return [[score.as_json() for score in scores] for scores in self.samples]


@dataclass(frozen=True)
class Classifier(Head):
    can_be_drawn = False

    output: str
    info: TensorInfo
    count: int
    looks_like_scores: bool
    """By its name and by the layer that makes it."""
    stands_alone: bool
    """Whether all the model's outputs are such rows."""

    @property
    def classes(self) -> int:
        return self.count

    @property
    def usual_resize(self) -> str:
        return "crop" if self.stands_alone else "stretch"

    def view(self, scene: Scene) -> Ranking | None:
        """A ranking if the output has labels, holds probabilities, or is the one row of scores that a model gives."""
        scores = scene.real[self.output].reshape(-1, self.count)
        are_probabilities = _are_probabilities(scores, self.info)
        is_only_row = len(scene.real) == len(scores) == 1
        are_scores = is_only_row and (self.looks_like_scores or _are_log_probabilities(scores))
        if not (scene.is_named or scene.labels or are_probabilities or are_scores):
            return None
        best = np.argsort(-scores, kind="stable")[:, : scene.settings.top]
        samples = [[Score.of(i, scene.labels, row[i]) for i in order] for row, order in zip(scores, best, strict=True)]
        return Ranking(samples, are_probabilities, self.output if len(scene.real) > 1 else None)


def classifiers(interface: Interface) -> dict[str, Head]:
    """The outputs that could be one real score for each sample and class."""
    counts = {name: count for name, info in interface.outputs.items() if (count := _class_count(info))}
    stand_alone = len(counts) == len(interface.outputs)
    heads: dict[str, Head] = {}
    for name, count in counts.items():
        by_weights = interface.makers[name] in SCORING_LAYERS and not FEATURE_NAME.search(name)
        heads[name] = Classifier(
            name, interface.outputs[name], count, by_weights or count in IMAGENET_CLASSES, stand_alone
        )
    return heads


def _class_count(info: TensorInfo) -> int | None:
    sizes = [size for size in info.shape[len(info.shape) > 1 :] if size != 1]
    return sizes[0] if is_real(info) and len(sizes) == 1 and 0 not in info.shape else None


def _are_probabilities(scores: Array, info: TensorInfo) -> bool:
    # Quantization rounds the long tail of small probabilities to nothing.
    least = 0.5 if info.quantization and max(info.quantization.scales) <= 1 / 255 + 1e-6 else 0.99
    if not np.all((scores >= 0) & (scores <= 1)):
        return False
    sums = scores.sum(axis=1)
    return bool(np.all((sums >= least) & (sums <= (1.1 if info.quantization else 1.01))))


def _are_log_probabilities(scores: Array) -> bool:
    return bool(np.all(scores <= 0) and np.allclose(np.exp(scores).sum(axis=1), 1, atol=0.01))
