"""Finds the outputs that score classes, and ranks those."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .. import Error, TensorInfo
from .labels import Labels
from .text import counted, some_of
from .values import Array, is_integer, real


@dataclass(frozen=True)
class Score:
    index: int
    label: str | None
    value: float


@dataclass(frozen=True)
class Ranking:
    """The best classes for each sample of a batch."""

    samples: list[list[Score]]
    are_probabilities: bool


def class_count(info: TensorInfo) -> int | None:
    """The number of classes, if this could be one real score for each sample and class."""
    sizes = [size for size in info.shape[len(info.shape) > 1 :] if size != 1]
    is_real = info.quantization or not (is_integer(info) or info.dtype.kind in "bc")
    return sizes[0] if is_real and len(sizes) == 1 and 0 not in info.shape else None


def match_labels(labels: Labels, outputs: Mapping[str, TensorInfo]) -> dict[str, list[str]]:
    """The class names of each output that the labels fit."""
    counts = {name: count for name, info in outputs.items() if (count := class_count(info))}
    if not counts:
        raise Error(f"{labels.path}: labels need an output of class scores, not {some_of(map(str, outputs.values()))}")
    matched = {name: names for name, count in counts.items() if (names := labels.for_classes(count))}
    if not matched:
        raise Error(
            f"{labels.path}: this has {counted(len(labels.names), 'label')}, but the model has "
            f"{some_of(map(str, counts.values()))} classes; give one name a line and nothing else"
        )
    return matched


def rank_classes(
    arrays: Mapping[str, Array], outputs: Mapping[str, TensorInfo], labels: Mapping[str, list[str]], top: int
) -> dict[str, Ranking]:
    """A ranking for each output that has labels, holds probabilities, or is the one row of scores a model gives."""
    rankings = {}
    for name, info in outputs.items():
        if top and (count := class_count(info)):
            scores = real(arrays[name], info).reshape(-1, count)
            are_probabilities = _are_probabilities(scores, info)
            if name in labels or are_probabilities or len(outputs) == len(scores) == 1:
                rankings[name] = Ranking([_best(row, labels.get(name), top) for row in scores], are_probabilities)
    return rankings


def _are_probabilities(scores: Array, info: TensorInfo) -> bool:
    # Quantization rounds the long tail of small probabilities to nothing.
    least = 0.5 if info.quantization and max(info.quantization.scales) <= 1 / 255 + 1e-6 else 0.99
    if not np.all((scores >= 0) & (scores <= 1)):
        return False
    sums = scores.sum(axis=1)
    return bool(np.all((sums >= least) & (sums <= (1.1 if info.quantization else 1.01))))


def _best(scores: Array, labels: list[str] | None, top: int) -> list[Score]:
    order = np.argsort(-scores, kind="stable")[:top].tolist()
    return [Score(index, labels[index] if labels else None, float(scores[index])) for index in order]
