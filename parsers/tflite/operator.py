"""One operator as its handler sees it, and the registry of handlers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...core.errors import FormatError, LayerError, UnsupportedError
from ...core.graph import Tensor
from ...core.layers import Builder
from ...core.optimizer.folding import value_of
from ...core.tensor import INTEGERS, Array, Encoding, Shape
from .model import ABSENT, StoredOperator, StoredTensor
from .schema import listed, names_of, options_in, tflite
from .scope import Scope
from .tables import reading
from .tensors import encoding_of

MAX_PARAMETER_SIZE = 2**16
"""The most values in an input that is read as a parameter, such as a shape or the sizes of a split."""

AFTER_STAND_IN = "it depends on the shape of what an unsupported operator gives"

Handler: TypeAlias = Callable[["Operator", Builder], Tensor | Sequence[Tensor]]

HANDLERS: dict[str, Handler] = {}


def handles(*kinds: str) -> Callable[[Handler], Handler]:
    """Registers the translation of operators, named as in the schema or by their custom code.

    Results are then labelled with the quantization that the file gives them, and their bytes left as they are,
    as LiteRT's kernels leave them. A handler whose operator rescales does that itself, into `op.encoding`.
    """

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


@dataclass(frozen=True)
class Operator:
    stored: StoredOperator
    scope: Scope

    @property
    def kind(self) -> str:
        return self.stored.kind

    def has(self, position: int) -> bool:
        """Whether an optional input is there."""
        return position < len(self.stored.inputs) and self.stored.inputs[position] != ABSENT

    def index(self, position: int) -> int:
        if not self.has(position):
            raise FormatError(f"input {position} is missing")
        return self.stored.inputs[position]

    def input(self, position: int) -> Tensor:
        return self.scope.tensor(self.index(position))

    def inputs(self) -> list[Tensor]:
        """All the inputs of an operator that takes any number of them, but at least one."""
        return [self.input(position) for position in range(max(1, len(self.stored.inputs)))]

    def shape(self, position: int) -> Shape:
        """For an operator whose result follows from an input's shape alone, and so would hide a StandIn."""
        if self.input(position) in self.scope.progress.guessed:
            raise UnsupportedError(AFTER_STAND_IN)
        return self.input(position).shape

    def state(self, position: int, batch: int) -> Tensor:
        """A recurrent operator's variable tensor, sized for the batch in hand rather than the stored one."""
        return self.scope.tensor(self.index(position), (batch, *self.stored_input(position).shape[1:]))

    def update(self, position: int, state: Tensor) -> None:
        if self.stored_input(position).is_variable:
            self.scope.assign(self.index(position), state)

    def intermediates(self) -> list[StoredTensor]:
        """Tensors without values, which carry the scales of an integer LSTM's inner results."""
        with reading():
            return [self.scope.subgraph.tensors[index] for index in listed(self.stored.table.intermediates)]

    def stored_input(self, position: int) -> StoredTensor:
        return self.scope.subgraph.tensors[self.index(position)]

    def stored_output(self, position: int = 0) -> StoredTensor:
        if position >= len(self.stored.outputs):
            raise FormatError(f"output {position} is missing")
        return self.scope.subgraph.tensors[self.stored.outputs[position]]

    @property
    def encoding(self) -> Encoding:
        """How the file stores the first output."""
        return encoding_of(self.stored_output())

    def parameter(self, position: int, role: str) -> Array:
        """The stored values of a small input that must be known before the model runs."""
        x = self.input(position)
        if x in self.scope.progress.guessed:
            raise UnsupportedError(f"its {role} comes from an unsupported operator")
        if not x.is_static:
            raise UnsupportedError(f"its {role} is only known at run time, but must be constant or follow from shapes")
        if x.info.size > MAX_PARAMETER_SIZE:
            raise LayerError(f"its {role} has {x.info.size} values, above the limit of {MAX_PARAMETER_SIZE}")
        return value_of(x)

    def integers(self, position: int, role: str, count: int | None = None) -> list[int]:
        values = self.parameter(position, role)
        if values.dtype not in INTEGERS or count not in (None, values.size):
            wanted = "integers" if count is None else f"{count} integers"
            raise LayerError(f"its {role} must be {wanted}, not {self.input(position).info}")
        return list(values.ravel().tolist())

    def integer(self, position: int, role: str) -> int:
        return self.integers(position, role, count=1)[0]

    def options(self, kind: type) -> Any:
        """The operator's options, by the schema's field names."""
        table, name = self.stored.table, kind.__name__
        with reading():
            if names_of(tflite.BuiltinOptions).get(table.builtin_options_type) == name:
                return options_in(table.builtin_options, kind)
            if names_of(tflite.BuiltinOptions2).get(table.builtin_options_2_type) == name:
                return options_in(table.builtin_options_2, kind)
        return options_in(None, kind)

    def custom_options(self) -> bytes:
        table = self.stored.table
        with reading():
            after = self.scope.model.stored_after(table.large_custom_options_offset, table.large_custom_options_size)
            return bytes(table.custom_options if after is None else after)
