"""The fp16 and bf16 turbo modes, and fast math."""

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.tensor import BFLOAT16, BOOL, FLOAT16, FLOAT32, Encoding
from support.backends import Limited
from support.graphs import assert_same, build, constant, counter, graph_of, quantized, random_inputs, run, variable
from support.random_graphs import random_graph
from support.rewrites import activation, add, convolution, graph_for, mul, weights

MODES = [{"fp16_turbo_mode": True}, {"bf16_turbo_mode": True}]


def model():
    x = activation("TANH", convolution(variable([1, 5, 5, 2])))
    x = build.add(layers.DepthwiseConvolution2d(), x, weights([1, 2, 2, 4]))
    return graph_for(build.add(layers.FullyConnected(), x, weights([3, 4]), weights([3])))


def types(report):
    return [f"{layer.type} {layer.outputs[0].dtype}" for layer in report.layers]


def test_fp16_converts_only_at_the_edges():
    assert types(armnn.check(model(), ["CpuRef"], fp16_turbo_mode=True)) == [
        "Activation float32",
        "Cast float16",
        "Convolution2d float16",
        "Activation float16",
        "DepthwiseConvolution2d float16",
        "FullyConnected float16",
        "Cast float32",
    ]


def test_bf16_converts_only_the_operands_of_convolutions_and_fully_connected_layers():
    assert types(armnn.check(model(), ["CpuRef"], bf16_turbo_mode=True)) == [
        "Cast bfloat16",
        "Convolution2d float32",
        "Activation float32",
        "DepthwiseConvolution2d float32",
        "Cast bfloat16",
        "FullyConnected float32",
    ]


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_bf16_rounds_operands_to_nearest_even_and_leaves_the_bias(backend):
    step = 2**-7
    x = np.array([[1 + step / 2], [1 + 3 * step / 2], [1 + 5 * step / 8]], FLOAT32)
    y = build.add(
        layers.FullyConnected(), variable([3, 1]), constant([[1], [1 + 3 * step / 2]]), constant([0, 1 + step / 4])
    )
    outputs = armnn.compile(graph_for(y), [backend], bf16_turbo_mode=True).run({"0": x})
    rounded = np.array([[1], [1 + 2 * step], [1 + step]])
    np.testing.assert_array_equal(outputs["0"], rounded * [1, 1 + 2 * step] + [0, 1 + step / 4])


@pytest.mark.parametrize("mode", MODES, ids=["fp16", "bf16"])
@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_a_turbo_mode_changes_results_a_little(backend, mode, rng):
    inputs = random_inputs(model(), rng)
    actual, (expected,) = armnn.compile(model(), [backend], **mode).run(inputs)["0"], run(model(), inputs, "CpuRef")
    assert_same(actual, expected, 2e-2)
    assert not armnn.difference(actual, expected, variable([]).info).passed


@pytest.mark.parametrize("mode", MODES, ids=["fp16", "bf16"])
def test_random_graphs_keep_their_ends_and_nearly_their_results(mode, rng):
    for graph in map(random_graph, range(10)):
        inputs = random_inputs(graph, rng)
        outputs = armnn.compile(graph, ["CpuRef"], **mode).run(inputs)
        for actual, expected in zip(outputs.values(), run(graph, inputs, "CpuRef"), strict=True):
            assert_same(actual, expected, 5e-2)


@pytest.mark.parametrize("mode", MODES, ids=["fp16", "bf16"])
def test_a_quantized_model_is_left_alone(mode):
    graph = random_graph(1, "int8")
    assert armnn.check(graph, ["CpuRef"], **mode) == armnn.check(graph, ["CpuRef"])


def test_what_is_too_large_for_float16_stays_a_number():
    mask = mul(variable([3]), -1e9)
    network = armnn.compile(
        graph_for(build.add(layers.Softmax(0), add(variable([3]), mask))), ["CpuRef"], fp16_turbo_mode=True
    )
    outputs = network.run({"0": np.array([1, 0, 0], FLOAT32), "1": np.array([1, 0, 0], FLOAT32)})
    np.testing.assert_array_equal(outputs["0"], [0, 0.5, 0.5])


def test_integers_that_pass_through_floats_are_not_rounded():
    as_float = build.add(layers.Cast(Encoding(FLOAT32)), variable([2], "i4"))
    back = build.add(layers.Cast(Encoding(np.dtype("i4"))), add(mul(as_float, 2), 1))
    outputs = armnn.compile(graph_for(back), ["CpuRef"], fp16_turbo_mode=True).run({"0": np.array([3, 50001], "i4")})
    assert outputs["0"].tolist() == [7, 100003]


def test_the_float_ends_of_a_quantized_model_are_not_converted():
    y = build.add(layers.Dequantize(), build.add(layers.Quantize(quantized("i2", 0.1)), variable([2])))
    assert types(armnn.check(graph_for(y), ["CpuRef"], fp16_turbo_mode=True)) == [
        "Quantize int16",
        "Dequantize float32",
    ]


def test_state_keeps_its_type():
    network = armnn.compile(counter(), ["CpuRef"], fp16_turbo_mode=True)
    totals = [network.run({"x": np.ones(2, FLOAT32)})["total"] for _ in range(2)]
    assert_same(np.array(totals), np.array([[11, 11], [12, 12]], FLOAT32))


@pytest.mark.parametrize("mode", MODES, ids=["fp16", "bf16"])
def test_layers_inside_a_branch_are_narrowed(mode):
    x = variable([1, 1])
    product = build.add(layers.FullyConnected(), x, constant([[3]]))
    scaled = graph_of(x, build.add(layers.Gather(0), product, constant([0], "i4")))  # Else the If becomes a Select.
    graph = graph_for(build.add(layers.If(scaled, graph_of(x, x)), variable([], BOOL), variable([1, 1])))
    assert "If" in [layer.type for layer in armnn.check(graph, ["CpuRef"], **mode).layers]
    outputs = armnn.compile(graph, ["CpuRef"], **mode).run({"0": np.True_, "1": np.array([[1.0001]], FLOAT32)})
    assert outputs["0"].item() == 3


@pytest.mark.parametrize("mode", MODES, ids=["fp16", "bf16"])
def test_a_layer_stays_wide_rather_than_fall_back(mode):
    wide = Limited("Wide", layers.Convolution2d)
    wide.rules.require("only float32")(lambda layer, node: None if node.inputs[0].info.dtype == FLOAT32 else "narrow")
    report = armnn.check(model(), [wide, "CpuRef"], **mode)
    assert (report.layers[0].backend, types(report)[0]) == ("Wide", "Convolution2d float32")
    assert len(report.layers) > 4


@pytest.mark.parametrize(("dtype", "mode"), [(FLOAT16, MODES[0]), (BFLOAT16, MODES[1]), (None, {})])
def test_fast_math_uses_the_mode_that_pays(dtype, mode):
    def backend(**options):
        fast = Limited("Fast", **options)
        fast.fast_float = lambda: dtype
        return fast

    assert types(armnn.check(model(), [backend(fast_math=True)])) == types(armnn.check(model(), ["CpuRef"], **mode))
    assert types(armnn.check(model(), [backend()])) == types(armnn.check(model(), ["CpuRef"]))


def test_fast_math_leaves_the_layers_of_other_backends_alone():
    fast = Limited("Fast", layers.FullyConnected, fast_math=True)
    fast.fast_float = lambda: BFLOAT16
    assert types(armnn.check(model(), [fast, "CpuRef"], fast_math=True)).count("Cast bfloat16") == 1
