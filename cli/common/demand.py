"""Which shapes a model is loaded with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ...data import Settings
from ...data.inputs.sample import Sample
from ...data.shapes import Declared, Shape


@dataclass(frozen=True)
class Demand:
    """What the command line asks of a model whose inputs have these declared shapes."""

    declared: Mapping[str, Declared]
    given: dict[str, Shape]
    sample: Sample
    settings: Settings

    def shapes(self, rates: Mapping[str, int], leaves_open: bool = True) -> dict[str, Shape]:
        """Those that were given. The files decide for an input whose very rank is open, or else for all."""
        sources = self.sample.heard(self.settings, rates).sources
        deciding = {name: sources[name] for name, shape in self.declared.items() if shape is None or not leaves_open}
        return Sample(deciding).shapes(self.declared, self.given)


Asker: TypeAlias = Callable[[Mapping[str, Declared]], Demand]
