"""Layers that are defined by other layers give what their namesakes give elsewhere."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from armnn.core import layers
from armnn.core.graph import Node
from armnn.core.layers import ReduceOperation, ScatterFunction, expansion
from support.graphs import assert_same, constant, quantized, random_array, variable
from support.oracles import channels_first, channels_last, run_layer, run_litert, run_onnx

INT8 = quantized(np.int8, 0.05, 11)


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def assert_like_litert(rng, layer, x, operator, *arguments, options=None, into=None):
    array = random_array(rng, x.info)
    actual = run_layer(layer, (array, x.info.encoding), into=into)
    inputs = [x, *(constant(argument, np.int32) for argument in arguments)]
    expected = run_litert(operator, inputs, [array], [variable(actual.shape, into or x.info.encoding)], options)
    if into:
        np.testing.assert_allclose(actual.astype(int), expected, atol=1)
    else:
        assert_same(actual, expected, 1e-4)


@pytest.mark.parametrize("block", [1, 2, 3])
@pytest.mark.parametrize("kind", [layers.SpaceToDepth, layers.DepthToSpace])
def test_space_and_depth(rng, kind, block):
    x = normal(rng, 2, 6, 12, 2 * block**2)
    expected = run_onnx(kind.__name__, channels_first(x), blocksize=block)
    assert_same(run_layer(kind(block), x), channels_last(expected))


@pytest.mark.parametrize("encoding", [np.float32, INT8])
@pytest.mark.parametrize(
    ("shape", "block", "margins"),
    [((6, 5, 7, 2), (2, 3), ((1, 0), (0, 2))), ((4, 3, 4, 1), (1, 4), ((0, 0), (0, 0))), ((6, 4, 2), (3,), ((1, 1),))],
)
def test_space_and_batch(rng, encoding, shape, block, margins):
    x = variable(shape, encoding)
    assert_like_litert(rng, layers.SpaceToBatchNd(block, margins), x, "SPACE_TO_BATCH_ND", block, margins)
    assert_like_litert(rng, layers.BatchToSpaceNd(block, margins), x, "BATCH_TO_SPACE_ND", block, margins)


def test_blocks_of_three_axes_go_there_and_back_within_rank_5(rng):
    x, block, margins = normal(rng, 2, 3, 4, 5, 2), (2, 2, 3), ((1, 0), (0, 0), (0, 1))
    there = layers.SpaceToBatchNd(block, margins)
    assert_same(run_layer(layers.BatchToSpaceNd(block, margins), run_layer(there, x)), x)
    assert max(node.output.info.rank for node in expansion(Node(there, [variable(x.shape)])).nodes) == 5


def test_channel_shuffle():
    x = np.arange(12, dtype=np.int32).reshape(1, 6, 2)
    assert_same(run_layer(layers.ChannelShuffle(2, 1), x), x[:, [0, 3, 1, 4, 2, 5]])


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("beta", [1.0, 50.0])
def test_log_softmax(rng, axis, beta):
    x = normal(rng, 3, 4, 5)
    assert_same(run_layer(layers.LogSoftmax(axis, beta), x), run_onnx("LogSoftmax", x * beta, axis=axis))


def test_quantized_normalizations_round_once(rng):
    x = variable((4, 9), INT8)
    assert_like_litert(rng, layers.LogSoftmax(1), x, "LOG_SOFTMAX", into=quantized(np.int8, 1 / 16, 127))
    options, into = schema.L2NormOptionsT(), quantized(np.int8, 1 / 128)
    assert_like_litert(rng, layers.L2Normalization(), x, "L2_NORMALIZATION", options=options, into=into)


def test_l2_normalization(rng):
    x = normal(rng, 2, 3, 5)
    x[0, 1] = 0
    assert_same(run_layer(layers.L2Normalization(), x), run_onnx("LpNormalization", x))


@pytest.mark.parametrize("shape", [(2, 7, 3), (2, 4, 5, 3), (1, 2, 3, 4, 3)])
def test_instance_and_batch_normalization(rng, shape):
    x, gamma, beta, mean, variance = normal(rng, *shape), *np.abs(normal(rng, 4, 3))
    expected = run_onnx("InstanceNormalization", channels_first(x), gamma, beta, epsilon=0.1)
    assert_same(run_layer(layers.InstanceNormalization(0.1), x, gamma, beta), channels_last(expected))
    expected = run_onnx("InstanceNormalization", channels_first(x), *np.float32([[2] * 3, [5] * 3]), epsilon=0.1)
    assert_same(run_layer(layers.InstanceNormalization(0.1), x, constant(2), constant(5)), channels_last(expected))
    expected = run_onnx("BatchNormalization", channels_first(x), gamma, beta, mean, variance, epsilon=0.1)
    assert_same(run_layer(layers.BatchNormalization(0.1), x, mean, variance, beta, gamma), channels_last(expected))


def test_layer_normalization_of_float16_does_not_overflow(rng):
    x, gamma, beta = np.float16(normal(rng, 3, 40) * 1000), *np.float16(normal(rng, 2, 40))
    expected = run_onnx("LayerNormalization", *map(np.float32, (x, gamma, beta)), epsilon=1e-3)
    assert_same(run_layer(layers.LayerNormalization(1e-3), x, gamma, beta), np.float16(expected), 1e-3)


@pytest.mark.parametrize("radius", [0, 2, 30])
def test_normalization_across_channels(rng, radius):
    layer = layers.Normalization(2 * radius + 1, alpha=0.3, beta=0.75, k=2.0)
    options = schema.LocalResponseNormalizationOptionsT(radius, layer.k, layer.alpha, layer.beta)
    assert_like_litert(rng, layer, variable((2, 3, 2, 7)), "LOCAL_RESPONSE_NORMALIZATION", options=options)


@pytest.mark.parametrize("size", [3, 4, 2**40])
def test_normalization_within_a_channel(rng, size):
    x = normal(rng, 2, 4, 5, 3)
    expected = np.empty_like(x)
    for row, column in np.ndindex(4, 5):
        rows, columns = (slice(max(0, at - (size - 1) // 2), at + size // 2 + 1) for at in (row, column))
        expected[:, row, column] = x[:, row, column] / np.sqrt(2 + 0.3 * np.square(x[:, rows, columns]).sum((1, 2)))
    assert_same(run_layer(layers.Normalization(size, 0.3, 0.5, 2.0, across=False), x), expected)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [1, 2, 8, 9])
def test_running_sums_and_products(rng, exclusive, reverse, length):
    x = rng.integers(0, 4, (2, length, 3))
    sums = run_onnx("CumSum", x, np.array(1), exclusive=exclusive, reverse=reverse)
    assert_same(run_layer(layers.Cumulative(ReduceOperation.SUM, 1, exclusive, reverse), x), sums)
    products = run_layer(layers.Cumulative(ReduceOperation.PROD, 1, exclusive, reverse), np.float32(2**x))
    assert_same(products, np.float32(2**sums))


@pytest.mark.parametrize("function", ScatterFunction)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_scatter_with_repeated_and_negative_indices(rng, function, dtype):
    reduction = {"Update": "none", "Sub": "add"}.get(function.value, function.value.lower())
    sign = -1 if function is ScatterFunction.SUB else 1
    x, updates = (rng.integers(-4, 5, shape).astype(dtype) for shape in [(3, 4, 2), (2, 5, 2)])
    indices = rng.integers(-3, 3, (2, 5, 2))
    expected = run_onnx("ScatterND", x, indices, sign * updates, reduction=reduction)
    assert_same(run_layer(layers.ScatterNd(function), x, indices, updates), expected)
    expected = run_onnx("ScatterElements", x, indices, sign * updates, reduction=reduction, axis=1)
    assert_same(run_layer(layers.ScatterElements(function, 1), x, indices, updates), expected)


def test_quantized_scatter_adds_real_values():
    x, updates = (np.int8([11, 21, 120]), INT8), (np.int8([16, 16, 100]), INT8)
    actual = run_layer(layers.ScatterNd(ScatterFunction.ADD), x, np.array([[1], [1], [2]]), updates)
    assert actual.tolist() == [11, 31, 127]


@pytest.mark.filterwarnings("error")
def test_a_parameter_beyond_float32_is_infinite_without_a_warning():
    layer = layers.Normalization(size=3, alpha=3e38, beta=1, k=1)
    assert_same(run_layer(layer, np.ones((1, 1, 1, 4), np.float32)), np.zeros((1, 1, 1, 4), np.float32))
