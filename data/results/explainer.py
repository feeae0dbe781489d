"""Finds out what a model's outputs mean, and which labels belong to them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ... import Error
from ..inputs.sample import Feed
from ..interface import Interface
from ..values import Arrays, real
from ..words import counted, some_of
from .boxes import Detector
from .classes import classifiers
from .labels import Labels
from .masks import segmenters
from .result import Result
from .view import Explanation, Head


class Explainer:
    def __init__(self, interface: Interface, explanation: Explanation) -> None:
        self._interface, self._explanation = interface, explanation
        self._heads = _heads(interface, explanation)
        if explanation.labels:
            self._labels = _from_file(explanation.labels, self._heads, interface)
        else:
            own = interface.metadata.labels
            self._labels = {name: _fitted(Labels(own[name]), head) for name, head in self._heads.items() if name in own}

    def explain(self, feeds: Mapping[str, Feed], outputs: Arrays) -> Result:
        values = {name: real(outputs[name], info) for name, info in self._interface.outputs.items()}
        views = {
            name: head.view(values, self._labels.get(name), self._explanation) for name, head in self._heads.items()
        }
        meanings = {name: view for name, view in views.items() if view}
        return Result(self._interface, feeds, values, meanings)


def _heads(interface: Interface, explanation: Explanation) -> dict[str, Head]:
    if interface.detections:
        # A model's metadata gives its labels for the output of the classes.
        return {outputs[1]: Detector(outputs, classes) for outputs, classes in interface.detections.items()}
    masks = dict(segmenters(interface))
    if explanation.draws and not masks:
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
