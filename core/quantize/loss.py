"""Measures how far a quantized model is from the float one, and which layers are to blame."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ..graph import Graph, Node, Tensor
from ..layers import Builder, DetectionPostProcess, Select, TopK, Weighted
from ..tensor import BOOL, FLOAT64, Array, TensorInfo
from .copy import Copy
from .region import leading_to
from .report import OutputLoss
from .running import Progress, Sample, runner, tracked

SPREAD_SAMPLES = 32
BLAME_RUNS = 200
"""Each layer is tried on 2 to 16 samples, so that all of them together take about this many runs."""


class Meter:
    """A loss is the root mean square error of an output, as a share of the standard deviation of its float values."""

    def __init__(self, graph: Graph, samples: Sequence[Sample], held_out: Sequence[Sample], progress: Progress) -> None:
        self._graph = graph
        self._held_out = held_out
        self._progress = progress
        self._watched = _watched(graph)
        self._variances = _variances(map(self._float_model(), [*held_out, *samples[:SPREAD_SAMPLES]]))

    def _float_model(self) -> Callable[[Sample], list[Array]]:
        """It is not kept, since its packed weights would be in memory all through the fitting."""
        return runner(self._graph.arguments, self._watched.values(), len(self._held_out) + SPREAD_SAMPLES)

    def losses(self, copy: Copy) -> list[OutputLoss]:
        """On the samples that were held out."""
        errors = np.zeros(len(self._watched))
        agreements = np.zeros(len(self._watched))
        for truth, found in zip(map(self._float_model(), self._held_out), self._in_turn(copy), strict=True):
            errors += _errors(found, truth)
            agreements += [a.argmax() == b.argmax() for a, b in zip(found, truth, strict=True)]
        losses = np.sqrt(errors / len(self._held_out) / self._variances)
        return [
            OutputLoss(name, float(loss), float(agreed / len(self._held_out)) if _is_scores(tensor.info) else None)
            for (name, tensor), loss, agreed in zip(self._watched.items(), losses, agreements, strict=True)
        ]

    def _in_turn(self, copy: Copy) -> Iterator[list[Array]]:
        """A recurrent model carries its own states, so that errors may build up as they would in use."""
        graph, count = self._graph, len(self._watched)
        results = [*self._watched.values(), *(state.update for state in graph.states)]
        run = runner(graph.arguments, map(copy.floats, results), len(self._held_out))
        states = self._held_out[0][len(graph.inputs) :]
        for sample in tracked(self._held_out, "Measuring the loss", self._progress):
            values = run([*sample[: len(graph.inputs)], *states])
            states = values[count:]
            yield values[:count]

    def blame(self, copy: Copy) -> dict[Node, float]:
        """For each narrowed layer, worst first: the loss of the worst output if that layer alone is narrowed."""
        nodes = list(copy.bits)
        samples = self._held_out[: min(max(2, BLAME_RUNS // len(nodes)), 16)]
        switches = {node: Tensor(TensorInfo((1,), BOOL)) for node in nodes}
        switched = _switched(copy, switches)
        results = (switched.get(tensor, tensor) for tensor in self._watched.values())
        run = runner([*self._graph.arguments, *switches.values()], results, len(samples) * len(nodes))
        errors = {node: np.zeros(len(self._watched)) for node in nodes}
        truth: list[Array] = []
        trials = [(sample, node) for sample in samples for node in (None, *nodes)]
        for sample, narrow in tracked(trials, "Finding the worst layers", self._progress):
            found = run([*sample, *(np.array([node is narrow]) for node in nodes)])
            if narrow is None:
                truth = found
            else:
                errors[narrow] += _errors(found, truth)
        losses = {node: float(np.sqrt(own / len(samples) / self._variances).max()) for node, own in errors.items()}
        return dict(sorted(losses.items(), key=lambda pair: -pair[1]))


def _switched(copy: Copy, switches: dict[Node, Tensor]) -> dict[Tensor, Tensor]:
    """One model in which an input switches each layer between its two forms, since compiling takes the longest."""
    copies: dict[Tensor, Tensor] = {}
    for node in copy.source.nodes:
        inputs = [copies.get(tensor, tensor) for tensor in node.inputs]
        copies.update(zip(node.outputs, node.with_inputs(inputs).outputs, strict=True))
        if node in switches:
            forms = copy.alone(node, inputs), copies[node.output]
            copies[node.output] = Builder(node.origin).add(Select(), switches[node], *forms)
    return copies


def _watched(graph: Graph) -> dict[str, Tensor]:
    """The float outputs. Where a model ends by picking, as of its best boxes, the scores that it picks by.

    Two near scores that change places would otherwise count as a large error.
    """
    computed = _after_products(graph)
    before_products = leading_to(graph, (node for node in graph.nodes if isinstance(node.layer, Weighted)))
    picked: set[Tensor] = set()
    watched = {}
    for node in graph.nodes:
        picks = isinstance(node.layer, DetectionPostProcess | TopK) or not node.output.info.is_real
        is_last = node.output in computed and before_products.isdisjoint(node.outputs)
        if is_last and (picks or not picked.isdisjoint(node.inputs)):
            picked.update(node.outputs)
            scores = (x for x in node.inputs if x in computed and x not in picked and x.producer)
            watched.update({x: f"{x.producer.name} (before {node.layer.kind})" for x in scores if x.producer})
    watched.update({tensor: name for name, tensor in graph.outputs.items() if tensor not in picked})
    named: dict[str, Tensor] = {}
    for tensor, name in watched.items():
        if tensor.info.size:
            named[name if name not in named else f"{name} {len(named)}"] = tensor
    return named


def _after_products(graph: Graph) -> set[Tensor]:
    computed: set[Tensor] = set()
    for node in graph.nodes:
        if isinstance(node.layer, Weighted) or not computed.isdisjoint(node.inputs):
            computed.update(node.outputs)
    return computed


def _is_scores(info: TensorInfo) -> bool:
    return info.size > 1 and info.rank in (1, 2) and info.size == info.shape[-1]


def _errors(found: Sequence[Array], truth: Sequence[Array]) -> Array:
    """Mean squares. A value that is not finite is no error where both have it, and otherwise an infinite one."""
    errors = []
    for a, b in zip(found, truth, strict=True):
        differs = (a != b) & ((a == a) | (b == b))
        squares = np.square(a[differs].astype(FLOAT64) - b[differs].astype(FLOAT64))
        errors.append(np.nan_to_num(squares.sum() / a.size, nan=np.inf, posinf=np.inf))
    return np.array(errors)


def _variances(runs: Iterable[Sequence[Array]]) -> Array:
    """Of each output, over all its elements and all runs. One that is all but constant goes by its size instead."""
    moments = []
    for outputs in runs:
        values = [np.nan_to_num(output.astype(FLOAT64), nan=0, posinf=0, neginf=0) for output in outputs]
        moments.append([(each.mean(), each.var()) for each in values])
    means, variances = np.array(moments).transpose(2, 0, 1)
    pooled = variances.mean(axis=0) + means.var(axis=0)
    size = np.square(means).mean(axis=0)
    return np.asarray(np.where(pooled > 1e-12 * size, pooled, np.where(size > 0, size, 1)))
