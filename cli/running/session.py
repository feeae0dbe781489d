"""A compiled model, with all that stands before and behind it."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...data import Explainer, Inputs, Preparer, Result, Settings
from ...data.inputs.sample import Sample
from ...data.preparer import refuse_idle_settings
from ...data.values import Arrays
from ..common.model import CompiledModel


@dataclass(frozen=True)
class Run:
    inputs: Inputs
    outputs: Arrays
    result: Result
    milliseconds: float


class Session:
    def __init__(self, model: CompiledModel, settings: Settings, draws: bool = False) -> None:
        self.model = model
        self.preparer = Preparer(model.interface, settings)
        self.explainer = Explainer(model.interface, settings, draws)

    def inputs(self, sample: Sample) -> Iterator[Inputs]:
        """Those for each of its pieces."""
        settings = self.preparer.settings
        for inputs in self.preparer.pieces_of(sample.heard(settings, self.model.interface.metadata.sample_rates)):
            refuse_idle_settings(settings, inputs)
            yield inputs

    def runs(self, sample: Sample) -> Iterator[Run]:
        """State starts fresh, and carries over from each window of a sound to the next. Pages stand alone."""
        for inputs in self.inputs(sample):
            if not inputs.place.get("start"):
                self.model.network.reset()
            outputs, milliseconds = self.model.run(inputs)
            yield Run(inputs, outputs, self.explainer.explain(inputs, outputs), milliseconds)
