"""Chooses, from any number of samples, a bounded number to calibrate on and others to measure on."""

import hashlib
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..errors import InputError, within
from ..graph import Graph
from ..runtime.arguments import Arguments
from ..tensor import FLOAT32, FLOATS, Array
from .running import Inputs, Progress, Sample, runner

MOST_SAMPLES = 512
MOST_BYTES = 96 * 2**20
FEWEST_KEPT = 12
"""So many are kept however large they are."""
HELD_OUT_EVERY = 6
OUTLIER_FACTOR = 8
"""Up to a tenth of the samples are outliers, if their peaks are this many times those of all the others."""


@dataclass(frozen=True)
class Samples:
    calibration: list[Sample]
    held_out: list[Sample]
    """For a recurrent model, these come after the others, and both keep their order."""
    given: int
    outliers: int


def choose_samples(graph: Graph, given: Iterable[Inputs], progress: Progress) -> Samples:
    kept, count = _lowest_digests(graph, given, progress)
    if not count:
        raise InputError("there are no samples to calibrate on. Give some dozens of typical inputs")
    ordered = list(kept.values()) if graph.states else [kept[digest] for digest in sorted(kept)]
    usual = _without_outliers(ordered)
    if len(usual) < 2:
        found = "there is only one sample" if count == 1 else f"all {count} samples are alike"
        raise InputError(f"{found}, which cannot show the range of the model's values. Give some dozens that differ")
    samples = with_states(graph, usual) if graph.states else usual
    held_out = max(1, len(samples) // HELD_OUT_EVERY)
    return Samples(samples[:-held_out], samples[-held_out:], count, len(ordered) - len(usual))


def _lowest_digests(graph: Graph, given: Iterable[Inputs], progress: Progress) -> tuple[dict[bytes, Sample], int]:
    """A fair draw that depends neither on the samples' order nor on their repeats, and how many there were."""
    infos = {name: tensor.info for name, tensor in graph.inputs.items()}
    if isinstance(given, Mapping | str) or not isinstance(given, Iterable):
        raise InputError(f"samples is a {type(given).__name__}, but must be an iterable of dictionaries of inputs")
    sample_bytes = max(1, sum(info.nbytes for info in infos.values()))
    room = min(MOST_SAMPLES, max(FEWEST_KEPT, MOST_BYTES // sample_bytes))
    total = operator.length_hint(given) or None
    kept: dict[bytes, Sample] = {}
    arguments = Arguments(graph)
    count = 0
    for count, inputs in enumerate(given, 1):
        with within(f"sample {count}"):
            arrays = arguments.checked(inputs)
            for name, array in zip(infos, arrays, strict=True):
                if array.dtype in FLOATS and not np.isfinite(array).all():
                    raise InputError(f"input {name!r} holds NaN or infinity. Leave that sample out")
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()
        kept[digest] = [array.copy() for array in arrays]  # The caller may fill the same arrays again.
        if len(kept) > room:
            del kept[max(kept)]
        progress("Reading samples", count, total and max(total, count))
    return kept, count


def _without_outliers(samples: list[Sample]) -> list[Sample]:
    """One sample in other units than the rest would stretch every range, and leave the rest a few steps."""
    if len(samples) < 10:  # Among a few, nothing says which are the usual ones.
        return samples
    peaks = np.array([[_peak(array) for array in sample] for sample in samples])
    limits = [_usual_limit(column) for column in peaks.T]
    return [sample for sample, own in zip(samples, peaks, strict=True) if (own <= limits).all()]


def _usual_limit(peaks: Array) -> float:
    """It takes a gap: loud sounds among quiet ones come in all strengths, and must stay."""
    largest = np.sort(peaks)[-1 - len(peaks) // 10 :].tolist()
    return float(next((low for low, high in pairwise(largest) if 0 < OUTLIER_FACTOR * low < high), np.inf))


def _peak(array: Array) -> float:
    return float(np.abs(array.astype(FLOAT32)).max(initial=0)) if array.dtype in FLOATS else 0.0


def with_states(graph: Graph, samples: list[Sample]) -> list[Sample]:
    """Each sample with the states that it meets when all are run in turn."""
    step = runner(graph.arguments, [state.update for state in graph.states], len(samples))
    states = [state.initial for state in graph.states]
    completed: list[Sample] = []
    for inputs in samples:
        completed.append([*inputs, *states])
        states = step(completed[-1])
    return completed
