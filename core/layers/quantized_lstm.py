"""The integer kinds of LSTM."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import LayerError
from ..graph import Tensor
from ..tensor import FLOAT32, INT32, INT64, UINT8, Encoding, Quantization, TensorInfo
from .builder import Builder
from .elementwise import Activation, Cast, UnaryOperation
from .lstm import Given, Lstm, Recurrence
from .lstm_parameters import FORGET_GATE, GATES, Gate, LstmParameter
from .weighted import FullyConnected

GATE_SCALE = 2**-12
"""Without layer normalization, a gate's sum is 16 bits of this scale."""
NORM_BIAS_SCALE = 2**-10
"""With it, a bias counts in this part of the scale of the normalization's weights."""

_BIASES = {*(gate.bias for gate in GATES), LstmParameter.PROJECTION_BIAS}


@dataclass(frozen=True)
class QLstm(Lstm):
    """An Lstm whose input, states and weights are quantized. Arm NN's QuantizedLstm is the one on uint8.

    Products are exact integers, and the states are rounded at each step. A bias is a count of units of its sum,
    whatever quantization it carries. The 16-bit sums that layer normalization reads have `gate_scales` (input,
    forget, cell, output), and what a projection reads is stored as `hidden`. Without a projection, values stored as
    `hidden` become the output state as they are.
    """

    gate_scales: tuple[float, ...] = ()
    hidden: Encoding | None = None

    def check_types(self, data: Sequence[TensorInfo], given: Mapping[LstmParameter, TensorInfo]) -> None:
        for info in (*data, *(info for parameter, info in given.items() if parameter not in _BIASES)):
            if not info.quantization or info.is_per_axis or info.dtype.itemsize > 2:
                raise LayerError(f"all but the biases must be 8 or 16 bits with one scale, not {info.encoding}")
        for parameter in _BIASES & given.keys():
            if given[parameter].dtype not in (INT32, INT64):
                raise LayerError(f"{parameter.value} must be int32 or int64, not {given[parameter].dtype}")
        used = self.gate_scales[LstmParameter.INPUT_TO_INPUT not in given :]
        if FORGET_GATE.norm in given and not (len(self.gate_scales) == 4 and all(0 < s < math.inf for s in used)):
            raise LayerError(f"layer normalization needs the scales of 4 gates, not {list(self.gate_scales)}")
        if LstmParameter.PROJECTION in given and not self.hidden:
            raise LayerError("a projection needs the quantization of the hidden state")
        hidden = TensorInfo((), self.hidden.dtype, self.hidden.quantization) if self.hidden else data[1]
        if hidden.dtype != data[1].dtype or not hidden.quantization:
            raise LayerError(f"the hidden state must be quantized {data[1].dtype}, not {hidden.encoding}")

    def expand(self, build: Builder, x: Tensor, state: Tensor, cell: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        return _IntegerRecurrence(self, build, self.named(others), x.info).run(x, state, cell)


class _IntegerRecurrence(Recurrence):
    """Between the products it computes in float, rounding and saturating where 16-bit arithmetic would."""

    layer: QLstm

    def prepared(self, given: Given) -> Given:
        """Matrices stay quantized, and vectors become float."""
        steps = {}
        for gate in self.gates:
            scale = given[gate.norm].info.scale if self.is_normalized else given[gate.input].info.scale
            steps[gate.bias] = scale * (NORM_BIAS_SCALE if self.is_normalized else self.source.scale)
        if LstmParameter.PROJECTION in given and self.layer.hidden and self.layer.hidden.quantization:
            (scale,) = self.layer.hidden.quantization.scales
            steps[LstmParameter.PROJECTION_BIAS] = scale * given[LstmParameter.PROJECTION].info.scale
        biases = {name: self.counted(given[name], step) for name, step in steps.items() if name in given}
        vectors = {name: tensor for name, tensor in given.items() if tensor.info.rank == 1 and name not in _BIASES}
        return {**given, **super().prepared(vectors), **biases}

    def counted(self, counts: Tensor, step: Tensor | float) -> Tensor:
        return self.multiply(self.build.add(Cast(self.real), counts), step)

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        if not parts[0].info.quantization:
            return super().joined(parts)
        scales, zero_points = np.repeat([(part.info.scale, part.info.zero_point) for part in parts], self.units, 0).T
        plain = super().joined([self.build.add(Cast(Encoding(part.info.dtype)), part) for part in parts])
        return self.build.add(Cast(Encoding(plain.info.dtype, Quantization.of(scales, zero_points, 0))), plain)

    def product(self, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
        if x.info.dtype.itemsize + weights.info.dtype.itemsize > 2:  # These sums could overflow 32 bits.
            return super().product(x, self.build.convert(weights, self.real), bias)
        assert weights.info.quantization
        steps = Tensor.constant(np.float32(x.info.scale) * np.array(weights.info.quantization.scales, FLOAT32))
        sums = self.counted(self.build.add(FullyConnected(), x, weights, into=Encoding(INT32)), steps)
        return self.add(sums, bias) if bias else sums

    def input_sums(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        sums = self.product(x, weights, bias)
        # The uint8 kind makes one sum of input and state. The others saturate each in turn.
        return sums if x.info.dtype == UINT8 else self.limited(sums, self.gates)

    def limited(self, value: Tensor, gates: Sequence[Gate]) -> Tensor:
        if not self.is_normalized:
            return self.build.add(Activation.clamp(-(2**15) * GATE_SCALE, (2**15 - 1) * GATE_SCALE), value)
        # Normalization magnifies rounding, so here that counts too.
        scales = np.repeat([self.layer.gate_scales[GATES.index(gate)] for gate in gates], self.units).astype(FLOAT32)
        steps = self.build.unary(UnaryOperation.ROUND, self.multiply(value, Tensor.constant(1 / scales)))
        return self.multiply(self.build.add(Activation.clamp(-(2**15), 2**15 - 1), steps), Tensor.constant(scales))

    def stored(self, value: Tensor, like: TensorInfo) -> Tensor:
        if value.info.quantization and value.info.encoding != like.encoding:
            return self.build.add(Cast(like.encoding), value)
        return self.build.convert(value, like.encoding)

    def projected(self, hidden: Tensor) -> Tensor:
        return super().projected(self.build.convert(hidden, self.layer.hidden) if self.layer.hidden else hidden)
