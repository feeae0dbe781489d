"""Whole graphs, in which layers fuse, write in place and share the arena."""

import pytest

import armnn
from armnn.core.layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Concat,
    Convolution2d,
    DepthwiseConvolution2d,
    ElementwiseBinary,
    Pooling2d,
    PoolingAlgorithm,
    Reduce,
    ReduceOperation,
    same_padding,
)
from support.cpu_cases import SCHEMES
from support.graphs import assert_same, random_inputs, run
from support.random_graphs import random_graph

ADD, MUL = ElementwiseBinary(BinaryOperation.ADD), ElementwiseBinary(BinaryOperation.MUL)


class Blocks:
    """The building blocks of image models."""

    def __init__(self, cases, scheme):
        self.cases, self.scheme = cases, scheme

    def image(self, *shape):
        return self.cases.input(shape, SCHEMES[self.scheme].x)

    def relu(self, x):
        return self.cases.add(Activation.clamp(0), x, into=x.info.encoding)

    def convolution(self, x, filters, size=1, stride=1):
        layer = Convolution2d(**_same(x, size, stride))
        return self.cases.weighted(layer, x, (filters, size, size, x.shape[-1]), self.scheme)

    def depthwise(self, x, size=3, stride=1, dilation=1):
        layer = DepthwiseConvolution2d(**_same(x, size, stride, dilation))
        return self.cases.weighted(layer, x, (1, size, size, x.shape[-1]), self.scheme)

    def pooling(self, x, algorithm, size, stride):
        return self.cases.add(Pooling2d(algorithm, (size, size), **_same(x, size, stride)), x, into=x.info.encoding)

    def inverted_residual(self, x, wide, narrow, **window):
        y = self.convolution(self.relu(self.depthwise(self.relu(self.convolution(x, wide)), **window)), narrow)
        return self.cases.add(ADD, y, x) if y.shape == x.shape else y

    def check(self):
        """Between guard pages, and then in the shared arena with any number of threads."""
        self.cases.check(tolerance=5e-5)
        alone, *shared = (
            armnn.compile(self.cases.graph, ["CpuAcc"], threads).run(self.cases.feeds) for threads in (1, 2)
        )
        self.cases.verify(alone, tolerance=5e-5)
        assert all(results[name].tobytes() == alone[name].tobytes() for results in shared for name in alone)


def _same(x, size, stride, dilation=1):
    window, stride, dilation = ((number, number) for number in (size, stride, dilation))
    return {"stride": stride, "dilation": dilation, "padding": same_padding(x.shape[1:3], window, stride, dilation)}


@pytest.mark.parametrize(("scheme", "batch"), [("float32", 1), ("int8", 2), ("uint8", 1)])
def test_inverted_residuals(cases, scheme, batch):
    blocks = Blocks(cases, scheme)
    x = blocks.inverted_residual(blocks.image(batch, 56, 56, 16), 96, 16)
    blocks.inverted_residual(x, 96, 24, stride=2)
    blocks.check()


@pytest.mark.parametrize(("scheme", "batch"), [("float32", 2), ("int8", 1)])
def test_odd_images_with_wide_and_dilated_windows(cases, scheme, batch):
    blocks = Blocks(cases, scheme)
    x = blocks.relu(blocks.convolution(blocks.image(batch, 131, 101, 3), 20, size=3, stride=2))
    x = blocks.inverted_residual(x, 100, 20, dilation=2)
    blocks.inverted_residual(x, 120, 9, size=5, stride=2)
    blocks.check()


@pytest.mark.parametrize("scheme", ["float32", "uint8"])
def test_stem_pooling_and_residual_convolutions(cases, scheme):
    blocks = Blocks(cases, scheme)
    x = blocks.relu(blocks.convolution(blocks.image(1, 160, 144, 3), 64, size=7, stride=2))
    x = blocks.pooling(x, PoolingAlgorithm.MAX, 3, 2)
    y = blocks.convolution(blocks.relu(blocks.convolution(x, 64, size=3)), 64, size=3)
    blocks.pooling(blocks.relu(cases.add(ADD, y, x)), PoolingAlgorithm.AVERAGE, 3, 1)
    blocks.check()


@pytest.mark.parametrize("scheme", ["float32", "int8"])
def test_a_wide_tensor_that_is_read_again_later(cases, scheme):
    """By a squeeze and excitation, a concatenation and the caller, none of which a band of rows can serve."""
    blocks = Blocks(cases, scheme)
    wide = blocks.convolution(blocks.image(1, 56, 56, 16), 96)
    x = blocks.depthwise(wide)
    gate = blocks.convolution(cases.add(Reduce(ReduceOperation.MEAN, (1, 2), True), x), 96)
    gated = cases.add(MUL, x, cases.add(Activation(ActivationFunction.SIGMOID), gate), into=x.info.encoding)
    blocks.convolution(cases.add(Concat(3), gated, x), 16)
    cases.keep(wide)
    blocks.check()


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_random_graphs(rng, target, dtype):
    for seed in rng.integers(2**31, size=3):
        graph = random_graph(seed, dtype)
        feeds = random_inputs(graph, rng)
        results = armnn.compile(graph, ["CpuAcc"], cpu=target).run(feeds)
        for actual, expected in zip(results.values(), run(graph, feeds, "CpuRef"), strict=True):
            assert_same(actual, expected, 1e-4)
