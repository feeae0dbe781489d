"""The four kinds of LSTM, which differ mostly in the order of their inputs and outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.errors import FormatError, UnsupportedError
from ...core.graph import Tensor
from ...core.layers import BroadcastTo, Lstm, LstmActivation, LstmParameter, QLstm
from ...core.tensor import INT8, Encoding, Quantization
from ...schemas.conventions import GATE_SCALES
from .operation import Operation, reads
from .tensors import read_constant, required


@reads("Lstm")
def lstm(op: Operation) -> Sequence[Tensor]:
    """The first output is Arm NN's scratch memory, which holds zeros here."""
    result, state, cell = _float_lstm(op)
    gates = 3 if op.descriptor.cifgEnabled else 4
    zero = Tensor.constant(np.zeros((), op.encoding.dtype), op.encoding.quantization)
    return op.build.add(BroadcastTo((cell.shape[0], gates * cell.shape[1])), zero), state, cell, result


@reads("UnidirectionalSequenceLstm")
def sequence_lstm(op: Operation) -> Sequence[Tensor]:
    d, (x, _, _) = op.descriptor, op.operands(3)
    if x.info.dtype != INT8:
        result, state, cell = _float_lstm(op)
    elif d.layerNormEnabled or d.projectionEnabled:
        raise UnsupportedError("the file has no place for the scales of an int8 layer normalization or projection")
    else:
        result, state, cell = _add(op, QLstm, op.inputs, **_options(op))
    # Before 22.05 it had only its result.
    return [result] if len(op.outputs) == 1 else [state, cell, result]


@reads("QLstm")
def qlstm(op: Operation) -> Sequence[Tensor]:
    d, options = op.descriptor, dict[str, Any]()
    if d.layerNormEnabled:
        options["gate_scales"] = tuple(d[field] for field in GATE_SCALES)
    if d.projectionEnabled:
        options["hidden"] = Encoding(INT8, Quantization.of(d.hiddenStateScale, d.hiddenStateZeroPoint))
    result, state, cell = _add(
        op, QLstm, op.operands(3), cell_clip=d.cellClip, projection_clip=d.projectionClip, **options
    )
    return state, cell, result


@reads("QuantizedLstm")
def quantized_lstm(op: Operation) -> Sequence[Tensor]:
    x, cell, state = op.operands(3)
    result, _, cell = _add(op, QLstm, (x, state, cell))
    return cell, result


def _float_lstm(op: Operation) -> Sequence[Tensor]:
    """Arm NN also runs it on QSymmS16 tensors, by way of floats."""
    return _add(op, Lstm, [x if x.info.is_float else op.widened(x) for x in op.operands(3)], **_options(op))


def _options(op: Operation) -> dict[str, Any]:
    d = op.descriptor
    if d.activationFunc not in [activation.value for activation in LstmActivation]:
        raise FormatError(f"{d.activationFunc} is not the number of an activation")
    return {
        "activation": LstmActivation(d.activationFunc),
        "cell_clip": d.clippingThresCell,
        "projection_clip": d.clippingThresProj,
        "time_major": d.get("timeMajor", False),
    }


def _add(op: Operation, kind: type[Lstm], data: Sequence[Tensor], **options: Any) -> Sequence[Tensor]:
    stored = required(op.table.inputParams, "the table of weights")
    given = {
        parameter: read_constant(stored.get(parameter.value), parameter.value)
        for parameter in LstmParameter
        if _is_enabled(op, parameter) and (parameter is not LstmParameter.PROJECTION_BIAS or stored.projectionBias)
    }
    return op.build.add_many(kind(tuple(given), **options), *data, *given.values())


def _is_enabled(op: Operation, parameter: LstmParameter) -> bool:
    """The descriptor's flags decide, whichever tensors are there. QuantizedLstm has none of the features."""
    name, flags = parameter.name, op.descriptor
    needs = {
        "peepholeEnabled": name.startswith("CELL_TO_"),
        "projectionEnabled": name.startswith("PROJECTION"),
        "layerNormEnabled": name.endswith("_NORM"),
    }
    is_input_gate = name.endswith("_TO_INPUT") or name in ("INPUT_BIAS", "INPUT_NORM")
    return all(flags.get(flag) for flag, needed in needs.items() if needed) and not (
        is_input_gate and flags.get("cifgEnabled")
    )
