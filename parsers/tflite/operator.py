"""One operator as its handler sees it, and the registry of handlers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...core.errors import FormatError, LayerError, UnsupportedError
from ...core.graph import Tensor
from ...core.layers import Builder
from ...core.optimizer.tracing import Guess, pinned_value, sizes_in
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

    @property
    def name(self) -> str:
        return self.stored_output().name or self.kind

    def known(self, position: int, role: str) -> Tensor:
        """An input whose values decide a shape."""
        x = self.input(position)
        if x in self.scope.progress.guessed:
            raise UnsupportedError(f"its {role} comes from an unsupported operator")
        return x

    def _small(self, position: int, role: str) -> Tensor:
        x = self.known(position, role)
        if x.info.size > MAX_PARAMETER_SIZE:
            raise LayerError(f"its {role} has {x.info.size} values, above the limit of {MAX_PARAMETER_SIZE}")
        return x

    def parameter(self, position: int, role: str) -> Array:
        """The stored values of a small input that must not depend on the data."""
        x = self._small(position, role)
        if not x.follows_from_shapes:
            raise UnsupportedError(f"its {role} is only known at run time, but must be constant or follow from shapes")
        return pinned_value(x, f"{self.name}.{role}")

    def integers(self, position: int, role: str, count: int | None = None) -> list[int]:
        self._check_integers(position, role, count)
        return list(self.parameter(position, role).ravel().tolist())

    def sizes(self, position: int, role: str, count: int | None = None, guess: Guess | None = None) -> Shape:
        """Like `integers`, but they may be open sizes, and may come from data. `guess` is then their example."""
        self._check_integers(position, role, count)
        return tuple(sizes_in(self._small(position, role), f"{self.name}.{role}", guess))

    def size(self, position: int, role: str, guess: int | None = None) -> int:
        return self.sizes(position, role, 1, guess)[0]

    def output_shape(self, position: int, count: int | None = None) -> Shape:
        """An input that holds it. The converter's example of it is as good a guess as any."""
        stored = self.stored_output().shape
        return self.sizes(position, "shape", count, stored if len(stored) == self.input(position).info.size else 1)

    def _check_integers(self, position: int, role: str, count: int | None) -> None:
        info = self.known(position, role).info
        if info.dtype not in INTEGERS or count not in (None, info.size):
            wanted = "integers" if count is None else f"{count} integers"
            raise LayerError(f"its {role} must be {wanted}, not {info}")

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
