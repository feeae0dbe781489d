"""Says what quantizing lost, and in which layers."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from ... import LayerLoss, OutputLoss, Quantized
from ...data.words import counted
from ..common.text import shortened

WORST_LAYERS = 5


@dataclass(frozen=True)
class Loss:
    scheme: str
    quantized: Quantized

    def facts(self) -> list[tuple[str, str]]:
        layers, share = self.quantized.layers, self.quantized.narrow_share
        wider = sum(layer.is_kept_wider for layer in layers)
        narrowed = counted(len(layers) - wider, "layer") + f", with {wider:,} more kept wider" * bool(wider)
        return [
            ("Scheme", f"{self.scheme} in {narrowed}; {share:.0%} of the weights are quantized"),
            ("Samples", _samples(self.quantized)),
            *_headed("Loss", map(_output, self.quantized.outputs)),
            *_headed("Worst", map(_layer, layers[:WORST_LAYERS])),
        ]

    def as_json(self) -> dict[str, Any]:
        quantized = self.quantized
        counts = {name: value for name, value in vars(quantized).items() if isinstance(value, int | float)}
        outputs = [_finite({**asdict(output), "decibels": output.decibels}) for output in quantized.outputs]
        layers = [_finite(asdict(layer)) for layer in quantized.layers]
        return {"scheme": self.scheme, **counts, "outputs": outputs, "layers": layers}


def _samples(quantized: Quantized) -> str:
    if not quantized.given:
        return "none, so the loss is that on made-up inputs, and real ones may lose far more; --calibrate measures it"
    outliers = f"; left out {quantized.outliers:,} with far larger values than the rest" * bool(quantized.outliers)
    used = f"calibrated on {quantized.calibrated_on:,}, and measured on {counted(quantized.measured_on, 'other')}"
    return f"{quantized.given:,}; {used}{outliers}"


def _output(output: OutputLoss) -> str:
    text = f"{_percent(output.loss)} of the spread of {shortened(output.name)}"
    text += f" ({output.decibels:.1f} dB)" if output.loss else ""
    return text + ("" if output.same_best is None else f"; the best score is the same in {output.same_best:.0%}")


def _layer(layer: LayerLoss) -> str:
    text = f"{_percent(layer.loss)} from {shortened(layer.name)} ({layer.type}) alone"
    return text + ", so it is kept wider" * layer.is_kept_wider


def _headed(heading: str, texts: Iterable[str]) -> list[tuple[str, str]]:
    return [("" if index else heading, text) for index, text in enumerate(texts)]


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.01 else f"{100 * share:.2g}%"


def _finite(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {name: None if isinstance(x, float) and not math.isfinite(x) else x for name, x in fields.items()}
