"""RNN, GRU and LSTM. The products with the inputs are made for all steps at once, before the loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, FullyConnected, scan
from ....core.optimizer.folding import value_of
from ....core.tensor import BFLOAT16, FLOAT16, FLOAT32
from ..operator import MICROSOFT, Operator, handles
from .activations import Function, named_activation
from .common import ADD, MUL, SUB, along, cast, filled, unstacked
from .encodings import ScaleAndZero
from .integer import dynamic_product

BACKWARDS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIASES, LENGTHS, INITIAL_STATES, PEEPHOLES = 1, 2, 3, 4, 5, 7

States: TypeAlias = Sequence[Tensor]
Step: TypeAlias = Callable[[Tensor, States], States]
"""From one step's input sums and the states before it to those after it, of which the first is its output."""


@dataclass(frozen=True)
class Direction:
    """One direction's share of an operator's parameters."""

    op: Operator
    build: Builder
    index: int
    count: int
    units: int
    gates: int
    functions: Sequence[Function]

    def parameter(self, position: int) -> Tensor:
        if (given := self.op.input(position)).shape[:1] != (self.count,):
            raise LayerError(
                f"input {position} has the shape {list(given.shape)}, but there are {self.count} directions"
            )
        return _wide(self.build, unstacked(self.build, given, 0)[self.index])

    def product(self, position: int, gates: slice = slice(None)) -> Callable[[Tensor], Tensor]:
        """The function that multiplies by the input or recurrent weights of some gates, and adds their bias."""
        build, weights, width = self.build, self.parameter(position), self.gates * self.units
        rows = range(self.gates)[gates]
        cut = {0: slice(rows.start * self.units, rows.stop * self.units)}
        biases = build.split(self.parameter(BIASES), 0, [width, width]) if self.op.has(input=BIASES) else []
        bias = [build.slice(own, cut) for own in biases[position - 1 : position]]
        if self.op.kind == "DynamicQuantizeLSTM":
            scaling = ScaleAndZero(self.parameter(6 + 2 * position), self.parameter(7 + 2 * position))
            return lambda x: dynamic_product(build, x, weights, scaling, *bias)
        if weights.info.shape_of_rank(2, "weight matrix")[0] != width:
            raise LayerError(f"weights of {list(weights.shape)} do not fit {self.gates} gates of {self.units} units")
        matrix = build.slice(weights, cut)
        return lambda x: build.add(FullyConnected(), x, matrix, *bias)

    def by_gate(self, sums: Tensor) -> list[Tensor]:
        return self.build.split(sums, -1, [self.units] * (sums.shape[-1] // self.units))

    def activate(self, function: int, x: Tensor) -> Tensor:
        if self.op.has("clip"):
            x = self.build.clamp(x, -self.op.real("clip"), self.op.real("clip"))
        return self.functions[function](self.build, x)


@handles("RNN")
def rnn(op: Operator, build: Builder) -> list[Tensor]:
    def cell(own: Direction) -> Step:
        recurrent = own.product(RECURRENT_WEIGHTS)
        return lambda sums, states: [own.activate(0, build.binary(ADD, sums, recurrent(states[0])))]

    return _recur(op, build, cell, ["Tanh"], gates=1, states=1)


@handles("GRU")
def gru(op: Operator, build: Builder) -> list[Tensor]:
    add, multiply = partial(build.binary, ADD), partial(build.binary, MUL)
    resets_last = op.flag("linear_before_reset")

    def cell(own: Direction) -> Step:
        to_gates, to_candidate = own.product(RECURRENT_WEIGHTS, slice(2)), own.product(RECURRENT_WEIGHTS, slice(2, 3))

        def step(sums: Tensor, states: States) -> States:
            (state,), (gates, candidate) = states, build.split(sums, -1, [2 * own.units, own.units])
            update, reset = own.by_gate(own.activate(0, add(gates, to_gates(state))))
            memory = multiply(reset, to_candidate(state)) if resets_last else to_candidate(multiply(reset, state))
            new = own.activate(1, add(candidate, memory))
            return [add(multiply(build.binary(SUB, 1, update), new), multiply(update, state))]

        return step

    return _recur(op, build, cell, ["Sigmoid", "Tanh"], gates=3, states=1)


@handles("LSTM")
@handles("DynamicQuantizeLSTM", domain=MICROSOFT)
def lstm(op: Operator, build: Builder) -> list[Tensor]:
    add, multiply, is_coupled = partial(build.binary, ADD), partial(build.binary, MUL), op.flag("input_forget")

    def cell(own: Direction) -> Step:
        recurrent = own.product(RECURRENT_WEIGHTS)
        peepholes = own.by_gate(own.parameter(PEEPHOLES)) if op.has(input=PEEPHOLES) else []

        def step(inputs: Tensor, states: States) -> States:
            sums, memory = own.by_gate(add(inputs, recurrent(states[0]))), states[1]

            def gate(index: int, seen: Tensor) -> Tensor:
                """The gates come as input, output, forget."""
                return own.activate(0, add(sums[index], multiply(peepholes[index], seen)) if peepholes else sums[index])

            admit = gate(0, memory)
            keep = build.binary(SUB, 1, admit) if is_coupled else gate(2, memory)
            memory = add(multiply(keep, memory), multiply(admit, own.activate(1, sums[3])))
            return [multiply(gate(1, memory), own.functions[2](build, memory)), memory]

        return step

    return _recur(op, build, cell, ["Sigmoid", "Tanh", "Tanh"], gates=4, states=2)


def _recur(
    op: Operator, build: Builder, cell: Callable[[Direction], Step], defaults: list[str], gates: int, states: int
) -> list[Tensor]:
    """Every step's output, and then each last state."""
    is_batch_first, backwards = op.flag("layout"), op.choice("direction", BACKWARDS, "forward")
    order = (1, 0, 2) if is_batch_first else (0, 1, 2)
    x, units = (
        build.transpose(_wide(build, op.input()), order),
        op.integer("hidden_size", op.input(RECURRENT_WEIGHTS).shape[-1]),
    )
    shape = (len(backwards), x.shape[1], units)
    given = (op.optional(INITIAL_STATES + index) for index in range(states))
    initial = [
        build.transpose(_wide(build, state), order) if state else filled(build, shape, 0, x.info.dtype)
        for state in given
    ]
    if any(state.shape != shape for state in initial):
        raise LayerError(f"the initial states must be {list(shape)}, not {[list(state.shape) for state in initial]}")
    functions, results = _functions(op, defaults, len(backwards)), []
    for index, is_backwards in enumerate(backwards):
        own = Direction(op, build, index, len(backwards), units, gates, functions[index * len(defaults) :])
        starts = [unstacked(build, state, 0)[index] for state in initial]
        results.append(_run(op, build, cell(own), own.product(INPUT_WEIGHTS)(x), starts, is_backwards))
    outputs, *finals = zip(*results, strict=True)
    y = build.transpose(build.stack(outputs, 1), (2, 0, 1, 3) if is_batch_first else range(4))
    lasts = (build.transpose(build.stack(final, 0), order) for final in finals)
    return [cast(build, each, op.input().info.dtype) for each in (y, *lasts)]


def _wide(build: Builder, x: Tensor) -> Tensor:
    """A loop would round states of a narrow type at every step."""
    return cast(build, x, FLOAT32) if x.info.dtype in (FLOAT16, BFLOAT16) else x


def _functions(op: Operator, defaults: list[str], directions: int) -> list[Function]:
    names = op.texts("activations") or defaults * directions
    if len(names) < len(defaults) * directions:
        raise LayerError(f"it needs {len(defaults) * directions} activations, but has {names}")
    alphas, betas = iter(op.reals("activation_alpha", ())), iter(op.reals("activation_beta", ()))
    return [named_activation(name, alphas, betas) for name in names]


def _run(op: Operator, build: Builder, step: Step, sums: Tensor, states: States, is_backwards: bool) -> list[Tensor]:
    """Past the end of its own sequence, a sample gives zeros and keeps its states."""
    lengths, count = op.optional(LENGTHS), sums.shape[0]
    if lengths is None or (lengths.is_static and all(length >= count for length in value_of(lengths).tolist())):

        def whole_step(*given: Tensor) -> States:
            new = step(given[-1], given[:-1])
            return [*new, new[0]]

        *states, outputs = scan(build, whole_step, states, [sums], 0, is_backwards)
        return [outputs, *states]
    ends = along(build, lengths, 0, 2)

    def ragged_step(*given: Tensor) -> States:
        *old, inputs, time = given
        new, is_live = step(inputs, old), build.compare(ComparisonOperation.GREATER, ends, time)
        return [
            *(build.select(is_live, *pair) for pair in zip(new, old, strict=True)),
            build.select(is_live, new[0], 0),
        ]

    *states, outputs = scan(
        build, ragged_step, states, [sums, build.positions(count, ends.info.dtype)], 0, is_backwards
    )
    # ONNX Runtime gives an empty sequence zeros for its last states too.
    return [outputs, *(build.select(build.compare(ComparisonOperation.GREATER, ends, 0), state, 0) for state in states)]
