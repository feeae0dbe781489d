"""Random graphs, very long ones, and real models."""

import json
import sys
from collections import Counter

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.backends.reference import interpret
from armnn.core.graph import Graph, Tensor
from armnn.core.optimizer.driver import MAX_DEPTH, MAX_SWEEPS, apply_rewrites, rewrite
from support.graphs import build, kinds, quantized, random_array, variable
from support.random_graphs import random_graph
from support.rewrites import TO_NCHW, TO_NHWC, activation, add, clamp, graph_for, mul, optimized, weights


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_random_graphs_keep_their_results(dtype):
    graphs = [random_graph(seed, dtype, steps=16) for seed in range(40)]
    results = [optimized(graph, tolerance=1e-4) for graph in graphs]
    assert sum(len(graph.nodes) for graph in results) < 0.95 * sum(len(graph.nodes) for graph in graphs)


def with_conversions(graph):
    """A quantized graph as ONNX would write it, each layer in floats between Dequantize and Quantize."""
    copies = {}
    for node in graph.nodes:
        inputs = [copies.get(x, x) for x in node.inputs]
        if node.layer.converts and not isinstance(node.layer, layers.Composite):
            reals = [build.add(layers.Dequantize(), x) for x in inputs[:2]]
            for bias in inputs[2:]:
                units = inputs[0].info.scale * np.array(inputs[1].info.quantization.scales)
                reals.append(Tensor.constant((bias.value * units).astype(np.float32)))
            copies[node.output] = build.add(layers.Quantize(node.output.info.encoding), build.add(node.layer, *reals))
        else:
            copies[node.output] = node.with_inputs(inputs).output
    return graph.with_ends(graph.arguments, [copies[x] for x in graph.results])


def test_random_quantized_graphs_come_back_from_floats(rng):
    differing = total = 0
    for seed in range(40):
        graph = random_graph(seed, ["int8", "uint8"][seed % 2])
        result = armnn.optimize(with_conversions(graph))
        assert not [node for node in result.nodes if node.output.info.is_float]
        arguments = [random_array(rng, x.info) for x in graph.arguments]
        for actual, expected in zip(interpret(result, arguments), interpret(graph, arguments), strict=True):
            differing, total = differing + np.count_nonzero(actual != expected), total + expected.size
    assert differing < total / 100


BYTES = quantized("i1", 0.1)
BLOCKS = {
    "residual": lambda x: add(x, activation("TANH", x)),
    "channels first": lambda x: clamp(
        mul(
            build.transpose(
                build.add(layers.Convolution2d(), build.transpose(x, TO_NHWC), weights([6, 1, 1, 6])), TO_NCHW
            ),
            2,
        )
    ),
    "qdq": lambda x: build.add(layers.Dequantize(), build.add(layers.Quantize(BYTES), activation("TANH", x))),
    "moves that do not merge": lambda x: activation("TANH", build.reshape(build.transpose(x, (0, 3, 2, 1)), x.shape)),
    "idle": lambda x: mul(build.reshape(build.reshape(x, [-1]), x.shape), 1),
}


def chain(block, layer_count):
    x = variable([1, 6, 5, 7])
    for _ in range(layer_count // len(graph_for(block(x)).nodes)):
        x = block(x)
    return graph_for(x)


def calls_in(function, *arguments):
    """Work, counted so that the machine's load does not matter."""
    events = Counter()
    sys.setprofile(lambda frame, event, argument: events.__setitem__(event, events[event] + 1))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return events["call"] + events["c_call"]


@pytest.mark.parametrize("name", BLOCKS)
def test_work_grows_as_the_number_of_layers(name):
    short, long = (calls_in(armnn.check, chain(BLOCKS[name], count), ["CpuRef"]) for count in (30, 240))
    assert long < 8 * 1.25 * short


def test_ten_thousand_layers_need_no_recursion():
    graph = chain(lambda x: BLOCKS["idle"](BLOCKS["residual"](x)), 10_000)
    network = armnn.compile(graph, ["CpuRef"])
    assert len(network.report.layers) == 4000
    assert network.run({"0": np.ones((1, 6, 5, 7), np.float32)})["0"] == pytest.approx(2000.7, abs=0.1)


def test_a_rewrite_that_always_fires_comes_to_an_end():
    @rewrite(layers.Activation)
    def raise_bound(layer, node, build):
        return build.add(layers.Activation.clamp(layer.b + 1), *node.inputs)

    (node,) = apply_rewrites(graph_for(clamp(variable([1]))), [raise_bound]).nodes
    assert node.layer.b == MAX_DEPTH * MAX_SWEEPS


def real_model(models, name) -> Graph:
    (entry,) = (entry for entry in json.loads((models / "manifest.json").read_text()) if entry["file"] == name)
    return armnn.optimize(armnn.load(models / name, {spec["name"]: spec["shape"] for spec in entry["inputs"]}))


@pytest.mark.parametrize(
    ("name", "transposes"),
    [
        ("mnist_opset8.onnx", 0),
        ("ultraface_rfb_320_opset9.onnx", 1),
        ("mobilenet_v2_0.35_128_dynamic_batch_opset13.onnx", 1),
        ("nanodet_m_320_opset11.onnx", 1 + 16),  # Its own channel shuffles.
    ],
)
def test_real_image_models_keep_transposes_only_at_their_edges(models, name, transposes):
    counts = Counter(kinds(real_model(models, name)))
    assert (counts["Transpose"], counts["BatchNormalization"], counts["Pad"]) == (transposes, 0, 0)


@pytest.mark.parametrize(
    "name", ["mobilenet_v2_1.0_224_qdq_int8_opset13.onnx", "shufflenet_v2_qlinear_int8_opset12.onnx"]
)
def test_real_quantized_models_have_only_quantized_layers(models, name):
    *inner, last = real_model(models, name).nodes
    assert all(node.output.info.quantization for node in inner)
    assert last.layer.kind == "Dequantize"
