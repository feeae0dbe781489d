"""Quantizes, measures the loss, and keeps the worst layers wider until it is small enough."""

from collections.abc import Collection, Iterable
from numbers import Real

import numpy as np

from ..errors import Error, UnsupportedError
from ..graph import Graph, Node
from ..locks import cached_property
from ..tensor import INT8, INT16
from .calibration import Calibration
from .copy import Copy
from .integers import IntegerCopy
from .loss import Meter
from .made_up import made_up_samples
from .preparing import prepared
from .region import IntegerRegion, has_weights, is_product
from .report import LayerLoss, OutputLoss, Quantized
from .running import Inputs, Progress
from .samples import choose_samples
from .tables import is_lookup
from .weights import WeightCopy

_ACTIVATION_TYPES = {"int8": INT8, "int16x8": INT16}
_WEIGHT_BITS = {"weights8": 8, "weights4": 4}
SCHEMES = (*_ACTIVATION_TYPES, *_WEIGHT_BITS)
ENDS = ("float", "int8", "uint8")

USELESS_LOSS = 0.5
"""The error is then half as large as the signal: 6 dB."""


def _check_request(scheme: str, ends: str, allowed_loss: float | None, has_samples: bool) -> None:
    for role, value, choices in (("scheme", scheme, SCHEMES), ("type of the ends", ends, ENDS)):
        if value not in choices:
            raise UnsupportedError(f"the {role} is {value!r}, but must be one of {', '.join(choices)}")
    if scheme in _WEIGHT_BITS and ends != "float":
        raise UnsupportedError(f"{scheme} computes in floats, so its ends cannot be {ends}. The scheme int8 has those")
    if allowed_loss is not None and not (isinstance(allowed_loss, Real) and 0 < allowed_loss <= 1):
        raise UnsupportedError(f"the allowed loss is {allowed_loss!r}, but must be above 0 and at most 1, such as 0.05")
    if not has_samples and (scheme in _ACTIVATION_TYPES or allowed_loss):
        needy = scheme if scheme in _ACTIVATION_TYPES else "an allowed loss"
        raise UnsupportedError(f"{needy} needs samples to calibrate on. Give some dozens of typical inputs")


class Quantizer:
    def __init__(
        self,
        graph: Graph,
        samples: Iterable[Inputs] | None,
        scheme: str,
        ends: str,
        allowed_loss: float | None,
        progress: Progress | None,
    ) -> None:
        if scheme in _WEIGHT_BITS and isinstance(samples, list | tuple) and not samples:
            samples = None
        _check_request(scheme, ends, allowed_loss, samples is not None)
        self._scheme = scheme
        self._ends = None if ends == "float" else np.dtype(ends)
        self._progress = progress or (lambda stage, done, total: None)
        self._graph = graph = prepared(graph)
        can_narrow = is_product if scheme in _ACTIVATION_TYPES else lambda node: has_weights(node) or is_lookup(node)
        if not any(map(can_narrow, graph.nodes)):
            raise UnsupportedError("the model has no convolution or matrix product, in float32 or float16, to quantize")
        self._samples = made_up_samples(graph) if samples is None else choose_samples(graph, samples, self._progress)
        self._meter = Meter(graph, self._samples.calibration, self._samples.held_out, self._progress)
        self._wide: list[Node] = []
        self._first = self.best = self._copy(self._wide)
        self._losses = self._meter.losses(self.best)
        if allowed_loss:
            self._widen_to(allowed_loss)
        elif self._worst.loss > USELESS_LOSS:
            raise Error(f"the result would be useless: {self._shortfall()}. {self._ways_out()}")

    def report(self) -> Quantized:
        samples = self._samples
        layers = (LayerLoss(node.name, node.layer.kind, loss, node in self._wide) for node, loss in self._blame.items())
        return Quantized(
            graph=self.best.graph(),
            outputs=tuple(self._losses),
            layers=tuple(layers),
            narrow_share=_narrow_share(self.best),
            given=samples.given,
            calibrated_on=len(samples.calibration),
            measured_on=len(samples.held_out),
            outliers=samples.outliers,
        )

    def _copy(self, wide: Collection[Node]) -> Copy:
        samples = self._samples.calibration
        if self._scheme in _WEIGHT_BITS:
            return WeightCopy(self._graph, _WEIGHT_BITS[self._scheme], wide, samples, self._progress)
        region = IntegerRegion(self._graph, self._ends is not None, wide)
        calibration = Calibration.of(region, _ACTIVATION_TYPES[self._scheme], samples, self._progress)
        return IntegerCopy(calibration, samples, self._ends, self._progress)

    @property
    def _worst(self) -> OutputLoss:
        return max(self._losses, key=lambda output: output.loss)

    @cached_property
    def _blame(self) -> dict[Node, float]:
        return self._meter.blame(self._first)

    def _widen_to(self, allowed: float) -> None:
        """The layers' errors add up about as independent noises do, which predicts how many have to go."""
        while self._worst.loss > allowed:
            ranked, count = list(self._blame), len(self._wide)
            most = len(ranked) if 4 in self._first.bits.values() else len(ranked) - 1
            if count >= most:
                raise Error(
                    f"a loss of {_percent(allowed)} cannot be met: with {count} of {len(ranked)} layers kept wider, "
                    f"{self._shortfall()}. Allow more, or choose a wider scheme" + " or float ends" * bool(self._ends)
                )
            left = np.cumsum(np.square(list(self._blame.values()))[::-1])[::-1]
            predicted = np.count_nonzero(left > left[count] * (allowed / self._worst.loss) ** 2)
            self._wide = ranked[: min(most, max(int(predicted), count + 1 + count // 4))]
            self.best = self._copy(self._wide)
            self._losses = self._meter.losses(self.best)

    def _shortfall(self) -> str:
        inputs = "samples that were held out" if self._samples.given else "made-up inputs"
        return f"the error of output {self._worst.name!r} is {_percent(self._worst.loss)} of its spread on {inputs}"

    def _ways_out(self) -> str:
        if not self._samples.given:
            return "Give samples to calibrate on, to which the weights are then fitted"
        worst = ", ".join(repr(node.name[:80]) for node in list(self._blame)[:3])
        return (
            f"The worst layers are {worst}. Set an allowed loss, which keeps such layers wider, or choose a wider "
            "scheme. Check too that the samples are scaled as the model expects"
        )


def _narrow_share(copy: Copy) -> float:
    sizes = {
        x: x.info.size for node in copy.source.nodes for x in node.inputs if x.value is not None and x.info.rank > 1
    }
    narrow = {x for node in copy.source.nodes if node in copy.bits or is_lookup(node) for x in node.inputs}
    return sum(size for x, size in sizes.items() if x in narrow) / max(1, sum(sizes.values()))


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
