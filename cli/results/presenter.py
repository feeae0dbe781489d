"""Finds out what a model's outputs mean, and which labels belong to them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ... import Error
from ..common.interface import Interface
from ..common.text import counted, some_of
from ..common.values import Arrays, real
from ..inputs.sample import Feed
from .boxes import Detector
from .classes import classifiers
from .labels import Labels
from .masks import segmenters
from .options import Showing
from .result import Result
from .view import Head


class Presenter:
    def __init__(self, interface: Interface, showing: Showing) -> None:
        self._interface, self._showing = interface, showing
        self._heads = _heads(interface, showing)
        if showing.labels:
            self._labels = _from_file(showing.labels, self._heads, interface)
        else:
            own = interface.metadata.labels
            self._labels = {name: _fitted(Labels(own[name]), head) for name, head in self._heads.items() if name in own}

    def result(self, feeds: Mapping[str, Feed], outputs: Arrays) -> Result:
        values = {name: real(outputs[name], info) for name, info in self._interface.outputs.items()}
        views = {name: head.view(values, self._labels.get(name), self._showing) for name, head in self._heads.items()}
        meanings = {name: view for name, view in views.items() if view}
        return Result(self._interface, feeds, values, self.as_written(outputs), meanings)

    def as_written(self, outputs: Arrays) -> Arrays:
        """As they are stored, or dequantized if that is asked for."""
        if not self._showing.dequantize:
            return outputs
        infos = self._interface.outputs
        return {**outputs, **{name: real(outputs[name], info) for name, info in infos.items() if info.quantization}}


def _heads(interface: Interface, showing: Showing) -> dict[str, Head]:
    if interface.detections:
        # A model's metadata gives its labels for the output of the classes.
        return {outputs[1]: Detector(outputs, classes) for outputs, classes in interface.detections.items()}
    masks = dict(segmenters(interface))
    if showing.draw and not masks:
        raise Error(f"--draw needs detection post-processing or a mask, not {_outputs_in_words(interface)}")
    return {**dict(classifiers(interface)), **masks}


def _from_file(path: Path, heads: Mapping[str, Head], interface: Interface) -> dict[str, Sequence[str] | None]:
    labels = Labels.read(path)
    if not heads:
        raise Error(f"{path}: labels need an output of classes, not {_outputs_in_words(interface)}")
    matched = {name: _fitted(labels, head) for name, head in heads.items()}
    if not any(matched.values()):
        counts = some_of(str(head.classes) for head in heads.values())
        raise Error(
            f"{path}: this has {counted(len(labels.names), 'label')}, but the model has {counts} classes; "
            "give one name a line and nothing else"
        )
    return matched


def _fitted(labels: Labels, head: Head) -> Sequence[str] | None:
    return labels.for_classes(head.classes) if head.classes else labels.names


def _outputs_in_words(interface: Interface) -> str:
    return some_of(map(str, interface.outputs.values()))
