"""Loop and Scan. They are layers where every turn has the same shapes, and are otherwise spelled out turn by turn."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import MAX_TRIPS, SHORT_SEQUENCE, Builder, ComparisonOperation, Gather, Scan, While, positive_axis
from ....core.optimizer.folding import value_of
from ....core.optimizer.tracing import count_in, sizes_in
from ....core.tensor import BOOL
from ...deciding import ShapesVary, takes_turn
from ..closures import Closure
from ..operator import Operator, handles
from ..scope import Scope
from ..translation import inline
from ..values import Value, tensors_of
from .common import ADD, MUL, constant, move_axis, unstacked

MAX_UNROLLED_OPERATORS = 10_000
"""A loop that comes to more is a layer, if it can be."""
TRUE = constant(True, BOOL)
TURN_SPACING = 0x5851F42D4C957F2D
"""Odd and with no pattern, so that no turn of one run shares its random numbers with a turn of another."""


class Turn(NamedTuple):
    goes_on: Tensor
    carried: Sequence[Value]
    collected: Sequence[Value]


class Ending(NamedTuple):
    carried: Sequence[Value]
    stacks: Sequence[Tensor]


@dataclass(frozen=True)
class Repetition:
    """A body that is run at most `limit` times.

    It takes the turn's number, and then the carried values and an element of each sequence.
    """

    op: Operator
    build: Builder
    body: Callable[[Scope, Tensor, Sequence[Value]], Turn]
    limit: Tensor | None
    sequences: Sequence[Tensor] = ()

    def run(self, goes_on: Tensor, carried: Sequence[Value]) -> Ending:
        if ending := self._unrolled(goes_on, carried):
            return ending
        with suppress(ShapesVary):
            return self._as_layer(self.build.reshape(goes_on, ()), carried)
        return self._measured(goes_on, carried)

    def _unrolled(self, goes_on: Tensor, carried: Sequence[Value]) -> Ending | None:
        """If constants decide on a few turns. That is quickest, and needs no backend that has loops."""
        if self.limit and not self.limit.is_static:
            return None
        trips = max(0, int(value_of(self.limit))) if self.limit else None
        if trips and SHORT_SEQUENCE < trips <= MAX_TRIPS:
            return None
        most = MAX_UNROLLED_OPERATORS // (len(self.op.graph("body").node) + 1)
        rows: list[Sequence[Value]] = []
        while len(rows) != trips:
            if not goes_on.is_static or len(rows) == most:
                return None
            if not value_of(goes_on).all():
                break
            goes_on, carried, collected = self._turn(len(rows), carried)
            rows.append(collected)
        return Ending(carried, self._stacked(rows)) if rows or not self._collects(carried) else None

    def _measured(self, goes_on: Tensor, carried: Sequence[Value]) -> Ending:
        """With as many turns as this run takes."""
        name = self.build.origin.name
        (trips,) = sizes_in(self.limit, f"{name}.trips", [1]) if self.limit else (None,)
        rows: list[Sequence[Value]] = []
        while (trips is None or len(rows) < trips) and takes_turn(goes_on, name, len(rows)):
            goes_on, carried, collected = self._turn(len(rows), carried)
            rows.append(collected)
        if rows or not self._collects(carried):
            return Ending(carried, self._stacked(rows))
        # Only a turn that is not taken can tell the shapes of what none has collected.
        scope = Closure(self.op).scope
        infos = (x.info for x in tensors_of(self.body(scope, constant(0), [*carried, *self._elements()]).collected))
        zeros = ((Tensor.constant(np.zeros((), info.dtype)), (0, *info.shape)) for info in infos)
        return Ending(carried, [self.build.broadcast_to(*pair) for pair in zeros])

    def _collects(self, carried: Sequence[Value]) -> bool:
        return len(self.op.node.output) > len(carried)

    def _turn(self, place: int, carried: Sequence[Value]) -> Turn:
        number = constant(place)
        elements = [self.build.add(Gather(0), x, number) for x in self.sequences]
        return self.body(self.op.scope, number, [*carried, *elements])

    def _elements(self) -> list[Tensor]:
        return [Tensor(x.info.with_shape(x.shape[1:])) for x in self.sequences]

    def _stacked(self, rows: Sequence[Sequence[Value]]) -> list[Tensor]:
        return [self.build.stack(tensors_of(column), 0) for column in zip(*rows, strict=True)]

    def _as_layer(self, goes_on: Tensor, carried: Sequence[Value]) -> Ending:
        """A Scan if the number of turns is known, and else a While. To collect, a While counts the turns of a Scan."""
        closure = Closure(self.op)
        starts = closure.passing(carried)
        number, states, elements = Tensor(constant(0).info), [Tensor(x.info) for x in starts], self._elements()
        turn = self.body(self._in_turn(closure.scope, number), number, [*states, *elements])
        body = closure.graph([*states, number, *elements], [*turn.carried, *turn.collected])
        updates = body.results[: len(states)]
        if [x.info for x in updates] != [x.info for x in states]:
            raise ShapesVary
        trips = self._known_trips(goes_on, turn.goes_on)
        if trips is None:
            kept = slice(0 if turn.collected and _is_true(turn.goes_on) else None)
            results = [turn.goes_on, *updates[kept]]
            count, *last = self._while(closure, [number, *states[kept]], results, [goes_on, *starts[kept]])
            if not turn.collected:
                return Ending(last, [])
            trips = count_in(count, f"{self.build.origin.name}.trips", MAX_TRIPS)
        inputs = [*starts, self.build.positions(trips), *self.sequences, *closure.captured]
        outputs = self.build.add_many(Scan(body, len(states), 1 + len(elements)), *inputs)
        return Ending(outputs[: len(states)], outputs[len(states) :])

    def _known_trips(self, *conditions: Tensor) -> int | None:
        if self.sequences:
            return self.sequences[0].shape[0]
        if not (self.limit and self.limit.follows_from_shapes and all(map(_is_true, conditions))):
            return None
        (trips,) = sizes_in(self.limit, f"{self.build.origin.name}.trips")
        return trips if 0 <= trips <= MAX_TRIPS else None

    def _while(
        self, closure: Closure, arguments: Sequence[Tensor], results: Sequence[Tensor], starts: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        """The last values of the arguments, which begin with the turn's number. The others begin with the condition."""
        build, (number, *states), (goes_on, *updates) = self.build, arguments, results
        flag, limit = Tensor(TRUE.info), Tensor((self.limit or number).info)
        own = [flag, number, *states, limit]
        test = build.select(build.compare(ComparisonOperation.LESS, number, limit), flag, 0) if self.limit else flag
        body = closure.graph(own, [build.reshape(goes_on, ()), build.binary(ADD, number, 1), *updates])
        inputs = [starts[0], constant(0), *starts[1:], self.limit or constant(0), *closure.captured]
        return build.add_many(While(closure.graph(own, [test]).detached(), body), *inputs)[1:]

    def _in_turn(self, scope: Scope, number: Tensor) -> Scope:
        def moment() -> Tensor:
            return self.build.binary(ADD, self.build.binary(MUL, scope.moment(), TURN_SPACING), number)

        return replace(scope, moment=moment)


def _is_true(condition: Tensor) -> bool:
    return condition.is_static and bool(value_of(condition).all())


@handles("Loop")
def loop(op: Operator, build: Builder) -> list[Value]:
    limit, condition = op.optional(0), op.optional(1) or TRUE
    initial = [op.value(index) for index in range(2, len(op.values))]

    def body(scope: Scope, number: Tensor, carried: Sequence[Value]) -> Turn:
        """In a turn that is taken, the condition is true."""
        flag, *results = inline(scope, op.graph("body"), [number, build.reshape(TRUE, condition.shape), *carried])
        return Turn(tensors_of([flag])[0], results[: len(carried)], results[len(carried) :])

    carried, stacks = Repetition(op, build, body, limit and build.reshape(limit, ())).run(condition, initial)
    return [*carried, *stacks]


@handles("Scan")
def scan(op: Operator, build: Builder) -> list[Value]:
    if op.opset >= 9:
        return list(_scan(op, build, op.inputs(), "scan_input_directions"))
    # In opset 8 everything has a batch axis in front, and the first input is the lengths, which are not supported.
    samples = zip(*(unstacked(build, op.input(index), 0) for index in range(1, len(op.values))), strict=True)
    return [
        build.stack(column, 0) for column in zip(*(_scan(op, build, x, "directions") for x in samples), strict=True)
    ]


def _scan(op: Operator, build: Builder, inputs: Sequence[Tensor], directions: str) -> list[Tensor]:
    count = op.integer("num_scan_inputs")
    if not 1 <= count <= len(inputs):
        raise LayerError(f"it has {len(inputs)} inputs, of which {count} cannot be scanned")
    states, sequences = inputs[:-count], inputs[-count:]
    ways = zip(op.integers("scan_input_axes", [0] * count), op.integers(directions, [0] * count), strict=True)
    sequences = [
        _in_order(build, move_axis(build, x, positive_axis(axis, x.info.rank), 0), back)
        for x, (axis, back) in zip(sequences, ways, strict=True)
    ]
    length, *others = (x.shape[0] for x in sequences)
    if any(other != length for other in others):
        raise LayerError(f"the sequences have the lengths {[length, *others]}, but must have one")

    def body(scope: Scope, number: Tensor, arguments: Sequence[Value]) -> Turn:
        results = inline(scope, op.graph("body"), arguments)
        return Turn(TRUE, results[: len(states)], results[len(states) :])

    carried, stacks = Repetition(op, build, body, build.reshape(build.sizes([length]), ()), sequences).run(TRUE, states)
    places, backwards = (op.integers(f"scan_output_{name}", [0] * len(stacks)) for name in ("axes", "directions"))
    ordered = [_in_order(build, x, back) for x, back in zip(stacks, backwards, strict=True)]
    return [*tensors_of(carried), *(move_axis(build, x, 0, at) for x, at in zip(ordered, places, strict=True))]


def _in_order(build: Builder, x: Tensor, is_backwards: int) -> Tensor:
    return build.slice(x, {0: slice(None, None, -1 if is_backwards else 1)})
