"""What went into one run and what came out, in words and as JSON."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ... import TensorInfo
from ..inputs.sample import Feed
from ..interface import Interface
from ..values import Array, Arrays
from ..words import finite
from .view import View

VALUES_SHOWN = 8


@dataclass(frozen=True)
class Result:
    interface: Interface
    feeds: Mapping[str, Feed]
    real: Arrays
    """What the outputs stand for."""
    views: Mapping[str, View]

    def facts(self) -> list[tuple[str, str]]:
        facts = []
        for name, feed in self.feeds.items():
            origin = [feed.source.origin] if feed.source else []
            facts += [("Input", f"{name}: {self.interface.inputs[name]}"), ("", ", ".join(origin + feed.steps))]
        for name, info in self.interface.outputs.items():
            facts += [("Output", f"{name}: {info}"), ("", _values_in_words(self.real[name]))]
        return facts

    def as_json(self) -> dict[str, Any]:
        return {
            "inputs": list(map(self._input_as_json, self.feeds)),
            "outputs": list(map(self._output_as_json, self.real)),
        }

    def _input_as_json(self, name: str) -> dict[str, Any]:
        feed = self.feeds[name]
        origin = feed.source.origin if feed.source else None
        return _described(name, self.interface.inputs[name]) | {"source": origin, "preprocessing": feed.steps}

    def _output_as_json(self, name: str) -> dict[str, Any]:
        real = self.real[name]
        low, high, not_finite = _range(real)
        is_short = real.size <= VALUES_SHOWN and real.dtype.kind != "c"
        values = list(map(finite, real.ravel().tolist())) if is_short else None
        described = _described(name, self.interface.outputs[name])
        described |= {"min": low, "max": high, "not_finite": not_finite, "values": values}
        described |= {"top": None, "detections": None, "mask": None}
        return described | ({view.key: view.as_json()} if (view := self.views.get(name)) else {})


def _range(values: Array) -> tuple[float | None, float | None, int]:
    """The lowest and highest of the finite values (magnitudes, if complex), and how many others there are."""
    numbers = values[np.isfinite(values)]
    numbers = np.abs(numbers) if numbers.dtype.kind == "c" else numbers
    low, high = (numbers.min().item(), numbers.max().item()) if numbers.size else (None, None)
    return low, high, values.size - numbers.size


def _values_in_words(values: Array) -> str:
    if values.size <= VALUES_SHOWN:
        return ", ".join(map(_number, values.ravel().tolist())) or "empty"
    low, high, not_finite = _range(values)
    words = [] if low is None or high is None else [f"from {_number(low)} to {_number(high)}"]
    return ", ".join(words + [f"{not_finite:,} NaN or infinite"] * bool(not_finite))


def _number(value: complex) -> str:
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def _described(name: str, info: TensorInfo) -> dict[str, Any]:
    quantization = info.quantization and asdict(info.quantization)
    return {"name": name, "shape": info.shape, "dtype": info.dtype.name, "quantization": quantization}
