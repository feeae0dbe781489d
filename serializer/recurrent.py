"""Our two LSTM layers as Arm NN's four."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.graph import Node, Tensor
from ..core.layers import Lstm, LstmActivation, LstmParameter, QLstm
from ..core.optimizer.folding import value_of
from ..core.tensor import FLOAT32, INT8, INT16, INT32, UINT8, Quantization
from ..schemas.conventions import GATE_SCALES
from .emitter import ReleaseBuilder, need, need_alike, writes
from .tensors import constant_table


def _parameters(layer: Lstm, node: Node, out: ReleaseBuilder) -> dict[str, Tensor]:
    return {name.value: out.constant(tensor, name.value) for name, tensor in layer.named(node.inputs[3:]).items()}


def _features(layer: Lstm) -> dict[str, Any]:
    return {
        "cifgEnabled": LstmParameter.INPUT_TO_INPUT not in layer.parameters,
        "peepholeEnabled": LstmParameter.CELL_TO_FORGET in layer.parameters,
        "projectionEnabled": LstmParameter.PROJECTION in layer.parameters,
        "layerNormEnabled": LstmParameter.FORGET_NORM in layer.parameters,
    }


@writes(Lstm)
def lstm(layer: Lstm, node: Node, out: ReleaseBuilder) -> Sequence[Tensor]:
    data, (result, state, cell) = node.inputs[:3], (tensor.info for tensor in node.outputs)
    need_alike((FLOAT32,), *node.inputs)
    need(layer.activation is not LstmActivation.RELU_1_TO_1, "there is no such activation")
    if result.rank == 3:
        need(
            not any(tensor in out.read for tensor in node.outputs[1:]), "Arm NN does not give a sequence's last states"
        )
        if not layer.time_major and 1 not in result.shape[:2]:
            return _time_first(layer, node, out)
    parameters, descriptor = _parameters(layer, node, out), _features(layer)
    descriptor |= {"activationFunc": layer.activation.value}
    descriptor |= {"clippingThresCell": layer.cell_clip, "clippingThresProj": layer.projection_clip}
    # Arm NN's reader asks for these two even where they have no part.
    if not descriptor["cifgEnabled"] and not descriptor["peepholeEnabled"]:
        parameters["cellToInputWeights"] = Tensor.constant(np.zeros(cell.shape[1], FLOAT32))
    if descriptor["projectionEnabled"] and "projectionBias" not in parameters:
        parameters["projectionBias"] = Tensor.constant(np.zeros(state.shape[1], FLOAT32))
    if result.rank == 3:
        descriptor["timeMajor"] = layer.time_major
        kind, outputs = "UnidirectionalSequenceLstm", [state, cell, result]
    else:
        scratch = cell.with_shape((cell.shape[0], cell.shape[1] * (3 if descriptor["cifgEnabled"] else 4)))
        kind, outputs = "Lstm", [scratch, state, cell, result]
    *_, new_state, new_cell, new_result = out.store_many(kind, descriptor, data, outputs, inputParams=parameters)
    return new_result, new_state, new_cell


def _time_first(layer: Lstm, node: Node, out: ReleaseBuilder) -> Sequence[Tensor]:
    """Arm NN would swap these axes of the input in place, and so spoil it for any other layer that reads it."""
    x, *others = node.inputs
    result, *states = out.add_many(replace(layer, time_major=True), out.transpose(x, (1, 0, 2)), *others)
    return out.transpose(result, (1, 0, 2)), *states


@writes(QLstm)
def quantized_lstm(layer: QLstm, node: Node, out: ReleaseBuilder) -> Sequence[Tensor]:
    (x, state, cell), (result, *_) = node.inputs[:3], node.outputs
    need(x.info.rank == 2, "the file has no place for the scales of a quantized sequence")
    need(layer.activation is LstmActivation.TANH, "its activation is always tanh")
    need_alike((INT8, UINT8), x, state)
    need_alike((INT16,), cell)
    parameters, features = _parameters(layer, node, out), _features(layer)
    for name, tensor in parameters.items():
        dtype = INT32 if name.endswith("Bias") else x.info.dtype if tensor.info.rank == 2 else INT16
        need(tensor.info.dtype == dtype, f"{name} is {tensor.info.dtype}, not {dtype}")
    if x.info.dtype == UINT8:
        return _basic_lstm(layer, node, out, parameters)
    need(not any(p.info.zero_point for p in parameters.values() if p.info.dtype != INT32), "its weights are symmetric")
    has_bias = any(value_of(t).any() for n, t in parameters.items() if n.endswith(("GateBias", "cellBias")))
    need(features["layerNormEnabled"] or not has_bias, "Arm NN ignores its biases without layer normalization")
    hidden = layer.hidden or state.info.encoding
    assert hidden.quantization
    if features["projectionEnabled"]:
        bias = parameters.get("projectionBias") or Tensor.constant(np.zeros(state.shape[1], INT32))
        scale = hidden.quantization.scales[0] * parameters["projectionWeights"].info.scale
        parameters["projectionBias"] = Tensor.constant(value_of(bias), Quantization.of(scale))
    else:
        need(hidden == state.info.encoding, "without a projection, the hidden state is stored as the output is")
    descriptor = features | dict(zip(GATE_SCALES, layer.gate_scales or (2**-12,) * 4, strict=True))
    descriptor |= {"cellClip": layer.cell_clip, "projectionClip": layer.projection_clip}
    descriptor |= {
        "hiddenStateScale": hidden.quantization.scales[0],
        "hiddenStateZeroPoint": hidden.quantization.zero_points[0],
    }
    outputs = [state.info, cell.info, result.info]
    stored = {n: constant_table(t, dataType="QSymmS8") if t.info.rank == 2 else t for n, t in parameters.items()}
    new_state, new_cell, new_result = out.store_many("QLstm", descriptor, [x, state, cell], outputs, inputParams=stored)
    return new_result, new_state, new_cell


def _basic_lstm(layer: QLstm, node: Node, out: ReleaseBuilder, parameters: dict[str, Tensor]) -> Sequence[Tensor]:
    """QuantizedLstm has no options, and fixed scales."""
    x, state, cell = node.inputs[:3]
    need(not (any(_features(layer).values()) or layer.cell_clip or layer.hidden), "on uint8 it has no options")
    is_standard = x.info.quantization == state.info.quantization == Quantization.of(2**-7, 128)
    need(is_standard and cell.info.scale == 2**-11, "on uint8 its scales are fixed")
    encodings = {tensor.info.encoding for tensor in parameters.values() if tensor.info.rank == 2}
    need(len(encodings) == 1, "on uint8 all weights share one scale")
    sum_scale = Quantization.of(x.info.scale * parameters["inputToCellWeights"].info.scale)
    stored = {
        name: Tensor.constant(value_of(tensor), sum_scale) if name.endswith("Bias") else tensor
        for name, tensor in parameters.items()
        if name.endswith("Bias") or tensor.info.rank == 2
    }
    new_cell, result = out.store_many(
        "QuantizedLstm", None, [x, cell, state], [cell.info, state.info], inputParams=stored
    )
    return result, result, new_cell
