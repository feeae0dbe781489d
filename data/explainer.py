"""Finds out what a model's outputs mean, and which labels belong to them."""

from collections.abc import Mapping, Sequence

from .. import Error, Graph
from .interface import Interface
from .preparer import Inputs
from .regions import Region
from .results.heads import heads_of, named_layout, outputs_in_words
from .results.labels import Labels
from .results.result import Result
from .results.view import Head, Scene
from .settings import Settings
from .values import Arrays, real
from .words import counted, some_of


class Explainer:
    """Makes of outputs all that armnn-run does. `draws` says that the user expects boxes, keypoints or a mask."""

    def __init__(self, graph: Graph | Interface, settings: Settings | None = None, draws: bool = False) -> None:
        self.interface = Interface.of(graph)
        self.settings = settings or Settings()
        self.heads = heads_of(self.interface, self.settings)
        self.labels = self._given_labels() if self.settings.labels is not None else self._own_labels()
        self._draws = draws
        if draws and not any(head.can_be_drawn for head in self.heads.values()):
            raise Error(
                f"--draw needs boxes, keypoints or a mask, not {outputs_in_words(self.interface)}; "
                "--decode names a layout that cannot be told from its shape"
            )

    def explain(self, inputs: Arrays, outputs: Arrays) -> Result:
        """Boxes and masks are mapped back to the picture if the inputs are from a Preparer."""
        feeds, picture = (inputs.feeds, inputs.picture) if isinstance(inputs, Inputs) else ({}, None)
        values = {name: real(outputs[name], info) for name, info in self.interface.outputs.items()}
        layout = named_layout(self.interface, self.settings)
        region = picture.region if picture else Region()
        views = {}
        for name, head in self.heads.items():
            scene = Scene(values, self.labels.get(name), self.settings, region, bool(layout), self._draws)
            if view := head.view(scene):
                views[name] = view
            elif self.settings.decode:
                raise Error(f"the values of output {name!r} do not fit the layout {layout}; give another --decode")
        return Result(self.interface, feeds, picture, values, views)

    def _given_labels(self) -> dict[str, tuple[str, ...]]:
        given, file = self.settings.labels, self.settings.labels_file
        labels = Labels.read(file) if file else Labels(given if isinstance(given, Sequence) else ())
        place = f"{file}: " if file else ""
        if not self.heads:
            raise Error(
                f"{place}labels need an output of classes, not {outputs_in_words(self.interface)}; see --decode"
            )
        if not (matched := _fitted(dict.fromkeys(self.heads, labels), self.heads)):
            counts = some_of(str(head.classes) for head in self.heads.values())
            raise Error(
                f"{place}this has {counted(len(labels.names), 'label')}, but the model has {counts} classes; "
                "give one name a line and nothing else"
            )
        return matched

    def _own_labels(self) -> dict[str, tuple[str, ...]]:
        own = self.interface.metadata.labels
        return _fitted({name: Labels.of_model(own[name]) for name in self.heads if name in own}, self.heads)


def _fitted(labels: Mapping[str, Labels], heads: Mapping[str, Head]) -> dict[str, tuple[str, ...]]:
    def names_for(output: str) -> Sequence[str] | None:
        head = heads[output]
        return labels[output].for_classes(head.classes, head.has_background) if head.classes else labels[output].names

    return {output: tuple(names) for output in labels if (names := names_for(output))}
