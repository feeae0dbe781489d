"""A classifier's scores, and the best classes by them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ... import TensorInfo
from ..interface import Interface
from ..values import Array, Arrays, is_real
from ..words import counted, printable
from .view import Explanation, Score, score_lines

SAMPLES_SHOWN = 8


@dataclass(frozen=True)
class Ranking:
    """The best classes for each sample of a batch. `output` is named where the model has several."""

    key: ClassVar[str] = "top"

    samples: list[list[Score]]
    are_probabilities: bool
    output: str | None

    def paragraphs(self) -> Iterator[list[str]]:
        for sample, scores in enumerate(self.samples[:SAMPLES_SHOWN]):
            place = [f"of {printable(self.output)}"] if self.output else []
            place += [f"in sample {sample}"] * (len(self.samples) > 1)
            yield score_lines(scores, ".1%" if self.are_probabilities else ".4g", [" ".join(place)])
        if (hidden := len(self.samples) - SAMPLES_SHOWN) > 0:
            yield [f"--json has the classes of {counted(hidden, 'more sample')}"]

    def as_json(self) -> Any:
        return [[score.as_json() for score in scores] for scores in self.samples]


@dataclass(frozen=True)
class Classifier:
    output: str
    info: TensorInfo
    classes: int

    def view(self, real: Arrays, labels: Sequence[str] | None, explanation: Explanation) -> Ranking | None:
        """A ranking if the output has labels, holds probabilities, or is the one row of scores that a model gives."""
        scores = real[self.output].reshape(-1, self.classes)
        are_probabilities = _are_probabilities(scores, self.info)
        if not (labels or are_probabilities or len(real) == len(scores) == 1):
            return None
        best = np.argsort(-scores, kind="stable")[:, : explanation.top]
        samples = [[Score.of(i, labels, row[i]) for i in order] for row, order in zip(scores, best, strict=True)]
        return Ranking(samples, are_probabilities, self.output if len(real) > 1 else None)


def classifiers(interface: Interface) -> Iterator[tuple[str, Classifier]]:
    """The outputs that could be one real score for each sample and class."""
    for name, info in interface.outputs.items():
        shape = info.shape
        sizes = [size for size in shape[len(shape) > 1 :] if size != 1]
        if is_real(info) and len(sizes) == 1 and 0 not in shape:
            yield name, Classifier(name, info, sizes[0])


def _are_probabilities(scores: Array, info: TensorInfo) -> bool:
    # Quantization rounds the long tail of small probabilities to nothing.
    least = 0.5 if info.quantization and max(info.quantization.scales) <= 1 / 255 + 1e-6 else 0.99
    if not np.all((scores >= 0) & (scores <= 1)):
        return False
    sums = scores.sum(axis=1)
    return bool(np.all((sums >= least) & (sums <= (1.1 if info.quantization else 1.01))))
