"""Long short-term memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import TypeAlias, TypeVar

from ..errors import LayerError
from ..graph import Tensor
from ..tensor import FLOAT32, FLOAT64, Encoding, TensorInfo
from .builder import Builder
from .checks import check_real
from .composite import Composite
from .elementwise import Activation, ActivationFunction, BinaryOperation
from .lstm_parameters import (
    CELL_GATE,
    FORGET_GATE,
    INPUT_GATE,
    OUTPUT_GATE,
    Gate,
    LstmParameter,
    check_parameters,
    gates_of,
)
from .normalization import standardized
from .sequences import scan
from .weighted import FullyConnected

T = TypeVar("T")
Given: TypeAlias = Mapping[LstmParameter, Tensor]

NORM_EPSILON = 1e-8


class LstmActivation(Enum):
    """Numbered as in Arm NN's files and TfLite's."""

    NONE = 0
    RELU = 1
    RELU_1_TO_1 = 2
    RELU_6 = 3
    TANH = 4
    SIGMOID = 6


_ACTIVATIONS = {
    LstmActivation.NONE: Activation.clamp(),
    LstmActivation.RELU: Activation.clamp(0),
    LstmActivation.RELU_1_TO_1: Activation.clamp(-1, 1),
    LstmActivation.RELU_6: Activation.clamp(0, 6),
    LstmActivation.TANH: Activation(ActivationFunction.TANH),
    LstmActivation.SIGMOID: Activation(ActivationFunction.SIGMOID),
}


@dataclass(frozen=True)
class Lstm(Composite):
    """Inputs: x, the output state, the cell state, and a tensor for each of `parameters`, which decide its features.

    x is [batch, features] for one step, or [batch, time, features], whose first axes `time_major` swaps. The outputs
    are every step's result, and the two new states. A clip of 0 is none. Weights may be quantized; the rest is float.
    """

    parameters: tuple[LstmParameter, ...]
    activation: LstmActivation = LstmActivation.TANH
    cell_clip: float = 0.0
    projection_clip: float = 0.0
    time_major: bool = False

    def named(self, values: Sequence[T]) -> dict[LstmParameter, T]:
        """The inputs that follow the states, by what they are."""
        if not len(values) == len(self.parameters) == len(set(self.parameters)):
            raise LayerError(f"{len(values)} tensors do not go with {len(set(self.parameters))} distinct parameters")
        return dict(zip(self.parameters, values, strict=True))

    def infer(self, x: TensorInfo, state: TensorInfo, cell: TensorInfo, *others: TensorInfo) -> tuple[TensorInfo, ...]:
        batch, outputs = state.shape_of_rank(2, "output state")
        _, units = cell.shape_of_rank(2, "cell state")
        if x.rank not in (2, 3) or not x.shape[x.rank == 3 and self.time_major] == cell.shape[0] == batch:
            raise LayerError(
                f"an input of {list(x.shape)} does not fit states of {[batch, outputs]}, {list(cell.shape)}"
            )
        if not (self.cell_clip >= 0 and self.projection_clip >= 0):
            raise LayerError(f"the clips are {self.cell_clip} and {self.projection_clip}, but must not be negative")
        check_parameters(self.named(others), x.shape[-1], units, outputs)
        self.check_types((x, state, cell), self.named(others))
        return state.with_shape((*x.shape[:-1], outputs)), state, cell.with_shape(cell.shape)

    def check_types(self, data: Sequence[TensorInfo], given: Mapping[LstmParameter, TensorInfo]) -> None:
        check_real(*given.values())
        if not all(info.is_float for info in data):
            raise LayerError(f"the input and states must be float, not {', '.join(str(info.dtype) for info in data)}")

    def multiplies(self, inputs: tuple[TensorInfo, ...], output: TensorInfo) -> int:
        return math.prod(output.shape[:-1]) * sum(info.size for info in inputs[3:] if info.rank == 2)

    def expand(self, build: Builder, x: Tensor, state: Tensor, cell: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        return Recurrence(self, build, self.named(others), x.info).run(x, state, cell)


class Recurrence:
    """Spells out one LSTM in floats. Integer kinds change how it multiplies and where it rounds."""

    def __init__(self, layer: Lstm, build: Builder, given: Given, x: TensorInfo) -> None:
        self.layer, self.build, self.source, self.gates = layer, build, x, gates_of(given)
        self.units, self.is_normalized = given[FORGET_GATE.bias].info.size, FORGET_GATE.norm in given
        self.real = Encoding(FLOAT64 if x.dtype == FLOAT64 else FLOAT32)
        self.add, self.multiply = partial(build.binary, BinaryOperation.ADD), partial(build.binary, BinaryOperation.MUL)
        self.given = self.prepared(given)
        self.recurrent_weights = self.joined([self.given[gate.recurrent] for gate in self.gates])

    def prepared(self, given: Given) -> Given:
        return {parameter: self.build.convert(tensor, self.real) for parameter, tensor in given.items()}

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        """The parameters of all gates as one, so that one product serves them all."""
        return self.build.concat(parts, 0)

    def product(self, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
        return self.build.add(FullyConnected(), self.build.convert(x, self.real), weights, *[bias] if bias else [])

    def stored(self, value: Tensor, like: TensorInfo) -> Tensor:
        """A state as it goes on to the next step."""
        return value

    def limited(self, value: Tensor, gates: Sequence[Gate]) -> Tensor:
        """The sums of these gates, held to the range that they are stored in."""
        return value

    def run(self, x: Tensor, state: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        build = self.build
        bias = None if self.is_normalized else self.joined([self.given[gate.bias] for gate in self.gates])
        driven = self.input_sums(x, self.joined([self.given[gate.input] for gate in self.gates]), bias)
        starts = [each if each.info.quantization else build.convert(each, self.real) for each in (state, cell)]
        if x.info.rank == 2:
            state, cell, results = self.advance(starts[0], starts[1], driven)
        else:
            state, cell, results = scan(build, self.advance, starts, [driven], int(not self.layer.time_major))
        return results, state, cell

    def advance(self, state: Tensor, cell: Tensor, driven: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The two states after one step, and its result."""
        sums = self.limited(self.add(driven, self.product(state, self.recurrent_weights)), self.gates)
        hidden, cell = self.step(sums, self.build.convert(cell, self.real), cell.info)
        state = self.stored(self.projected(hidden), state.info)
        return state, cell, state

    def input_sums(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        """What the input adds to the gates, for all steps at once."""
        return self.product(x, weights, bias)

    def step(self, all_sums: Tensor, cell: Tensor, cell_info: TensorInfo) -> tuple[Tensor, Tensor]:
        build, activation = self.build, _ACTIVATIONS[self.layer.activation]
        sums = dict(zip(self.gates, build.split(all_sums, 1, [self.units] * len(self.gates)), strict=True))

        def opened(gate: Gate, cell: Tensor) -> Tensor:
            function = activation if gate is CELL_GATE else _ACTIVATIONS[LstmActivation.SIGMOID]
            return build.add(function, self.gate_input(gate, sums[gate], cell))

        forget = opened(FORGET_GATE, cell)
        admit = opened(INPUT_GATE, cell) if INPUT_GATE in sums else build.binary(BinaryOperation.SUB, 1, forget)
        mixed = self.add(self.multiply(forget, cell), self.multiply(admit, opened(CELL_GATE, cell)))
        stored = self.stored(self.clipped(mixed, self.layer.cell_clip), cell_info)
        cell = build.convert(stored, self.real)
        return self.multiply(opened(OUTPUT_GATE, cell), build.add(activation, cell)), stored

    def gate_input(self, gate: Gate, sums: Tensor, cell: Tensor) -> Tensor:
        if gate.peephole and FORGET_GATE.peephole in self.given:
            sums = self.limited(self.add(sums, self.multiply(cell, self.given[gate.peephole])), [gate])
        if not self.is_normalized:
            return sums
        scaled = self.multiply(standardized(self.build, sums, [1], NORM_EPSILON), self.given[gate.norm])
        return self.add(scaled, self.given[gate.bias])

    def projected(self, hidden: Tensor) -> Tensor:
        if LstmParameter.PROJECTION not in self.given:
            return hidden
        weights, bias = self.given[LstmParameter.PROJECTION], self.given.get(LstmParameter.PROJECTION_BIAS)
        return self.clipped(self.product(hidden, weights, bias), self.layer.projection_clip)

    def clipped(self, value: Tensor, clip: float) -> Tensor:
        return self.build.add(Activation.clamp(-clip, clip), value) if clip else value
