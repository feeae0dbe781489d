"""If, Loop and Scan. What is decided by shapes and constants is spelled out; the rest becomes If and While layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Graph, Tensor, ancestors
from ....core.layers import Builder, ComparisonOperation, Gather, If, While, positive_axis
from ....core.optimizer.folding import value_of
from ....core.optimizer.symbolic import can_follow
from ....core.optimizer.tracing import current_trace, sizes_in
from ....core.tensor import BOOL, INT64
from ..closures import Closure
from ..operator import DEPENDS_ON_DATA, Operator, handles
from ..scope import Scope
from ..translation import inline
from ..values import Value, tensors_of
from .common import ADD, MUL, SUB, cast, constant, move_axis, unstacked

MAX_UNROLLED_OPERATORS = 10_000
TRUE = constant(True, BOOL)
TURN_SPACING = 0x5851F42D4C957F2D
"""Odd and with no pattern, so that no turn of one run shares its random numbers with a turn of another."""


@handles("If")
def branch(op: Operator, build: Builder) -> Sequence[Value]:
    condition, names = build.reshape(op.input(), ()), ("else_branch", "then_branch")
    op.ignore(*names)
    if condition.follows_from_shapes or (op.scope.model.request.open_axes and _is_flag(condition)):
        return _taken(op, condition)
    closure, results, faults = Closure(op), {}, {}
    for name in names:
        try:
            results[name] = inline(closure.scope, op.graph(name), [])
        except LayerError as error:
            faults[name] = error
    if not results:
        raise faults["then_branch"]
    graphs = {name: closure.graph([], values) for name, values in results.items()}
    if faults:
        (name,) = graphs
        is_wrong = build.compare(ComparisonOperation.NOT_EQUAL, condition, names.index(name))
        return _guarded(build, is_wrong, graphs[name].applied_to(closure.captured), name)
    otherwise, then = graphs.values()
    if [x.info for x in then.results] != [x.info for x in otherwise.results]:
        raise UnsupportedError(f"its branches give {then.results} and {otherwise.results}, so {DEPENDS_ON_DATA}")
    return build.add_many(If(then, otherwise), condition, *closure.captured)


def _is_flag(condition: Tensor) -> bool:
    """Whether it follows at once from small inputs, as a choice of sample rate does."""
    nodes = ancestors([condition], lambda tensor: tensor.is_static)
    return all(can_follow(node.output) for node in nodes) and current_trace().can_measure(condition)


def _taken(op: Operator, condition: Tensor) -> Sequence[Value]:
    """The branch of this run alone. Runs that take the other get a graph of their own."""
    (holds,) = sizes_in(condition, f"{op.node.name or op.node.output[0]}.condition")
    return inline(op.scope, op.graph("then_branch" if holds else "else_branch"), [])


def _guarded(build: Builder, is_wrong: Tensor, results: Sequence[Tensor], branch: str) -> list[Tensor]:
    """A model for several input shapes may have a branch for each. To take one that does not fit stops the run."""
    build = Builder(replace(build.origin, name=f"{build.origin.name} (only its {branch} fits these input shapes)"))
    return [build.add(Gather(0), build.stack([x], 0), cast(build, is_wrong, INT64)) for x in results]


class Turn(NamedTuple):
    goes_on: Tensor
    carried: Sequence[Value]
    collected: Sequence[Value]


@dataclass(frozen=True)
class Repetition:
    """A body that is run at most `limit` times. It takes the turn's number, the condition and the carried values."""

    op: Operator
    build: Builder
    body: Callable[[Scope, Tensor, Tensor, Sequence[Value]], Turn]
    limit: Tensor | None

    def run(self, goes_on: Tensor, carried: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Tensor]]:
        """The last carried values, and the collected ones stacked."""
        return self._unrolled(goes_on, carried) or self._as_layer(goes_on, tensors_of(carried))

    @property
    def _trips(self) -> int | None:
        return max(0, int(value_of(self.limit))) if self.limit and self.limit.is_static else None

    def _unrolled(self, goes_on: Tensor, carried: Sequence[Value]) -> tuple[Sequence[Value], list[Tensor]] | None:
        """Turn by turn, which lets shapes differ between them, if the number of turns is known and modest."""
        most = MAX_UNROLLED_OPERATORS // (len(self.op.graph("body").node) + 1)
        rows: list[list[Tensor]] = []
        if self.limit and self._trips is None:
            return None
        while len(rows) != self._trips:
            if not goes_on.is_static or len(rows) == most:
                return None
            if not value_of(goes_on).all():
                break
            goes_on, carried, collected = self.body(self.op.scope, constant(len(rows)), goes_on, carried)
            rows.append(tensors_of(collected))
        if not rows and len(self.op.node.output) > len(carried):
            return None
        return carried, [self.build.stack(column, 0) for column in zip(*rows, strict=True)]

    def _in_turn(self, scope: Scope, number: Tensor) -> Scope:
        def moment() -> Tensor:
            return self.build.binary(ADD, self.build.binary(MUL, scope.moment(), TURN_SPACING), number)

        return replace(scope, moment=moment)

    def _as_layer(self, goes_on: Tensor, carried: list[Tensor]) -> tuple[Sequence[Value], Sequence[Tensor]]:
        build, closure = self.build, Closure(self.op)
        initial = [constant(0), self.limit or constant(0), build.reshape(goes_on, ()), *carried]
        number, limit, flag, *own = arguments = [Tensor(x.info) for x in initial]
        turn = self.body(self._in_turn(closure.scope, number), number, flag, own)
        closure.check_complete()
        is_steady = turn.goes_on is flag or (turn.goes_on.is_static and value_of(turn.goes_on).all())
        shapes_change = [x.info for x in tensors_of(turn.carried)] != [x.info for x in own]
        if shapes_change or (turn.collected and (self._trips is None or not is_steady)):
            raise UnsupportedError(DEPENDS_ON_DATA)
        results = [build.binary(ADD, number, 1), limit, build.reshape(turn.goes_on, ()), *turn.carried, *turn.collected]
        test = build.select(build.compare(ComparisonOperation.LESS, number, limit), flag, 0) if self.limit else flag
        condition: Graph = closure.graph(arguments, [test]).detached()
        trips = self._trips if turn.collected and (not goes_on.is_static or value_of(goes_on).all()) else 0
        layer = While(condition, closure.graph(arguments, results), len(turn.collected), trips or 0)
        outputs = build.add_many(layer, *initial, *closure.captured)
        return outputs[3 : len(initial)], outputs[len(initial) :]


@handles("Loop")
def loop(op: Operator, build: Builder) -> list[Value]:
    limit, condition = op.optional(0), op.optional(1)
    initial = [op.value(index) for index in range(2, len(op.values))]

    def body(scope: Scope, number: Tensor, goes_on: Tensor, carried: Sequence[Value]) -> Turn:
        flag, *results = inline(scope, op.graph("body"), [number, goes_on, *carried])
        return Turn(tensors_of([flag])[0], results[: len(carried)], results[len(carried) :])

    carried, stacks = Repetition(op, build, body, limit and build.reshape(limit, ())).run(condition or TRUE, initial)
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
    axes = [
        positive_axis(axis, x.info.rank)
        for axis, x in zip(op.integers("scan_input_axes", [0] * count), sequences, strict=True)
    ]
    ways = list(zip(axes, op.integers(directions, [0] * count), strict=True))
    if len(lengths := {x.shape[axis] for x, axis in zip(sequences, axes, strict=True)}) > 1:
        raise LayerError(f"the sequences have the lengths {sorted(lengths)}, but must have one")
    (length,) = lengths

    def body(scope: Scope, number: Tensor, goes_on: Tensor, carried: Sequence[Value]) -> Turn:
        """The sequences are carried along unchanged, so that a While layer has them at hand."""
        places, whole = (number, build.binary(SUB, length - 1, number)), tensors_of(carried[len(states) :])
        slices = [build.add(Gather(axis), x, places[bool(back)]) for x, (axis, back) in zip(whole, ways, strict=True)]
        results = inline(scope, op.graph("body"), [*carried[: len(states)], *slices])
        return Turn(goes_on, [*results[: len(states)], *whole], results[len(states) :])

    carried, stacks = Repetition(op, build, body, constant(length)).run(TRUE, inputs)
    places, backwards = (op.integers(f"scan_output_{name}", [0] * len(stacks)) for name in ("axes", "directions"))
    ordered = [
        build.slice(x, {0: slice(None, None, -1 if back else 1)}) for x, back in zip(stacks, backwards, strict=True)
    ]
    return [
        *tensors_of(carried[: len(states)]),
        *(move_axis(build, x, 0, at) for x, at in zip(ordered, places, strict=True)),
    ]
