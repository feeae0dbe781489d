"""Loops that go along sequences, as recurrent layers do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..errors import LayerError, UnsupportedError
from ..graph import MAX_LAYERS, Graph, Tensor, ancestors
from ..sizes import is_open
from ..tensor import TensorInfo
from .builder import Builder
from .composite import Composite
from .control import ControlFlow, check_same

MAX_SCANNED_LAYERS = 2**28
"""Over all steps. A small file could otherwise nest Scans that run for years."""
MAX_UNROLLED_STEPS = 4096
"""For backends and files that have no loops."""
SHORT_SEQUENCE = 64
"""Up to this fixed length, steps are unrolled: small ones then run about 5% quicker."""

Step: TypeAlias = Callable[..., Sequence[Tensor]]
"""From the states and an element of each sequence to the new states, and then whatever is to be stacked."""


@dataclass(frozen=True)
class Scan(ControlFlow, Composite):
    """Runs the body once for each place along the first axis of some sequences, from the last if `reverse`.

    Inputs: `carried` states, `scanned` sequences, and what stays the same. The body takes an element of each sequence
    in its stead. It gives the new states, and further results, which are stacked at that element's place.
    """

    body: Graph
    carried: int
    scanned: int
    reverse: bool = False

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return (self.body,)

    @property
    def changing(self) -> int:
        return self.carried + self.scanned

    def infer(self, *inputs: TensorInfo) -> tuple[TensorInfo, ...]:
        if not (0 <= self.carried < self.changing <= len(inputs) and self.body.results):
            raise LayerError(f"{len(inputs)} inputs do not make {self.carried} states and {self.scanned} sequences")
        states, sequences = inputs[: self.carried], inputs[self.carried : self.changing]
        if any(x.rank == 0 or x.is_per_axis or x.shape[0] != sequences[0].shape[0] for x in sequences):
            raise LayerError(f"the sequences ({', '.join(map(str, sequences))}) need one length, and one scale each")
        self.check_graphs([*states, *(x.with_shape(x.shape[1:]) for x in sequences), *inputs[self.changing :]])
        if (count := self.turns(inputs) * self.layers_in_a_turn) > MAX_SCANNED_LAYERS:
            raise LayerError(f"its steps run {count} layers, above the limit of {MAX_SCANNED_LAYERS}; run it in pieces")
        results = [x.info for x in self.body.results]
        check_same("shapes are fixed, and the loop starts from", states, "goes on with", results[: self.carried])
        return (*states, *(x.with_shape((sequences[0].shape[0], *x.shape)) for x in results[self.carried :]))

    def turns(self, inputs: Sequence[TensorInfo]) -> int:
        return inputs[self.carried].shape[0]

    def expand(self, build: Builder, *inputs: Tensor) -> tuple[Tensor, ...]:
        states, sequences = inputs[: self.carried], inputs[self.carried : self.changing]
        if (length := sequences[0].shape[0]) > MAX_UNROLLED_STEPS:
            raise UnsupportedError(f"{length} steps need a loop, since at most {MAX_UNROLLED_STEPS} are unrolled")
        if length * self.layers_in_a_turn > MAX_LAYERS // 2:
            raise UnsupportedError(f"{length} steps of {self.layers_in_a_turn} layers need a loop")
        if length == 0:
            infos = self.infer(*(x.info for x in inputs))[self.carried :]
            return (*states, *(Tensor(info, value=np.zeros(info.shape, info.dtype)) for info in infos))
        # All steps share what is worked out from the weights alone.
        shared = _read_from_outside(self.body.arguments, self.body.results)
        body = Graph.between([*self.body.arguments, *shared], self.body.results)

        def step(*changing: Tensor) -> list[Tensor]:
            return body.applied_to([*changing, *inputs[self.changing :], *shared])

        return _unrolled(build, step, states, sequences, 0, self.reverse)


def scan(
    build: Builder, step: Step, states: Sequence[Tensor], sequences: Sequence[Tensor], axis: int, reverse: bool = False
) -> tuple[Tensor, ...]:
    """Takes a step for each place along the first or second axis. Gives the last states, and then the stacks.

    The step may read any other tensor. What it computes from those alone is computed once, before the loop.
    """
    length = sequences[0].shape[axis]
    if not is_open(length) and 0 < length <= SHORT_SEQUENCE:
        return _unrolled(build, step, states, sequences, axis, reverse)

    def swapped(x: Tensor) -> Tensor:
        return build.transpose(x, (1, 0, *range(2, x.info.rank))) if axis else x

    sequences = list(map(swapped, sequences))
    own = [*(Tensor(x.info) for x in states), *(Tensor(x.info.with_shape(x.shape[1:])) for x in sequences)]
    results = step(*own)
    captured = [x for x in _read_from_outside(own, results) if not x.is_static]
    body = Graph.between([*own, *captured], results).detached()
    outputs = build.add_many(Scan(body, len(states), len(sequences), reverse), *states, *sequences, *captured)
    return (*outputs[: len(states)], *map(swapped, outputs[len(states) :]))


def _read_from_outside(arguments: Sequence[Tensor], results: Sequence[Tensor]) -> list[Tensor]:
    """The tensors that the results need, that do not depend on the arguments, and that are read by what does."""
    inside = set(arguments)
    read = list(results)
    for node in ancestors(results, inside.__contains__):
        if not inside.isdisjoint(node.inputs):
            inside.update(node.outputs)
            read += node.inputs
    return [x for x in dict.fromkeys(read) if x not in inside]


def _unrolled(
    build: Builder, step: Step, states: Sequence[Tensor], sequences: Sequence[Tensor], axis: int, reverse: bool
) -> tuple[Tensor, ...]:
    def element(x: Tensor, place: int) -> Tensor:
        return build.reshape(build.slice(x, {axis: slice(place, place + 1)}), x.shape[:axis] + x.shape[axis + 1 :])

    order = slice(None, None, -1 if reverse else 1)
    rows = []
    for place in range(sequences[0].shape[axis])[order]:
        results = step(*states, *(element(x, place) for x in sequences))
        states = results[: len(states)]
        rows.append(results[len(states) :])
    return (*states, *(build.stack(column, axis) for column in zip(*rows[order], strict=True)))
