"""Makes the symbols of a model while it is parsed, and finds which numbers a small tensor holds in terms of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ..errors import LayerError, UnsupportedError
from ..graph import Node, Tensor, ancestors
from ..sizes import Guard, Relation, Symbol, bounds, example, guarding, record, substituted, whole
from ..tensor import BOOL, MAX_ELEMENTS, MAX_MEMORY, Array, DType, as_integers, integers_in
from .folding import computed, value_of
from .symbolic import can_follow, followed, objects, ratios_in

GUESS = 160
"""The example for a size that nothing is known of. Few models have it as a constant, and most strides divide it."""
MAX_MEASURED = 4096
"""Elements in one tensor, and tensors in one model."""
MAX_REMEMBERED_BYTES = 2**22
NOT_MEASURABLE = "depends on the data, inside a branch or a loop"

Guess: TypeAlias = int | Sequence[int]
"""The examples at `load` for what only a run can tell: one for each element of a tensor, or one for them all."""

_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


@dataclass
class Trace:
    """One reading of a model. Without `arrays`, the examples of what is measured are guesses."""

    arrays: Sequence[Array] | None = None
    """The arguments of the run that the graph is for."""
    examples: Mapping[int, int] = field(default_factory=dict)
    """Those that are known already, by the symbol's index."""
    is_exact: bool = False
    """Whether every size is to be its example."""
    symbols: list[Symbol] = field(default_factory=list)
    measures: list[Tensor] = field(default_factory=list)
    selections: dict[Tensor, Tensor] = field(default_factory=dict)
    """For each mask, where it holds. Operators on one mask must agree on the count."""
    _values: dict[Tensor, Array] = field(default_factory=dict)
    _arguments: set[Tensor] = field(default_factory=set)
    _sizes: dict[Tensor, Array] = field(default_factory=dict)
    _ratios: dict[Tensor, Array] = field(default_factory=dict)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def axis_size(self, name: str, value: int, is_fixed: bool, twin: int | None) -> int:
        """The size of an open axis. It is 0 or 1 as a constant, since those have quicker code and rules of their own.

        `twin` is the size of an earlier axis of the same name.
        """
        given = self._symbol(name, value, 2, MAX_ELEMENTS).size
        is_constant = is_fixed or self.is_exact or value < 2
        size = value if is_constant else twin if twin is not None and example(twin) == value else given
        record(Guard(given - 2, Relation.NOT_NEGATIVE) if size is given else Guard(given - size, Relation.ZERO))
        return size

    def declare(self, argument: Tensor, value: Array | None) -> None:
        """An input or a state, with its value in this run if that is known."""
        self._arguments.add(argument)
        if value is not None:
            self._values[argument] = value

    def can_measure(self, tensor: Tensor) -> bool:
        """Not inside a branch or loop that is a layer, whose arguments are not the model's."""
        return self._sources(tensor) <= self._arguments

    def _sources(self, tensor: Tensor) -> set[Tensor]:
        """The arguments that it is computed from, apart from those whose values are at hand."""
        read = {tensor, *(x for node in ancestors([tensor], self._values.__contains__) for x in node.inputs)}
        return {x for x in read if x.producer is None and x.value is None and x not in self._values}

    def sizes_in(self, tensor: Tensor, name: str, guess: Guess | None) -> Array:
        for node in ancestors([tensor], self._is_leaf):
            operands = [self._floats(x) if x.info.is_float else self._leaf(x, name, None) for x in node.inputs]
            if (result := followed(node, operands)) is not None:
                (self._ratios if node.output.info.is_float else self._sizes)[node.output] = result
        return self._leaf(tensor, name, guess)

    def _is_leaf(self, tensor: Tensor) -> bool:
        is_known = tensor in (self._ratios if tensor.info.is_float else self._sizes)
        return is_known or tensor.is_static or not can_follow(tensor)

    def _floats(self, tensor: Tensor) -> Array:
        return self._ratios[tensor] if tensor in self._ratios else ratios_in(tensor)

    def measure(self, tensor: Tensor, name: str, guess: Guess | None, limits: tuple[int, int]) -> Array:
        """New symbols for a tensor's elements, which lie within these limits in every run."""
        count = int(tensor.info.size)
        if max(count, len(self.measures)) >= MAX_MEASURED:
            raise UnsupportedError(f"its {name} is one of over {MAX_MEASURED} numbers that only a run can tell")
        values = self._example_of(tensor, name)
        if values is None:
            guesses = guess if isinstance(guess, Sequence) else [GUESS if guess is None else guess] * count
            values = [min(max(example(value), limits[0]), limits[1]) for value in guesses]
        self.measures.append(tensor)
        names = [name] if count == 1 else [f"{name}[{index}]" for index in range(count)]
        sizes = [self._measured(*pair, limits) for pair in zip(names, values, strict=True)]
        self._sizes[tensor] = objects(sizes, tuple(map(int, tensor.shape)))
        return self._sizes[tensor]

    def _measured(self, name: str, value: int, limits: tuple[int, int]) -> int:
        size = self._symbol(name, self.examples.get(len(self.symbols), value), *limits).size
        return int(size) if self.is_exact else size

    def _symbol(self, name: str, value: int, low: int, high: int) -> Symbol:
        self.symbols.append(Symbol(len(self.symbols), name, value, low, high))
        return self.symbols[-1]

    def _leaf(self, tensor: Tensor, name: str, guess: Guess | None) -> Array:
        if tensor.is_static:
            return objects(integers_in(value_of(tensor)), tensor.shape)
        if tensor in self._sizes:
            return self._sizes[tensor]
        if guess is None and tensor.info.dtype == BOOL:
            guess = 0
        return self.measure(tensor, name, guess, _limits(tensor.info.dtype))

    def _example_of(self, tensor: Tensor, name: str) -> list[int] | None:
        """By CpuRef, if the run's arguments are at hand or not needed."""
        unknown = self._sources(tensor)
        if not unknown <= self._arguments:
            raise UnsupportedError(f"its {name} {NOT_MEASURABLE}")
        if unknown or (self.arrays is None and not tensor.follows_from_shapes):
            return None
        return integers_in(self._value_of(tensor))

    def _value_of(self, tensor: Tensor) -> Array:
        """Small values are remembered for the next measurement. A large one is dropped after its last reader."""
        nodes = ancestors([tensor], self._values.__contains__)
        readers = Counter([tensor, *(x for node in nodes for x in node.inputs)])
        large: dict[Tensor, Array] = {}

        def known(x: Tensor) -> Array:
            return x.value if x.value is not None else large[x] if x in large else self._values[x]

        for node in nodes:
            if sum(example(x.info.nbytes) for x in (*large, *node.outputs)) > MAX_MEMORY:
                raise LayerError(f"at {node} the tensors take more than the limit of {MAX_MEMORY} bytes")
            for x, value in zip(node.outputs, _at_examples(node, list(map(known, node.inputs))), strict=True):
                (self._values if value.nbytes <= MAX_REMEMBERED_BYTES else large)[x] = value
            readers.subtract(node.inputs)
            large = {x: value for x, value in large.items() if readers[x]}
        return known(tensor)


def current_trace() -> Trace:
    """Outside `load`, no tensor is known as an argument, so nothing can be measured."""
    return _current.get() or Trace()


def sizes_in(tensor: Tensor, name: str, guess: Guess | None = None) -> list[int]:
    """The elements of a small tensor of integers or booleans, as numbers and open sizes.

    Arithmetic on shapes is followed. What comes from data is measured in each run; `guess` is its example at `load`.
    """
    if tensor.is_static:
        return integers_in(value_of(tensor))
    return list(current_trace().sizes_in(tensor, name, guess).flat)


def count_in(tensor: Tensor, name: str, most: int) -> int:
    """An open size for an integer scalar that is known to lie from 0 to `most`."""
    if tensor.is_static:
        return int(value_of(tensor).item())
    limit = min(bounds(most)[1], MAX_ELEMENTS)
    return whole(current_trace().measure(tensor, name, min(GUESS, example(most)), (0, limit)).item())


def pinned_value(tensor: Tensor, name: str, guess: Array | None = None) -> Array:
    """The values of any small tensor as plain numbers. The graph is then right only for runs that have these."""
    if tensor.is_static:
        return value_of(tensor)
    dtype = tensor.info.dtype
    numbers = sizes_in(tensor, name, None if guess is None else integers_in(guess.astype(dtype)))
    return np.array(list(map(int, numbers)), as_integers(dtype)).view(dtype).reshape(tuple(map(int, tensor.shape)))


def _limits(dtype: DType) -> tuple[int, int]:
    limits = np.iinfo(as_integers(dtype))
    return (0, 1) if dtype == BOOL else (limits.min, limits.max)


def _at_examples(node: Node, operands: Sequence[Array]) -> list[Array]:
    with guarding():
        inputs = (Tensor.constant(value, x.info.quantization) for x, value in zip(node.inputs, operands, strict=True))
        fixed = Node(
            substituted(node.layer, lambda symbol: symbol.example), inputs, node.output.info.encoding, node.origin
        )
        return computed(fixed, operands)
