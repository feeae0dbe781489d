"""Every kind of layer comes through quantizing, in integers where it lies between products."""

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.graph import Graph, Node, State
from armnn.core.layers import BinaryOperation, PoolingAlgorithm, ReduceOperation
from armnn.core.quantize.matrices import as_weights, bias_of, matrices_of, rows_of
from support.float_models import (
    PADDED,
    activation,
    add,
    classifier,
    convolution,
    dense,
    loss,
    model,
    products,
    relu,
    samples_for,
    weighted,
)
from support.graphs import build, constant, graph_of, kinds, run, variable

WEIGHTED = {
    "strided": (layers.Convolution2d(stride=(2, 1), dilation=(1, 2), padding=((1, 0), (2, 1))), (5, 3, 2, 4)),
    "grouped": (layers.Convolution2d(groups=2, padding=PADDED), (6, 3, 3, 2)),
    "depthwise": (layers.DepthwiseConvolution2d(stride=(1, 2), padding=PADDED), (1, 3, 3, 8)),
    "transposed": (layers.TransposeConvolution2d(stride=(2, 3), padding=((1, 0), (-1, 1))), (3, 3, 4, 4)),
    "volume": (layers.Convolution3d(padding=((1, 1), (0, 0), (1, 0))), (3, 2, 3, 2, 4)),
    "dense": (layers.FullyConnected(), (7, 4)),
}


def weighted_case(rng, name):
    layer, shape = WEIGHTED[name]
    x = variable([2, 4, 5, 6, 4] if name == "volume" else [2, 6, 7, 4])
    return x, weighted(rng, layer, x, shape)


@pytest.mark.parametrize("name", WEIGHTED)
def test_rows_times_matrices_are_what_the_layer_computes(rng, name):
    x, y = weighted_case(rng, name)
    node, values = y.producer, rng.normal(size=x.shape).astype(np.float32)
    rows = rows_of(node, values, np.arange(y.info.size // y.shape[-1]), 0)
    sums = rows @ matrices_of(node).mT + bias_of(node)[:, None]
    (expected,) = run(graph_of(x, y), [values], "CpuRef")
    np.testing.assert_allclose(sums.swapaxes(0, 1).reshape(y.shape), expected, atol=1e-5)
    np.testing.assert_array_equal(as_weights(node, matrices_of(node)), node.inputs[1].value)


@pytest.mark.parametrize("scheme", ["int8", "int16x8", "weights8"])
@pytest.mark.parametrize("name", WEIGHTED)
def test_each_layer_with_weights(rng, name, scheme):
    graph = model(*weighted_case(rng, name))
    quantized = armnn.quantize(graph, samples_for(graph, rng), scheme)
    (node,) = products(quantized).values()
    assert node.output.info.dtype == {"int8": np.int8, "int16x8": np.int16, "weights8": np.float32}[scheme]
    assert 0 < loss(quantized, graph, samples_for(graph, rng, 4)) < (0.04 if scheme == "int8" else 0.008)


def shuffled(x):
    return build.reshape(build.transpose(build.reshape(x, (6, 6, 2, 4)), (0, 1, 3, 2)), x.shape)


def gated(rng, x):
    gate = activation("SIGMOID", convolution(rng, build.reduce(ReduceOperation.MEAN, x, (1, 2)), 8))
    return build.binary(BinaryOperation.MUL, gate, x)


BETWEEN = {
    "relu": lambda rng, x: relu(x),
    "clamp above zero": lambda rng, x: build.add(layers.Activation.clamp(0.1, 2), x),
    "read twice": lambda rng, x: add(relu(x), x),
    "leaky": lambda rng, x: activation("LEAKY_RELU", x, 0.1),
    "silu": lambda rng, x: activation("SILU", x),
    "hard swish": lambda rng, x: activation("HARD_SWISH", x),
    "prelu": lambda rng, x: build.binary(BinaryOperation.PRELU, x, constant(rng.uniform(-0.5, 0.5, 8))),
    "square": lambda rng, x: build.binary(BinaryOperation.MUL, *[activation("TANH", x)] * 2),
    "constant": lambda rng, x: add(relu(x), constant(rng.normal(size=(6, 6, 8)))),
    "gate": gated,
    "maximum": lambda rng, x: build.add(layers.Pooling2d(PoolingAlgorithm.MAX, (2, 2)), x),
    "average": lambda rng, x: build.add(layers.Pooling2d(PoolingAlgorithm.AVERAGE, (3, 3), padding=PADDED), x),
    "across channels": lambda rng, x: build.reduce(ReduceOperation.SUM, x, [3]),
    "resize": lambda rng, x: build.add(layers.Resize((9, 9), layers.ResizeMethod.BILINEAR), x),
    "concat": lambda rng, x: build.concat([relu(x), convolution(rng, x, 4, gains=0.2)], 3),
    "concat of rows": lambda rng, x: build.concat([x, convolution(rng, x, 8)], 1),
    "shuffle": lambda rng, x: build.slice(shuffled(x), {3: slice(1, 7)}),
    "transpose": lambda rng, x: build.transpose(x, (0, 3, 1, 2)),
    "padded channels": lambda rng, x: add(build.add(layers.Pad(((0, 0),) * 3 + ((0, 4),)), x), convolution(rng, x, 12)),
    "blocks": lambda rng, x: build.add(layers.DepthToSpace(2), x),
    "product": lambda rng, x: build.add(layers.BatchMatMul(), x, build.transpose(x, (0, 1, 3, 2))),
}


def around(rng, between):
    """Its channels differ in size, so that a layer which mishandles their gains shows."""
    x = variable([1, 6, 6, 4])
    return model(x, convolution(rng, between(rng, convolution(rng, x, 8, gains=np.geomspace(1, 0.2, 8))), 5))


@pytest.mark.parametrize("name", BETWEEN)
def test_what_lies_between_products_computes_in_integers(rng, name):
    graph = around(rng, BETWEEN[name])
    quantized = armnn.quantize(graph, samples_for(graph, rng))
    assert [node.layer.kind for node in armnn.optimize(quantized).nodes if node.output.info.is_float] == ["Dequantize"]
    assert loss(quantized, graph, samples_for(graph, rng, 4)) < 0.07


def normalized(rng, x):
    return build.add(layers.LayerNormalization(epsilon=1e-5), x, constant(np.geomspace(9, 0.1, 8)), constant([0] * 8))


def masked_attention(rng, x):
    mask = constant(np.triu(np.full((6, 6), -1e9), 1))
    scores = add(build.add(layers.BatchMatMul(), x, build.transpose(x, (0, 1, 3, 2))), mask)
    return build.add(layers.BatchMatMul(), build.add(layers.Softmax(3), scores), x)


def padded_with_ones(rng, x):
    return build.add(layers.Pad(((0, 0), (1, 1), (1, 1), (0, 0)), 1.0), x)


@pytest.mark.parametrize("between", [normalized, masked_attention, padded_with_ones])
def test_what_does_not_suit_integers_stays_float(rng, between):
    graph = around(rng, between)
    quantized = armnn.quantize(graph, samples_for(graph, rng))
    assert {node.output.info.dtype for node in products(quantized).values()} == {np.dtype(np.int8)}
    assert loss(quantized, graph, samples_for(graph, rng, 4)) < 0.07


def test_outputs_of_different_sizes_are_joined_as_floats(rng):
    """As a detector's boxes in pixels and its scores from 0 to 1."""
    x = variable([8, 16])
    graph = model(x, build.concat([dense(rng, x, 4, gains=300), activation("SIGMOID", dense(rng, x, 4))], 1))
    quantized, samples = armnn.quantize(graph, samples_for(graph, rng)), samples_for(graph, rng, 1)
    (found,), (truth,) = (run(each, samples[0], "CpuRef") for each in (quantized, graph))
    np.testing.assert_allclose(found[:, 4:], truth[:, 4:], atol=0.02)


@pytest.mark.parametrize("scheme", ["int8", "int16x8"])
@pytest.mark.parametrize("ends", ["int8", "uint8"])
def test_integer_ends(rng, scheme, ends):
    graph = classifier(rng)
    graph = model(graph.inputs["x"], build.add(layers.Softmax(1), graph.outputs["y"]))
    quantized = armnn.quantize(graph, samples_for(graph, rng), scheme, ends=ends)
    assert {x.info.dtype for x in (*quantized.inputs.values(), *quantized.outputs.values())} == {np.dtype(ends)}
    assert quantized.outputs["y"].info.scale == 1 / 256, "a probability may reach 1, whatever the samples gave"
    assert not any(node.output.info.is_float for node in quantized.nodes)
    assert loss(quantized, graph, samples_for(graph, rng, 8)) < 0.08


def test_a_model_in_float16(rng):
    dtype = np.float16
    x = variable([8, 16], dtype)
    hidden = relu(build.add(layers.FullyConnected(), x, constant(rng.normal(size=(12, 16)), dtype)))
    graph = model(x, build.add(layers.FullyConnected(), hidden, constant(rng.normal(size=(5, 12)), dtype)))
    quantized = armnn.quantize(graph, samples_for(graph, rng))
    assert [node.output.info.dtype for node in quantized.nodes if node.layer.kind == "FullyConnected"] == [np.int8] * 2
    assert quantized.outputs["y"].info == graph.outputs["y"].info
    assert loss(quantized, graph, samples_for(graph, rng, 4)) < 0.04


@pytest.mark.parametrize("scheme", ["int8", "weights8"])
def test_weights_that_layers_share_are_stored_once(rng, scheme):
    x, weights = variable([8, 16]), constant(rng.normal(size=(16, 16)) / 4)
    first = relu(build.add(layers.FullyConnected(), x, weights, constant(rng.normal(size=16))))
    graph = model(x, build.add(layers.FullyConnected(), first, weights, constant(rng.normal(size=16))))
    quantized = armnn.quantize(graph, samples_for(graph, rng), scheme)
    stored = {x for node in quantized.nodes for x in node.inputs if x.value is not None and x.info.size == 16 * 16}
    assert len(stored) == 1
    assert loss(quantized, graph, samples_for(graph, rng, 4)) < 0.04


@pytest.mark.parametrize("scheme", ["int8", "weights4"])
def test_a_table_of_embeddings_is_stored_in_bytes(rng, scheme, tmp_path):
    tokens = variable([1, 12], np.int32)
    table = constant(rng.normal(size=(2000, 32)) * rng.uniform(0.2, 2, (2000, 1)))
    graph = model(tokens, dense(rng, build.add(layers.Gather(0), table, tokens), 8))
    samples = [{"x": rng.integers(0, 2000, (1, 12), np.int32)} for _ in range(30)]
    armnn.save(armnn.quantize(graph, samples[:24], scheme), tmp_path / "model.armnn")
    assert (tmp_path / "model.armnn").stat().st_size < 0.32 * table.info.nbytes
    assert loss(armnn.load(tmp_path / "model.armnn"), graph, samples[24:]) < 0.05


def test_a_recurrent_model_is_calibrated_on_the_states_that_it_reaches(rng):
    x, before = variable([4, 8]), variable([4, 8])
    after = add(build.binary(BinaryOperation.MUL, before, 0.9), x)
    graph = Graph({"x": x}, {"y": dense(rng, before, 6)}, [State(before, np.zeros((4, 8), np.float32), after)])
    quantized = armnn.quantize(graph, samples_for(graph, rng, 60))
    assert "Quantize" in kinds(quantized)
    assert loss(quantized, graph, samples_for(graph, rng, 20)) < 0.05


def test_a_model_that_ends_by_picking_is_measured_on_its_scores(rng):
    x = variable([1, 16])
    best = Node(layers.TopK(20, 1), [dense(rng, x, 500, name="scores")]).outputs[1]
    result = armnn.quantize_with_report(model(x, best), samples_for(model(x, best), rng))
    assert [(output.name, output.loss < 0.05) for output in result.outputs] == [("scores (before TopK)", True)]
