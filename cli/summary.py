"""What armnn-run says of a run, in words or as JSON."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import click
import numpy as np

from .. import Network, Report, TensorInfo
from .classes import Ranking, Score
from .inputs import Feed
from .text import counted, print_facts, printable, some_of
from .values import Array, real

MAX_SAMPLES_SHOWN = 8
MAX_VALUES_SHOWN = 8


@dataclass(frozen=True)
class Times:
    """In milliseconds."""

    load: float
    compile: float
    inferences: list[float]

    @property
    def median(self) -> float:
        # numpy.median would import numpy.ma, which takes longer than most inferences.
        ordered = sorted(self.inferences)
        return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


@dataclass(frozen=True)
class Summary:
    network: Network
    feeds: Mapping[str, Feed]
    outputs: Mapping[str, Array]
    rankings: Mapping[str, Ranking]
    times: Times

    def print(self) -> None:
        for name, ranking in self.rankings.items():
            _print_ranking(ranking, name if len(self.outputs) > 1 else None)
        facts = []
        for name, info in self.network.inputs.items():
            feed = self.feeds[name]
            facts += [("Input", f"{name}: {info}"), ("", ", ".join([feed.origin or "random values", *feed.steps]))]
        for name, info in self.network.outputs.items():
            facts += [("Output", f"{name}: {info}"), ("", _values_in_words(real(self.outputs[name], info)))]
        facts += [("Backend", line) for line in _backends_in_words(self.network.report)]
        print_facts([*facts, ("Time", _times_in_words(self.times))])

    def as_json(self) -> dict[str, Any]:
        times, report = self.times, self.network.report
        return {
            "inputs": [
                _described(name, self.network.inputs[name]) | {"source": feed.origin, "preprocessing": feed.steps}
                for name, feed in self.feeds.items()
            ],
            "outputs": [self._output_as_json(name, info) for name, info in self.network.outputs.items()],
            "backends": Counter(layer.backend for layer in report.layers),
            "milliseconds": {"load": times.load, "compile": times.compile, "inference": times.median},
            "iterations": {"count": len(times.inferences), "min": min(times.inferences), "max": max(times.inferences)},
        }

    def _output_as_json(self, name: str, info: TensorInfo) -> dict[str, Any]:
        low, high, not_finite = _range(real(self.outputs[name], info))
        samples = self.rankings[name].samples if name in self.rankings else None
        top = None if samples is None else [[_score_as_json(score) for score in scores] for scores in samples]
        return _described(name, info) | {"min": low, "max": high, "not_finite": not_finite, "top": top}


def _print_ranking(ranking: Ranking, output: str | None) -> None:
    for sample, scores in enumerate(ranking.samples[:MAX_SAMPLES_SHOWN]):
        names = [printable(score.label or f"class {score.index}") for score in scores]
        place = [f"of {printable(output)}"] if output else []
        place += [f"in sample {sample}"] * (len(ranking.samples) > 1)
        for rank, (name, score) in enumerate(zip(names, scores, strict=True)):
            value = f"{score.value:.1%}" if ranking.are_probabilities else f"{score.value:.4g}"
            remarks = [f"class {score.index}"] * bool(score.label) + place * (rank == 0)
            line = f"{name:<{max(map(len, names))}}  {value:>7}  {' '.join(remarks)}"
            click.secho(line.rstrip(), bold=rank == 0)
        click.echo()
    if (hidden := len(ranking.samples) - MAX_SAMPLES_SHOWN) > 0:
        click.echo(f"--json has the classes of {counted(hidden, 'more sample')}\n")


def _range(values: Array) -> tuple[float | None, float | None, int]:
    """The lowest and highest of the finite values (magnitudes, if complex), and how many others there are."""
    finite = values[np.isfinite(values)]
    finite = np.abs(finite) if finite.dtype.kind == "c" else finite
    low, high = (finite.min().item(), finite.max().item()) if finite.size else (None, None)
    return low, high, values.size - finite.size


def _values_in_words(values: Array) -> str:
    if values.size <= MAX_VALUES_SHOWN:
        return ", ".join(map(_number, values.ravel().tolist())) or "empty"
    low, high, not_finite = _range(values)
    words = [] if low is None or high is None else [f"from {_number(low)} to {_number(high)}"]
    return ", ".join(words + [f"{not_finite:,} NaN or infinite"] * bool(not_finite))


def _number(value: complex) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def _backends_in_words(report: Report) -> list[str]:
    counts = Counter(layer.backend for layer in report.layers)
    if len(counts) < 2:
        return [f"{backend} ran every layer ({count:,})" for backend, count in counts.items()]
    return [
        f"{backend} ran {counted(count, 'layer')}: "
        + some_of(layer.type for layer in report.layers if layer.backend == backend)
        for backend, count in counts.most_common()
    ]


def _times_in_words(times: Times) -> str:
    words = f"load {_duration(times.load)}, compile {_duration(times.compile)}, inference {_duration(times.median)}"
    if len(runs := times.inferences) == 1:
        return words
    return f"{words} (median of {len(runs):,}, from {_duration(min(runs))} to {_duration(max(runs))})"


def _duration(milliseconds: float) -> str:
    return f"{milliseconds:.3g} ms" if milliseconds < 100 else f"{milliseconds:,.0f} ms"


def _described(name: str, info: TensorInfo) -> dict[str, Any]:
    quantization = info.quantization and asdict(info.quantization)
    return {"name": name, "shape": info.shape, "dtype": info.dtype.name, "quantization": quantization}


def _score_as_json(score: Score) -> dict[str, Any]:
    return {"class": score.index, "label": score.label, "score": score.value if math.isfinite(score.value) else None}
