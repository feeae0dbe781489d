"""What every layer is: frozen parameters, and the inference of its outputs from its inputs."""

import functools
import inspect
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from .errors import LayerError
from .sizes import substituted
from .tensor import Encoding, TensorInfo


@dataclass(frozen=True)
class Layer(ABC):
    """An operation, with no knowledge of formats or backends. Equal layers compute the same function."""

    converts: ClassVar[bool] = False
    """Whether the output's encoding is free to choose: the layer computes real values, and stores them as asked."""
    follows_from_shapes: ClassVar[bool] = False
    """Whether, having no inputs, it gives values that the open sizes decide."""

    @abstractmethod
    def infer(self, *args: Any, **kwargs: Any) -> TensorInfo | tuple[TensorInfo, ...]:
        """Takes one TensorInfo for each input and describes the outputs.

        Generated code trusts the answer, so this raises a LayerError for anything that does not fit.
        """

    def check_encoding(self, inferred: TensorInfo, output: TensorInfo) -> None:
        """Refuses an output encoding that the layer cannot store its result in."""
        if not (self.converts and inferred.is_real and output.is_real) or output.is_per_axis:
            raise LayerError(f"the output must be {inferred.encoding}, not {output.encoding}")

    def multiplies(self, inputs: tuple[TensorInfo, ...], output: TensorInfo) -> int:
        """How many multiply-accumulates it takes, for the layers whose time goes there."""
        return 0

    @property
    def is_open(self) -> bool:
        """Whether a parameter is an open size."""
        return substituted(self, lambda symbol: symbol.example) is not self

    @property
    def kind(self) -> str:
        return type(self).__name__

    def describe(self, inputs: tuple[TensorInfo, ...], into: Encoding | None) -> tuple[TensorInfo, ...]:
        """The outputs for these inputs, the first of them stored as `into` if that is given."""
        fewest, most = _input_counts(type(self))
        if not fewest <= len(inputs) <= most:
            wanted = fewest if fewest == most else f"at least {fewest}" if most == math.inf else f"{fewest} to {most}"
            raise LayerError(f"{self.kind} takes {wanted} inputs, not {len(inputs)}")
        inferred = self.infer(*inputs)
        outputs = inferred if isinstance(inferred, tuple) else (inferred,)
        if into is None or into == outputs[0].encoding:
            return outputs
        stored = outputs[0].with_encoding(into)
        self.check_encoding(outputs[0], stored)
        return (stored, *outputs[1:])


@functools.cache
def _input_counts(layer_type: type[Layer]) -> tuple[int, float]:
    specification = inspect.getfullargspec(layer_type.infer)
    named = len(specification.args) - 1
    return named - len(specification.defaults or ()), math.inf if specification.varargs else named
