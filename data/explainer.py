"""Finds out what a model's outputs mean, and which labels belong to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .. import Error, Graph, TensorInfo
from .interface import Interface
from .preparer import Inputs
from .regions import Region
from .results.heads import heads_of, named_layout, outputs_in_words
from .results.labels import Labels
from .results.result import Result
from .results.view import Head, Scene
from .settings import Settings
from .shapes import Shape
from .values import Arrays, real
from .words import counted, some_of

Shapes = Mapping[str, Shape]


@dataclass(frozen=True)
class _Meaning:
    """What the outputs are in runs of these shapes."""

    inputs: Shapes
    outputs: Shapes
    interface: Interface
    heads: Mapping[str, Head]
    labels: Mapping[str, tuple[str, ...]]


class Explainer:
    """Makes of outputs all that armnn-run does. `draws` says that the user expects boxes, keypoints or a mask.

    Outputs are told by their shapes. Where those vary, `heads` and `labels` are only for an example.
    """

    def __init__(self, graph: Graph | Interface, settings: Settings | None = None, draws: bool = False) -> None:
        self.interface = Interface.of(graph)
        self.settings = settings or Settings()
        self._draws = draws
        self._given_labels = _read_labels(self.settings)
        self.heads: dict[str, Head] = {}
        self.labels: dict[str, tuple[str, ...]] = {}
        try:
            self.heads, self.labels = self._recognised(self.interface.example)
        except Error:
            if not self.interface.is_open:
                raise
        self._last: _Meaning | None = None

    def explain(self, inputs: Arrays, outputs: Arrays) -> Result:
        """Boxes and masks are mapped back to the picture if the inputs are from a Preparer."""
        feeds, picture = (inputs.feeds, inputs.picture) if isinstance(inputs, Inputs) else ({}, None)
        values = {name: real(outputs[name], info) for name, info in self.interface.outputs.items()}
        meaning = self._meaning(_shapes(inputs), _shapes(values))
        layout = named_layout(self.interface, self.settings)
        region = picture.region if picture else Region()
        views = {}
        for name, head in meaning.heads.items():
            scene = Scene(values, meaning.labels.get(name), self.settings, region, bool(layout), self._draws)
            if view := head.view(scene):
                views[name] = view
            elif self.settings.decode:
                raise Error(f"the values of output {name!r} do not fit the layout {layout}; give another --decode")
        return Result(meaning.interface, feeds, picture, values, views)

    def _meaning(self, inputs: Shapes, outputs: Shapes) -> _Meaning:
        last = self._last
        if last is None or (inputs, outputs) != (last.inputs, last.outputs):
            run = judged = self.interface.with_shapes(inputs, outputs)
            if any(head.takes_any_count for head in self.heads.values()):
                usual = {name: _with_usual_counts(outputs[name], info) for name, info in self.interface.outputs.items()}
                judged = self.interface.with_shapes(inputs, usual)
            self._last = last = _Meaning(inputs, outputs, run, *self._recognised(judged))
        return last

    def _recognised(self, interface: Interface) -> tuple[dict[str, Head], dict[str, tuple[str, ...]]]:
        """The heads, and their labels."""
        heads = heads_of(interface, self.settings)
        given = self._given_labels
        labels = self._own_labels(heads) if given is None else self._matched(given, heads, interface)
        if self._draws and not any(head.can_be_drawn for head in heads.values()):
            raise Error(
                f"--draw needs boxes, keypoints or a mask, not {outputs_in_words(interface)}; "
                "--decode names a layout that cannot be told from its shape"
            )
        return heads, labels

    def _matched(self, labels: Labels, heads: Mapping[str, Head], interface: Interface) -> dict[str, tuple[str, ...]]:
        place = f"{self.settings.labels_file}: " if self.settings.labels_file else ""
        if not heads:
            raise Error(f"{place}labels need an output of classes, not {outputs_in_words(interface)}; see --decode")
        if not (matched := _fitted(dict.fromkeys(heads, labels), heads)):
            counts = some_of(str(head.classes) for head in heads.values())
            raise Error(
                f"{place}this has {counted(len(labels.names), 'label')}, but the model has {counts} classes; "
                "give one name a line and nothing else"
            )
        return matched

    def _own_labels(self, heads: Mapping[str, Head]) -> dict[str, tuple[str, ...]]:
        own = self.interface.metadata.labels
        return _fitted({name: Labels.of_model(own[name]) for name in heads if name in own}, heads)


def _read_labels(settings: Settings) -> Labels | None:
    if settings.labels_file:
        return Labels.read(settings.labels_file)
    return Labels(settings.labels) if isinstance(settings.labels, Sequence) else None


def _shapes(arrays: Arrays) -> Shapes:
    return {name: np.shape(array) for name, array in arrays.items()}


def _with_usual_counts(shape: Shape, info: TensorInfo) -> Shape:
    """One box must not pass for a batch, nor none for an empty output."""
    sizes = zip(shape, info.shape, info.example.shape, strict=True)
    return tuple(size if isinstance(stated, int) else usual for size, stated, usual in sizes)


def _fitted(labels: Mapping[str, Labels], heads: Mapping[str, Head]) -> dict[str, tuple[str, ...]]:
    def names_for(output: str) -> Sequence[str] | None:
        head = heads[output]
        return labels[output].for_classes(head.classes, head.has_background) if head.classes else labels[output].names

    return {output: tuple(names) for output in labels if (names := names_for(output))}
