"""What went into one run and what came out, for a program, in words and as JSON."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ... import TensorInfo
from ..inputs.source import Feed
from ..interface import Interface
from ..values import Array, Arrays
from ..words import finite, printable
from .boxes import Box, Detections
from .classes import Ranking
from .keypoints import Keypoint, Pose
from .masks import Mask
from .view import Meaning, Score

if TYPE_CHECKING:
    from PIL import Image

VALUES_SHOWN = 8
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Result:
    interface: Interface
    feeds: Mapping[str, Feed]
    picture: Feed | None
    real: Arrays
    """What the outputs stand for."""
    views: Mapping[str, Meaning]

    def first(self, kind: type[Kind]) -> Kind | None:
        return next((view for view in self.views.values() if isinstance(view, kind)), None)

    @property
    def classes(self) -> list[Score]:
        """The best ones, of the first sample."""
        ranking = self.first(Ranking)
        return ranking.samples[0] if ranking else []

    @property
    def boxes(self) -> list[Box]:
        detections = self.first(Detections)
        return detections.boxes if detections else []

    @property
    def keypoints(self) -> list[Keypoint]:
        pose = self.first(Pose)
        return pose.keypoints if pose else []

    @property
    def mask(self) -> Array | None:
        """The class of each pixel of the picture, or -1 where a crop left it out."""
        if (mask := self.first(Mask)) is None:
            return None
        image = getattr(self.picture and self.picture.source, "image", None)
        return mask.over(*image.size) if image else mask.classes

    def draw(self) -> "Image.Image":
        from .overlay import draw

        return draw(self.picture, self.views.values())

    def headline(self) -> str:
        """What the outputs mean or, where nothing is known of that, their values."""
        if self.views:
            return "; ".join(view.headline() for view in self.views.values())
        short = {name: values for name, values in self.real.items() if values.size <= VALUES_SHOWN} or self.real
        return "; ".join(f"{printable(name)}: {_values_in_words(values)}" for name, values in short.items())

    def input_facts(self) -> list[tuple[str, str]]:
        facts = []
        for name, feed in self.feeds.items():
            steps = ", ".join(filter(None, [feed.source.origin, *feed.steps]))
            facts += [("Input", f"{name}: {self.interface.inputs[name]}"), ("", steps)]
        return facts

    def facts(self) -> list[tuple[str, str]]:
        facts = self.input_facts()
        for name, info in self.interface.outputs.items():
            facts += [("Output", f"{name}: {info}"), ("", _values_in_words(self.real[name]))]
        return facts

    def as_json(self) -> dict[str, Any]:
        return {"inputs": self.inputs_as_json(), "outputs": list(map(self._output_as_json, self.real))}

    def inputs_as_json(self) -> list[dict[str, Any]]:
        return list(map(self._input_as_json, self.feeds))

    def _input_as_json(self, name: str) -> dict[str, Any]:
        feed = self.feeds[name]
        origin = feed.source.origin or None
        return _described(name, self.interface.inputs[name]) | {"source": origin, "preprocessing": feed.steps}

    def _output_as_json(self, name: str) -> dict[str, Any]:
        real = self.real[name]
        low, high, not_finite = _range(real)
        is_short = real.size <= VALUES_SHOWN and real.dtype.kind != "c"
        values = list(map(finite, real.ravel().tolist())) if is_short else None
        described = _described(name, self.interface.outputs[name])
        described |= {"min": low, "max": high, "not_finite": not_finite, "values": values}
        described |= {"top": None, "detections": None, "keypoints": None, "mask": None}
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
