"""Weighted layers, pooling and resizing on TosaRef alone, against CpuRef."""

import math

import numpy as np
import pytest

from armnn.core import layers
from armnn.core.layers import PoolingAlgorithm, ResizeMethod
from armnn.core.tensor import INT32, Encoding
from support.graphs import build, constant, is_mostly_saturated, quantized, random_constant, variable
from support.tosa_checks import REALS, assert_matches, every_real, needs_tosa, operations

pytestmark = needs_tosa

UNEVEN = {"stride": (2, 3), "padding": ((1, 0), (2, 1))}
WEIGHTED = {
    "plain": (layers.Convolution2d(), [2, 6, 5, 3], [4, 3, 2, 3]),
    "uneven": (layers.Convolution2d(**UNEVEN), [1, 9, 11, 3], [4, 3, 3, 3]),
    "dilated": (layers.Convolution2d(dilation=(2, 3), padding=((4, 4), (0, 5))), [1, 6, 7, 2], [3, 2, 2, 2]),
    "grouped": (layers.Convolution2d(groups=3, **UNEVEN), [1, 7, 7, 6], [9, 2, 2, 2]),
    "more groups than one CONCAT joins": (layers.Convolution2d(groups=70), [1, 2, 2, 140], [70, 1, 1, 2]),
    "one channel to a group": (layers.Convolution2d(groups=4), [1, 5, 5, 4], [8, 3, 2, 1]),
    "3d": (layers.Convolution3d(stride=(2, 1, 2), padding=((1, 1), (0, 1), (0, 0))), [1, 4, 4, 5, 2], [3, 3, 2, 2, 2]),
    "depthwise": (layers.DepthwiseConvolution2d(dilation=(2, 1), **UNEVEN), [2, 9, 8, 3], [1, 3, 2, 6]),
    "transposed": (layers.TransposeConvolution2d(**UNEVEN), [1, 4, 3, 3], [2, 3, 4, 3]),
    "transposed, wider": (
        layers.TransposeConvolution2d(padding=((0, -2), (-1, 1)), groups=2),
        [1, 3, 3, 4],
        [6, 2, 2, 2],
    ),
    "fully connected": (layers.FullyConnected(), [2, 3, 37], [5, 37]),
    "fully connected vector": (layers.FullyConnected(), [300], [20, 300]),
}


def weighted(rng, name, layer, shape, weight_shape, has_bias=True):
    x, units = variable(shape, REALS[name](1)), weight_shape[layer.channel_axis]
    if x.info.is_float:
        weights, bias = (random_constant(rng, size, name) for size in (weight_shape, [units]))
    else:
        per_channel = quantized(np.int8, rng.uniform(0.004, 0.008, units), 0, layer.channel_axis)
        weights = random_constant(rng, weight_shape, REALS[name](1) if name == "uint8" else per_channel)
        bias = constant(rng.integers(-9999, 9999, units), np.int64 if name == "int16" else np.int32)
    into = variable([], REALS[name](math.sqrt(math.prod(weight_shape) / units))).info.encoding
    return build.add(layer, x, weights, *[bias] * has_bias, into=into)


@pytest.mark.parametrize("name", REALS)
@pytest.mark.parametrize("case", WEIGHTED.values(), ids=WEIGHTED)
def test_weighted_layers(name, case, rng):
    outputs = [weighted(rng, name, *case, has_bias=has_bias) for has_bias in (True, False)]
    results = assert_matches(outputs, rng)
    if name.startswith("float"):
        assert {operation.type for operation in operations(outputs)} == {name}
    else:
        assert not any(map(is_mostly_saturated, results))
        assert not any(operation.is_float for operation in operations(outputs))


@every_real
@pytest.mark.parametrize("shapes", [([4, 9], [9, 5]), ([2, 3, 4, 9], [9, 5]), ([2, 1, 4, 9], [3, 9, 5])], ids=str)
def test_matrix_products(real, shapes, rng):
    x, y = (variable(shape, real(1)) for shape in shapes)
    assert_matches(build.add(layers.BatchMatMul(), x, y, into=variable([], real(3)).info.encoding), rng)


def test_weights_and_bias_that_vary(rng):
    x, weights = variable([1, 5, 5, 4], REALS["uint8"](1)), variable([1, 3, 3, 4], REALS["uint8"](0.3))
    assert_matches(build.add(layers.DepthwiseConvolution2d(), x, weights, variable([4], np.int32)), rng)


def test_exact_sums_and_float_results(rng):
    x, y = variable([5, 600], REALS["uint8"](1)), variable([600, 7], REALS["int8"](1))
    outputs = [build.add(layers.BatchMatMul(), x, y, into=Encoding(np.dtype(to))) for to in (INT32, np.float32)]
    assert_matches(outputs, rng)


@pytest.mark.parametrize(
    ("source", "weights"),
    [
        (quantized(np.int16, 1e-4, 500), quantized(np.int8, 0.002)),
        (quantized(np.int16, 1e-4), quantized(np.int16, 1e-5)),
        (quantized(np.uint8, 0.01, 120), quantized(np.uint8, [0.002, 0.001, 0.003], [100, 128, 150], 0)),
    ],
    ids=["int16 with a zero point", "int16 weights", "a zero point for each channel"],
)
def test_quantizations_that_tosa_lacks_go_through_float(source, weights, rng):
    x, bias = variable([9, 20], source), constant([500, -7000, 0], np.int32)
    assert_matches(build.add(layers.FullyConnected(), x, random_constant(rng, [3, 20], weights), bias), rng)


def test_sums_beyond_int32():
    x, weights = variable([1, 4], quantized(np.int8, 1e-3)), constant(np.full((2, 4), 127), np.int8)
    bias = constant([2**31 - 1, -(2**31)], np.int32)
    output = build.add(layers.FullyConnected(), x, weights, bias, into=quantized(np.int8, 3e4))
    (result,) = assert_matches(output, [np.full((1, 4), 127, np.int8)])
    assert result.tolist() == [[72, -72]]


def test_a_channel_with_a_scale_of_zero(rng):
    weights = random_constant(rng, [2, 8], quantized(np.int8, [0, 0.001], 0, 0))
    assert_matches(build.add(layers.FullyConnected(), variable([5, 8], REALS["int8"](1)), weights), rng)


@every_real
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stride": (2, 3), "padding": ((1, 2), (1, 0))},
        {"stride": (2, 3), "padding": ((1, 2), (1, 0)), "count_padding": True},
        {"stride": (3, 2), "padding": ((1, 1), (0, 0)), "count_padding": True, "ceil": True},
    ],
    ids=["plain", "padded", "padding counts", "overhanging"],
)
def test_pooling(real, options, rng):
    x, finer = variable([2, 9, 7, 3], real(2)), variable([], real(0.6)).info.encoding
    pools = [layers.Pooling2d(algorithm, (3, 2), **options) for algorithm in PoolingAlgorithm]
    assert_matches([build.add(pool, x, into=into) for pool in pools for into in (None, finer)], rng)


@every_real
@pytest.mark.parametrize("size", [(10, 12), (7, 9), (3, 2), (1, 1), (5, 4)], ids=str)
def test_resize(real, size, rng):
    x, placements = variable([2, 5, 4, 3], real(2)), [(False, False), (True, False), (False, True)]
    resizes = [layers.Resize(size, method, *placement) for method in ResizeMethod for placement in placements]
    assert_matches([build.add(resize, x) for resize in resizes], rng)


@pytest.mark.parametrize(("size", "operator"), [((4, 6), "RESIZE"), ((3, 5), "GATHER"), ((2, 600), "GATHER")])
def test_nearest_pixels_are_gathered_only_where_resize_falls_short(size, operator, rng):
    output = build.add(layers.Resize(size, ResizeMethod.NEAREST), variable([1, 2, 2, 1]))
    assert {operation.operator for operation in operations(output)} & {"RESIZE", "GATHER"} == {operator}
    assert_matches(output, rng)
