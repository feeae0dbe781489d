"""The LSTM kinds, held to LiteRT and ONNX Runtime."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from armnn.core.arithmetic import encode
from armnn.core.errors import LayerError
from armnn.core.graph import Node, Tensor
from armnn.core.layers import SHORT_SEQUENCE, Lstm, LstmActivation, LstmParameter, QLstm, expansion
from support.graphs import assert_same, constant, is_mostly_saturated, quantized, random_array, variable
from support.oracles import run_layer, run_litert, run_onnx

BATCH, STEPS, FEATURES, UNITS = 2, 6, 5, 8
VARIANTS = ["", "cifg", "peephole", "projection", "norm", "cifg peephole", "peephole norm", "cifg projection norm"]


def parameters(rng, variant=""):
    """Float arrays for an LSTM with the features that `variant` names, and its number of outputs."""
    outputs = 3 if "projection" in variant else UNITS
    shapes = {"INPUT_TO": (UNITS, FEATURES), "RECURRENT_TO": (UNITS, outputs)}
    shapes |= {"PROJECTION_BIAS": (outputs,), "PROJECTION": (outputs, UNITS)}
    arrays = {}
    for parameter in LstmParameter:
        name = parameter.name
        optional = {"peephole": "CELL_TO" in name, "projection": "PROJECTION" in name, "norm": "NORM" in name}
        is_input_gate = name.endswith("TO_INPUT") or name in ("INPUT_BIAS", "INPUT_NORM")
        if all(word in variant for word in optional if optional[word]) and not (is_input_gate and "cifg" in variant):
            shape = next((shape for start, shape in shapes.items() if name.startswith(start)), (UNITS,))
            # Weak feedback lets a difference in rounding die away instead of growing from step to step.
            arrays[parameter] = rng.uniform(-1, 1, shape).astype(np.float32) / (3 if "RECURRENT" in name else 1)
    return arrays, outputs


def stored(real, dtype, scale, zero_point=0):
    info = variable(real.shape, quantized(dtype, scale, zero_point)).info
    return Tensor(info, value=encode(real, info))


def quantized_parameters(arrays, x_scale, hidden_scale):
    given = {}
    for parameter, real in arrays.items():
        if "BIAS" not in parameter.name:
            dtype = np.int8 if real.ndim == 2 else np.int16
            given[parameter] = stored(real, dtype, np.abs(real).max() / np.iinfo(dtype).max)
    for parameter in arrays.keys() - given.keys():
        gate = parameter.name.removesuffix("_BIAS")
        if gate == "PROJECTION":
            scale = hidden_scale * given[LstmParameter.PROJECTION].info.scale
        elif norm := given.get(LstmParameter[f"{gate}_NORM"]):
            scale = norm.info.scale / 1024
        else:
            scale = x_scale * given[LstmParameter[f"INPUT_TO_{gate}"]].info.scale
        given[parameter] = stored(arrays[parameter], np.int32, scale)
    return {parameter: given[parameter] for parameter in arrays}


def both_results(layer, given, x, array, state, cell, intermediates=()):
    """Ours and LiteRT's, from states of real zero."""
    zeros = [(np.full(t.shape, t.info.zero_point, t.info.dtype), t.info.encoding) for t in (state, cell)]
    actual, _, _ = run_layer(layer, (array, x.info.encoding), *zeros, *given.values())
    slots = [given.get(parameter) for parameter in LstmParameter]
    common = layer.activation.value, layer.cell_clip, layer.projection_clip
    operator, options = "LSTM", schema.LSTMOptionsT(*common)
    if x.info.rank == 3:
        operator = "UNIDIRECTIONAL_SEQUENCE_LSTM"
        options = schema.UnidirectionalSequenceLSTMOptionsT(*common, layer.time_major)
    inputs, result = [x, *slots[:17], state, cell, *slots[17:]], variable(actual.shape, state.info.encoding)
    return actual, run_litert(operator, inputs, [array], [result], options, (state, cell), intermediates)


def float_results(rng, variant, shape, **fields):
    arrays, outputs = parameters(rng, variant)
    given, x = {parameter: constant(array) for parameter, array in arrays.items()}, variable(shape)
    states = variable((BATCH, outputs)), variable((BATCH, UNITS))
    return both_results(Lstm(tuple(given), **fields), given, x, random_array(rng, x.info), *states)


@pytest.mark.parametrize("variant", [*VARIANTS, "peephole projection norm"])
@pytest.mark.parametrize("clip", [0.0, 0.4])
@pytest.mark.parametrize("shape", [(BATCH, FEATURES), (BATCH, STEPS, FEATURES), (STEPS, BATCH, FEATURES)])
def test_float_lstm(rng, variant, clip, shape):
    fields = {"cell_clip": clip, "projection_clip": clip, "time_major": shape[0] == STEPS}
    assert_same(*float_results(rng, variant, shape, **fields), 1e-4)


@pytest.mark.parametrize("activation", [LstmActivation.RELU, LstmActivation.RELU_1_TO_1, LstmActivation.RELU_6])
def test_clamping_activations(rng, activation):
    assert_same(*float_results(rng, "", (BATCH, STEPS, FEATURES), activation=activation), 1e-4)


# Peepholes together with a projection are left out: there LiteRT's int8 kernel strays from its own float one.
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("clip", [0.0, 0.6])
@pytest.mark.parametrize("x_scale", [0.01, 0.06], ids=["small", "saturating"])
def test_int8_lstm(rng, variant, clip, x_scale):
    arrays, outputs = parameters(rng, variant)
    hidden, gate_scales = quantized(np.int8, 1 / 128, 3), (0.001, 0.002, 0.0015, 0.0012)
    result = quantized(np.int8, 1 / 48, -5) if "projection" in variant else hidden
    given = quantized_parameters(arrays, x_scale, 1 / 128)
    x = variable((BATCH, STEPS, FEATURES), quantized(np.int8, x_scale, 7))
    states = variable((BATCH, outputs), result), variable((BATCH, UNITS), quantized(np.int16, 2**-11))
    intermediates = [*(variable((), quantized(np.int16, scale)) for scale in gate_scales), variable((), hidden)]
    layer = QLstm(tuple(given), cell_clip=clip, gate_scales=gate_scales, hidden=hidden)

    actual, expected = both_results(layer, given, x, random_array(rng, x.info), *states, intermediates)

    assert not is_mostly_saturated(expected) and np.ptp(expected.astype(int)) > 10
    differences = np.abs(actual.astype(int) - expected)
    assert differences.max() <= 2 and differences.mean() < 0.5


def test_uint8_lstm_is_litert_s_basic_kernel(rng):
    activations, cell_encoding = quantized(np.uint8, 1 / 128, 128), quantized(np.int16, 2**-11)
    weights = stored(rng.uniform(-2, 2, (4 * UNITS, FEATURES + UNITS)), np.uint8, 1 / 60, 125)
    bias = stored(rng.uniform(-1, 1, 4 * UNITS), np.int32, 1 / 60 / 128)
    x, state = variable((BATCH, FEATURES), activations), variable((BATCH, UNITS), activations)
    cell = variable((BATCH, UNITS), cell_encoding)
    arrays = [random_array(rng, x.info), random_array(rng, state.info), random_array(rng, cell.info) // 8]
    scratch = variable((BATCH, FEATURES + UNITS), activations), variable((BATCH, 32), quantized(np.int16, 2**-12))
    options = schema.LSTMOptionsT(LstmActivation.TANH.value, kernelType=schema.LSTMKernelType.BASIC)
    outputs = [Tensor(state.info), Tensor(cell.info), *scratch]
    expected = run_litert("LSTM", [x, state, weights, bias, cell], arrays, outputs, options)

    given = {}
    gates = zip(("INPUT", "CELL", "FORGET", "OUTPUT"), np.split(weights.value, 4), np.split(bias.value, 4), strict=True)
    for gate, rows, counts in gates:
        given[LstmParameter[f"INPUT_TO_{gate}"]] = Tensor.constant(rows[:, :FEATURES], weights.info.quantization)
        given[LstmParameter[f"RECURRENT_TO_{gate}"]] = Tensor.constant(rows[:, FEATURES:], weights.info.quantization)
        given[LstmParameter[f"{gate}_BIAS"]] = Tensor.constant(counts)
    operands = zip(arrays, (activations, activations, cell_encoding), strict=True)
    result, _, new_cell = run_layer(QLstm(tuple(given)), *operands, *given.values())

    np.testing.assert_allclose(result.astype(int), expected[0], atol=1)
    np.testing.assert_allclose(new_cell.astype(int), expected[1], atol=3)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 1e-3), (np.float64, 1e-5)])
@pytest.mark.parametrize(("activation", "name"), [("TANH", "Tanh"), ("SIGMOID", "Sigmoid"), ("NONE", "Affine")])
def test_states_go_in_and_come_out(rng, dtype, tolerance, activation, name):
    arrays = {parameter: array.astype(dtype) for parameter, array in parameters(rng)[0].items()}
    x, state, cell = (rng.normal(size=s).astype(dtype) for s in [(STEPS, BATCH, FEATURES), *[(BATCH, UNITS)] * 2])
    order = "INPUT", "OUTPUT", "FORGET", "CELL"
    weights, recurrent, bias = (
        np.concatenate([arrays[LstmParameter[pattern.format(gate)]] for gate in order])[None]
        for pattern in ("INPUT_TO_{}", "RECURRENT_TO_{}", "{}_BIAS")
    )
    operands = x, weights, recurrent, np.concatenate([bias, 0 * bias], 1), None, state[None], cell[None]
    functions = {"activations": ["Sigmoid", name, name], "activation_alpha": [1.0] * 2, "activation_beta": [0.0] * 2}
    operands = (array if array is None else np.float32(array) for array in operands)
    expected = run_onnx("LSTM", *operands, outputs=3, hidden_size=UNITS, **functions)

    actual = run_layer(
        Lstm(tuple(arrays), LstmActivation[activation], time_major=True), x, state, cell, *arrays.values()
    )

    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(ours, theirs.squeeze().astype(dtype), tolerance)


@pytest.mark.parametrize("x_type", [np.float32, np.int16], ids=["hybrid", "int16"])
def test_quantized_weights_stay_close_to_float(rng, x_type):
    arrays, _ = parameters(rng)
    x, zeros = rng.uniform(-1, 1, (BATCH, STEPS, FEATURES)).astype(np.float32), np.zeros((BATCH, UNITS), np.float32)
    expected, _, _ = run_layer(Lstm(tuple(arrays)), x, zeros, zeros, *arrays.values())
    given = quantized_parameters(arrays, 2**-15, 2**-15)
    if x_type is np.float32:
        actual, _, _ = run_layer(Lstm(tuple(given)), x, zeros, zeros, *given.values())
    else:
        data = stored(x, x_type, 2**-15), stored(zeros, x_type, 2**-15), stored(zeros, x_type, 2**-11)
        operands = ((tensor.value, tensor.info.encoding) for tensor in data)
        actual = run_layer(QLstm(tuple(given)), *operands, *given.values())[0] * 2.0**-15
    np.testing.assert_allclose(actual, expected, atol=0.01)


def node_of(arrays, steps=STEPS, kind=Lstm):
    data = variable((BATCH, steps, FEATURES)), variable((BATCH, UNITS)), variable((BATCH, UNITS))
    return Node(kind(tuple(arrays)), [*data, *map(constant, arrays.values())])


def test_one_product_serves_all_inputs_and_one_each_step(rng):
    outer = expansion(node_of(parameters(rng)[0], steps=SHORT_SEQUENCE + 1))
    (body,) = (node.layer.body for node in outer.nodes if node.layer.kind == "Scan")
    assert [[node.layer.kind for node in graph.nodes].count("FullyConnected") for graph in (outer, body)] == [1, 1]


@pytest.mark.parametrize("missing", ["FORGET_BIAS", "RECURRENT_TO_INPUT", "CELL_TO_OUTPUT", "CELL_NORM"])
def test_a_missing_parameter_is_named(rng, missing):
    arrays, _ = parameters(rng, "peephole norm")
    del arrays[LstmParameter[missing]]
    with pytest.raises(LayerError, match=f"{LstmParameter[missing].value} is missing"):
        node_of(arrays)


def test_refusals(rng):
    arrays, _ = parameters(rng)
    with pytest.raises(LayerError, match="8 or 16 bits"):
        node_of(arrays, kind=QLstm)
    with pytest.raises(LayerError, match=r"cellBias is \[3\], but must have shape \[8\]"):
        node_of(arrays | {LstmParameter.CELL_BIAS: np.zeros(3)})
