"""Finding the first bad layer."""

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.backends.cpu.backend import CpuAcc
from armnn.core.backends.protocol import Options
from armnn.core.graph import Origin
from armnn.core.layers import Builder
from support.backends import Limited
from support.graphs import counter, kinds, quantized, random_inputs, run, variable
from support.random_graphs import random_graph
from support.rewrites import activation, clamp, graph_for, weights

FLOAT, BYTE, INDEX = (variable([], encoding).info for encoding in ("f4", quantized("i1", 0.1), "i8"))


@pytest.mark.parametrize(
    ("actual", "expected", "info", "error", "unit", "passed"),
    [
        ([1, 100.001], [1, 100], FLOAT, 1e-5, "relative", True),
        ([2, 100], [1, 100], FLOAT, 1e-2, "relative", False),
        ([1.5, 100], [1, 100], variable([], "f2").info, 5e-3, "relative", True),
        ([-1e9, 1, 3], [-1e9, 1, 2], FLOAT, 0.5, "relative", False),
        ([1e6 + 10, 1, 3], [1e6, 1, 2], FLOAT, 1e-5, "relative", True),
        ([0.5], [0], FLOAT, 0.5, "relative", False),
        ([np.nan, np.inf, 2], [np.nan, np.inf, 4], FLOAT, 0.5, "relative", False),
        ([np.nan, 1], [1, 1], FLOAT, np.inf, "relative", False),
        ([1, 1], [np.nan, 1], FLOAT, np.inf, "relative", False),
        ([-np.inf], [np.inf], FLOAT, np.inf, "relative", False),
        ([1 + 1j], [1], variable([], "c8").info, 1, "relative", False),
        ([], [], FLOAT, 0, "relative", True),
        (3.0, 4.0, FLOAT, 0.25, "relative", False),
        (np.int8([1, 5]), np.int8([2, 5]), BYTE, 1, "steps", True),
        (np.int8([127]), np.int8([-128]), BYTE, 255, "steps", False),
        ([2**62, 1, 9], [2**62 + 1, 1, 3], INDEX, 2, "elements", False),
    ],
)
def test_differences(actual, expected, info, error, unit, passed):
    found = armnn.difference(actual, expected, info)
    assert (found.error, found.unit, found.passed) == (pytest.approx(error), unit, passed)


def test_other_shapes_are_not_compared():
    with pytest.raises(armnn.Error, match=r"\[2, 1\] cannot be compared with \[2\]"):
        armnn.difference([[1], [2]], [1, 2], FLOAT)


def model():
    x = Builder(Origin("stem", ("Conv",))).add(layers.Convolution2d(), variable([1, 5, 5, 2]), weights([4, 3, 3, 2]))
    x = Builder(Origin("pool", ("MaxPool",))).add(layers.Pooling2d(layers.PoolingAlgorithm.MAX, (2, 2)), clamp(x))
    return graph_for(Builder(Origin("head")).add(layers.FullyConnected(), x, weights([3, 4])))


def spoiling(is_spoilt):
    def watch(graph, arguments, results):
        if is_spoilt(kinds(graph)):
            results[0] *= np.float32(1.01)

    return Limited("Faulty", watch=watch)


def test_the_first_bad_layer_is_named_and_those_after_it_are_not_blamed(rng):
    graph, backend = model(), spoiling(lambda kinds: "Pooling2d" in kinds)
    inputs = random_inputs(graph, rng)
    comparison = armnn.compare(graph, inputs, [backend])
    assert [layer.own.error for layer in comparison.layers] == pytest.approx([0, 0, 0.01, 0], abs=1e-6)
    assert [layer.accumulated.error for layer in comparison.layers] == pytest.approx([0, 0, 0.01, 0.01], abs=1e-6)
    assert comparison.outputs["0"].error == pytest.approx(0.01, abs=1e-6)
    bad = comparison.first_bad
    assert (bad.name, bad.type, bad.operators, bad.backend) == ("pool", "Pooling2d", ("MaxPool",), "Faulty")
    assert armnn.compare(graph, inputs, [backend], tolerance=0.02).first_bad is None


def test_a_small_error_that_a_later_layer_magnifies_does_not_pass():
    def add_noise(graph, arguments, results):
        if "Activation" in kinds(graph) and len(graph.nodes) == 1:
            results[0] += np.float32(1e-6)

    graph = graph_for(Builder().unary(layers.UnaryOperation.SIGN, clamp(variable([2]))))
    backends = [Limited("Noisy", layers.Activation, watch=add_noise), "CpuRef"]
    comparison = armnn.compare(graph, dict.fromkeys(graph.inputs, np.float32([-1, 1])), backends)
    assert (comparison.first_bad, comparison.outputs["0"].error, comparison.passed) == (None, 1, False)


def test_the_reproducer_shows_the_fault_from_a_file(rng, tmp_path):
    graph, backend = model(), spoiling(lambda kinds: "Pooling2d" in kinds)
    reproducer = armnn.compare(graph, random_inputs(graph, rng), [backend]).reproducer
    armnn.save(reproducer.graph, tmp_path / "bad.armnn")
    small = armnn.load(tmp_path / "bad.armnn")
    assert kinds(small) == ["Pooling2d"]
    assert armnn.compare(small, reproducer.inputs, [backend]).first_bad.name == "pool"


def test_layers_that_are_only_wrong_together_are_found(rng):
    graph = model()
    comparison = armnn.compare(graph, random_inputs(graph, rng), [spoiling(lambda kinds: len(kinds) > 1)])
    assert (comparison.first_bad.type, comparison.first_bad.name) == ("Partition", "stem to head")
    assert kinds(comparison.reproducer.graph) == kinds(graph)


def test_the_fused_plan_is_compared_and_a_fused_layer_can_be_saved(rng, tmp_path):
    graph, backend = model(), spoiling(lambda kinds: "Fused" in kinds)
    backend.rewrite = CpuAcc(Options()).rewrite
    comparison = armnn.compare(graph, random_inputs(graph, rng), [backend])
    assert [layer.name for layer in comparison.layers] == ["stem", "pool", "head"]
    armnn.save(comparison.reproducer.graph, tmp_path / "bad.armnn")
    assert kinds(armnn.load(tmp_path / "bad.armnn")) == ["Convolution2d", "Activation"]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_right_backend_passes_across_partitions(dtype, rng):
    graph = random_graph(2, dtype, steps=6)
    backends = [Limited("Middle", type(armnn.optimize(graph).nodes[2].layer)), "CpuAcc"]
    comparison = armnn.compare(graph, random_inputs(graph, rng), backends)
    assert {layer.backend for layer in comparison.layers} == {"Middle", "CpuAcc"}
    assert (comparison.first_bad, comparison.reproducer) == (None, None)
    assert comparison.passed


def test_the_outputs_show_what_a_turbo_mode_costs(rng):
    graph = model()
    inputs = random_inputs(graph, rng)
    comparison = armnn.compare(graph, inputs, ["CpuRef"], bf16_turbo_mode=True)
    turbo = armnn.compile(graph, ["CpuRef"], bf16_turbo_mode=True).run(inputs)["0"]
    assert comparison.first_bad is None
    assert comparison.outputs["0"] == armnn.difference(turbo, *run(graph, inputs, "CpuRef"), FLOAT, 0.02)
    assert comparison.outputs["0"].error > 1e-4


def test_a_model_with_state_is_compared_from_its_start():
    comparison = armnn.compare(counter(), {"x": np.ones(2, np.float32)}, [spoiling(bool)])
    assert [found.passed for found in comparison.outputs.values()] == [False, True]


def test_a_layer_without_a_backend_is_refused(rng):
    graph = graph_for(activation("TANH", variable([2])))
    with pytest.raises(armnn.Error, match="no kernel for Activation"):
        armnn.compare(graph, random_inputs(graph, rng), [Limited("Small", layers.Softmax)])
