"""What differs from one instruction set to another, in few kernels: these tests also run under emulation."""

from dataclasses import replace

import pytest

import armnn
from armnn.core.backends.cpu.lowering import products
from armnn.core.graph import Graph
from armnn.core.layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Convolution2d,
    DepthwiseConvolution2d,
    ElementwiseBinary,
    FullyConnected,
    Pooling2d,
    PoolingAlgorithm,
)
from armnn.core.tensor import BFLOAT16, FLOAT16, INT32, Encoding
from support.cpu_cases import SCHEMES, Scheme, target_named
from support.graphs import assert_same, quantized, random_inputs, run

PADDING = ((1, 1), (1, 1))


def add_block(cases, scheme, channels):
    """Each kind of kernel that image models spend their time in, with a remainder to every vector and tile."""
    x = cases.input((2, 5, 17, channels), SCHEMES[scheme].x)
    y = cases.weighted(Convolution2d(), x, (70, 1, 1, channels), scheme)
    y = cases.add(Activation.clamp(-1, 6), y, into=y.info.encoding)
    y = cases.weighted(DepthwiseConvolution2d(padding=PADDING), y, (1, 3, 3, 70), scheme)
    y = cases.add(Activation(ActivationFunction.HARD_SWISH), y)
    y = cases.weighted(Convolution2d(padding=PADDING), y, (channels, 3, 3, 70), scheme)
    y = cases.add(ElementwiseBinary(BinaryOperation.ADD), y, x)
    return cases.add(Pooling2d(PoolingAlgorithm.MAX, (2, 2), stride=(2, 2)), y, into=y.info.encoding)


@pytest.mark.parametrize("scheme", ["float32", "int8", "uint8"])
def test_a_block_of_an_image_model(cases, any_target, scheme):
    add_block(cases, scheme, channels=19)
    cases.check(any_target)


def test_every_dot_product_is_exact_on_weights_that_exceed_it(cases, any_target, monkeypatch):
    """Some saturate on extreme values, and weights less their zero point overflow a byte."""
    scheme = Scheme(quantized("i1", 1, 127), quantized("u1", 1, 250), "i4", output=Encoding(INT32))
    x = cases.input((1, 2, 7, 22), scheme.x, cases.rng.choice([-128, 127, 5], (1, 2, 7, 22)))
    weights = cases.rng.choice([0, 255, 122, 250, 249], (19, 2, 2, 22), p=[0.02, 0.02, 0.16, 0.4, 0.4])
    weights[3], weights[-1, -1] = 0, 255
    cases.weighted(Convolution2d(padding=PADDING), x, weights.shape, scheme, weights=weights)
    for dot in target_named(any_target).byte_dots:
        monkeypatch.setattr(products, "cheapest_dot", lambda *_, dot=dot: dot)
        cases.check(any_target)


def test_depthwise_dot_products_over_any_number_of_rows(cases, any_target):
    """They take four rows at once, and weights less their zero point in up to three parts."""
    for scheme, window, channels, stride in [("uint8", (5, 2), 37, 1), ("sums", (2, 1), 3, 2), ("int8", (7, 1), 16, 1)]:
        layer = DepthwiseConvolution2d(stride=(stride, stride), padding=((2, 1), (1, 0)))
        cases.weighted(layer, cases.input((1, 6, 5, channels), SCHEMES[scheme].x), (1, *window, channels), scheme)
    scheme = replace(SCHEMES["sums"], weights=quantized("u1", 1, 0))
    cases.weighted(DepthwiseConvolution2d(), cases.input((1, 5, 3, 9), scheme.x), (1, 4, 1, 9), scheme, weights=255)
    cases.check(any_target)


@pytest.mark.parametrize("mode", ["fp16_turbo_mode", "bf16_turbo_mode"])
def test_turbo_modes_and_fast_math(cases, any_target, mode):
    dots, dtype = target_named(any_target).narrow_float_dots, FLOAT16 if mode.startswith("fp16") else BFLOAT16
    add_block(cases, "float32", channels=20)
    cases.weighted(FullyConnected(), cases.input((1, 38)), (21, 38), "float32")
    expected = armnn.compile(cases.graph, ["CpuRef"], **{mode: True}).run(cases.feeds)
    is_fast = bool(dots) and dots[0].inputs == dtype
    network = armnn.compile(cases.graph, ["CpuAcc"], cpu=any_target, **{"fast_math" if is_fast else mode: True})
    for (name, actual), exact in zip(network.run(cases.feeds).items(), cases.outputs, strict=True):
        assert_same(actual, expected[name], 2**-7)
        assert abs(actual - cases.values[exact]).max() > 1e-4, "it ran in float32"


@pytest.mark.parametrize("name", ["ds_cnn_kws_int8.tflite", "resnet8_cifar10_float32.tflite"])
def test_real_models(models, rng, any_target, name):
    graph = armnn.load(models / name)
    # The scores before the softmax, which would hide an error in all but the best.
    graph = Graph(graph.inputs, {"scores": graph.nodes[-1].inputs[0]})
    feeds = random_inputs(graph, rng)
    (actual,) = armnn.compile(graph, ["CpuAcc"], threads=2, cpu=any_target).run(feeds).values()
    assert_same(actual, *run(graph, feeds, "CpuRef"), 1e-4)
