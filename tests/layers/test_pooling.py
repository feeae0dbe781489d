"""Pooling on CpuRef, in every form and type."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from armnn.core.arithmetic import decode, encode
from armnn.core.layers import Pooling2d, Pooling3d, PoolingAlgorithm
from support.graphs import assert_same, build, graph_of, quantized, random_array, run, variable
from support.oracles import channels_first, channels_last, run_layer, run_litert, run_onnx

GEOMETRIES = [
    {"window": (2, 2), "stride": (2, 2)},
    {"window": (3, 2), "stride": (2, 3), "padding": ((1, 2), (0, 1))},
    {"window": (3, 3), "stride": (1, 2), "padding": ((1, 1), (2, 2)), "dilation": (2, 1)},
    {"window": (7, 8), "stride": (3, 3), "padding": ((2, 0), (1, 1))},
    {"window": (4, 4), "stride": (4, 4), "padding": ((1, 1), (3, 0)), "dilation": (2, 2)},
    {"window": (1, 1), "stride": (3, 2)},
]


def expected_of(layer, x):
    attributes = {"kernel_shape": layer.window, "strides": layer.stride, "dilations": layer.dilation}
    attributes |= {"pads": np.transpose(layer.padding).ravel().tolist(), "ceil_mode": layer.ceil}
    x = channels_first(x).astype(np.float32)
    if layer.algorithm is PoolingAlgorithm.MAX:
        return channels_last(run_onnx("MaxPool", x, **attributes))
    power = 2 if layer.algorithm is PoolingAlgorithm.L2 else 1
    means = run_onnx("AveragePool", x**power, count_include_pad=layer.count_padding, **attributes)
    return channels_last(means) ** (1 / power)


@pytest.mark.parametrize("algorithm", PoolingAlgorithm)
@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize(
    "encoding", [np.float32, np.float16, quantized(np.uint8, 0.1, 90), quantized(np.int8, 0.1, -9)]
)
def test_every_form(rng, algorithm, geometry, encoding):
    info = variable((2, 7, 8, 3), encoding).info
    x = random_array(rng, info)
    for count_padding, ceil in itertools.product([False, True], repeat=2):
        layer = Pooling2d(algorithm, count_padding=count_padding, ceil=ceil, **geometry)
        actual, expected = run_layer(layer, (x, encoding)), encode(expected_of(layer, decode(x, info)), info)
        if info.quantization:
            np.testing.assert_allclose(actual.astype(int), expected, atol=1)
            assert (actual == expected).mean() > 0.7, "only ties may round the other way"
        else:
            assert_same(actual, expected, 1e-3 if encoding is np.float16 else 1e-5)


@pytest.mark.parametrize("algorithm", PoolingAlgorithm)
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_float16_2x2_in_nchw_at_widths_around_a_vector(rng, algorithm, stride):
    layer = Pooling2d(algorithm, (2, 2), count_padding=True, stride=(stride, stride), padding=((1, 1), (1, 1)))
    for width in (3, 4, 7, 8, 9, 15, 16, 17, 33):
        x = variable((1, 2, 4, width), np.float16)
        y = build.transpose(build.add(layer, build.transpose(x, (0, 2, 3, 1))), (0, 3, 1, 2))
        array = random_array(rng, x.info)
        (actual,) = run(graph_of(x, y), [array], "CpuRef")
        assert_same(actual, channels_first(expected_of(layer, channels_last(array))).astype(np.float16), 1e-3)


def test_l2_is_litert_s(rng):
    x, layer = variable((1, 6, 5, 3)), Pooling2d(PoolingAlgorithm.L2, (3, 3), stride=(2, 2), padding=((0, 1), (1, 1)))
    array, options = random_array(rng, x.info), schema.Pool2DOptionsT(schema.Padding.SAME, 2, 2, 3, 3)
    assert_same(run_layer(layer, array), run_litert("L2_POOL_2D", [x], [array], [variable((1, 3, 3, 3))], options))


@pytest.mark.parametrize("algorithm", PoolingAlgorithm)
def test_three_dimensions(rng, algorithm):
    layer = Pooling3d(algorithm, (2, 3, 2), ceil=True, stride=(2, 1, 2), padding=((0, 1), (1, 1), (0, 0)))
    x = rng.normal(size=(2, 4, 5, 5, 2)).astype(np.float32)
    assert_same(run_layer(layer, x), expected_of(layer, x))


@pytest.mark.parametrize("algorithm", PoolingAlgorithm)
def test_a_window_of_only_padding_gives_zero(algorithm):
    x = np.full((1, 1, 1, 1), -3, np.float32)
    actual = run_layer(Pooling2d(algorithm, (1, 1), padding=((0, 0), (1, 1))), x)
    assert actual.ravel().tolist() == [0, 3 if algorithm is PoolingAlgorithm.L2 else -3, 0]


def test_a_vast_window_costs_no_more_than_its_input():
    vast = 10**9
    layer = Pooling2d(PoolingAlgorithm.AVERAGE, (1, vast), stride=(1, vast - 1), padding=((0, 0), (vast - 1, vast)))
    assert run_layer(layer, np.float32([1, 2, 6]).reshape(1, 1, 3, 1)).ravel().tolist() == [1, 3]
