"""CpuAcc's shortcuts must not show in its results: exact zeros, small values, NaN, infinities and long sums."""

import numpy as np
import pytest

import armnn
from armnn.core.backends.cpu.kernels.winograd import FOR_WEIGHTS
from armnn.core.backends.cpu.lowering import products
from armnn.core.layers import (
    Activation,
    ActivationFunction,
    BatchMatMul,
    Convolution2d,
    DepthwiseConvolution2d,
    ElementwiseUnary,
    Softmax,
    TransposeConvolution2d,
    UnaryOperation,
)
from armnn.core.optimizer.folding import value_of
from support.cpu_cases import target_named
from support.graphs import build, constant, variable
from support.rewrites import graph_for

SAME = Convolution2d(padding=((1, 1), (1, 1)))


def kernels_of(network, feeds):
    return " ".join(timing.kernel for partition in network.profile(feeds) for timing in partition.timings)


def assert_as_near_as_a_direct_sum(cases, target, tolerance):
    """Each output's error is judged by the products in its own window, not by the largest output."""
    network = armnn.compile(cases.graph, ["CpuAcc"], cpu=target)
    assert "Winograd" in kernels_of(network, cases.feeds)
    for y, actual in zip(cases.outputs, network.run(cases.feeds).values(), strict=True):
        x, weights = (np.abs(np.nan_to_num(cases.value(each), posinf=0, neginf=0)) for each in y.producer.inputs)
        reach = value_of(build.add(SAME, constant(x), constant(weights)))
        expected = cases.values[y]
        is_finite = np.isfinite(expected)
        np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
        assert (np.abs(actual[is_finite] - expected[is_finite]) <= tolerance * reach[is_finite]).all()


@pytest.mark.parametrize("size", FOR_WEIGHTS)
def test_winograd_keeps_a_pixel_out_of_the_outputs_that_do_not_read_it(cases, rng, target, monkeypatch, size):
    monkeypatch.setattr(products, "winograd_size", lambda *_: size)
    shape = (1, 18, 27, 13)
    weights = rng.uniform(0.3, 1, (21, 3, 3, 13)) * rng.choice([-1, 1], (21, 3, 3, 13))
    images = [rng.normal(size=shape) * (rng.random((*shape[:3], 1)) < 0.03), rng.random(shape) < 0.003]
    for outlier in (np.nan, np.inf, -9999, 1e3, 1e30):
        images.append(rng.normal(size=shape))
        images[-1][0, 2::5, 1::7, : rng.choice([1, 13])] = outlier
    for image in images:
        cases.weighted(SAME, cases.input(shape, value=image), weights.shape, "float32", False, weights)
    assert_as_near_as_a_direct_sum(cases, target, 1e-4)


def test_winograd_keeps_the_zeros_of_a_filter_that_reads_only_a_mask(cases, rng, monkeypatch):
    monkeypatch.setattr(products, "winograd_size", lambda *_: 4)
    image, weights = rng.normal(size=(1, 20, 20, 8)), rng.normal(size=(16, 3, 3, 8))
    image[..., 0] = rng.random((20, 20)) < 0.05
    weights[5, ..., 1:] = 0
    y = cases.weighted(SAME, cases.input(image.shape, value=image), weights.shape, "float32", False, weights)
    (actual,) = armnn.compile(cases.graph, ["CpuAcc"]).run(cases.feeds).values()
    assert 0.2 < (cases.values[y] == 0)[..., 5].mean() < 0.8
    np.testing.assert_array_equal(actual == 0, cases.values[y] == 0)


@pytest.mark.parametrize("kind", ["ones", "ninths", "whole", "binomial", "learnt"])
def test_winograd_is_for_learnt_weights_alone(cases, rng, kind):
    weights = rng.normal(size=(64, 3, 3, 64))
    binomial = np.outer([1, 2, 1], [1, 2, 1])[..., None] / 16
    weights[7] = {"ones": 1, "ninths": 1 / 9, "whole": np.rint(9 * weights[7]), "binomial": binomial, "learnt": 0}[kind]
    cases.weighted(SAME, cases.input((1, 40, 40, 64)), weights.shape, "float32", weights=weights)
    assert ("Winograd" in kernels_of(armnn.compile(cases.graph, ["CpuAcc"]), cases.feeds)) == (kind == "learnt")


def test_transposed_convolutions_multiply_a_nan_only_by_their_own_taps(cases, rng):
    paddings = [((0, 0), (0, 0)), ((3, 1), (2, 2)), ((-2, 0), (1, -3))]
    steps = [(1, 2), (2, 2), (3, 4), (5, 1), (2, 3)]
    for stride, dilation, padding, window in cases.mixed(steps, steps, paddings, [(3, 3), (1, 4), (2, 5)], count=10):
        image = np.where(rng.random((1, 6, 5, 4)) < 0.02, np.nan, rng.normal(size=(1, 6, 5, 4)))
        layer = TransposeConvolution2d(stride=stride, dilation=dilation, padding=padding, groups=2)
        cases.weighted(layer, cases.input(image.shape, value=image), (6, *window, 2), "float32")
    cases.check()


def test_the_logarithm_of_a_small_probability_is_finite(cases, target):
    scores = np.array([0, -60, -79, -81, -85, -87, -90, -95, -200, -np.inf])
    for layer in (Softmax(0), Activation(ActivationFunction.SIGMOID), Activation(ActivationFunction.SOFT_RELU)):
        cases.add(ElementwiseUnary(UnaryOperation.LOG), cases.add(layer, cases.input(scores.shape, value=scores)))
    lowest = -87 if target_named(target).flushes_subnormals else -95
    for actual in armnn.compile(cases.graph, ["CpuAcc"], cpu=target).run(cases.feeds).values():
        np.testing.assert_allclose(actual[1:], np.where(scores < lowest, -np.inf, scores)[1:], rtol=1e-5)


@pytest.mark.parametrize("mode", [{}, {"fp16_turbo_mode": True}], ids=["default", "turbo"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_long_sums_do_not_stall(target, mode, dtype):
    """Each averages 4,096 ones or more. A float16 sum stops growing at 0.5."""
    row, image = variable([3, 4100], dtype), variable([1, 64, 65, 8], dtype)
    means = [
        build.add(BatchMatMul(), row, constant(np.full((4100, 20), 2**-12), dtype)),
        build.add(Convolution2d(), image, constant(np.full((9, 8, 64, 8), 2**-12), dtype)),
        build.add(DepthwiseConvolution2d(), image, constant(np.full((1, 64, 64, 8), 2**-12), dtype)),
    ]
    for mean, expected in zip(means, (4100 / 4096, 1, 1), strict=True):
        network = armnn.compile(graph_for(mean), ["CpuAcc"], cpu=target, **mode)
        (actual,) = network.run({"0": np.ones(mean.producer.inputs[0].shape, dtype)}).values()
        np.testing.assert_array_equal(actual, expected)
