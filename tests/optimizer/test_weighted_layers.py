"""What is folded into convolutions, pooling and matrix products."""

import numpy as np
import pytest

from armnn.core import layers
from armnn.core.graph import Origin, Tensor
from armnn.core.layers import Builder, PaddingMode, PoolingAlgorithm
from support.graphs import build, constant, quantized, variable
from support.rewrites import (
    TO_NCHW,
    activation,
    add,
    clamp,
    convolution,
    div,
    kinds_after,
    mul,
    optimized,
    sub,
    weights,
)

INT8, WIDE = quantized("i1", 0.05, 3), quantized("i1", 1.5)
SPATIAL = ((0, 0), (1, 2), (0, 1), (0, 0))


def image(encoding=np.float32, channels=4):
    return variable([2, 6, 5, channels], encoding)


def normalized(x, variance=(0.5, 1, 2, 3)):
    mean, beta, gamma = (constant(np.arange(4) * factor - 1) for factor in (0.3, 0.7, 0.9))
    return build.add(layers.BatchNormalization(1e-3), x, mean, constant(variance), beta, gamma)


TARGETS = {
    "Convolution2d": lambda x: convolution(x, padding=((1, 1), (1, 1))),
    "DepthwiseConvolution2d": lambda x: build.add(
        layers.DepthwiseConvolution2d(), x, weights([1, 2, 2, 4]), weights([4])
    ),
    "TransposeConvolution2d": lambda x: build.add(
        layers.TransposeConvolution2d(groups=2, padding=((-1, 0), (0, 1))), x, weights([4, 2, 2, 2])
    ),
    "FullyConnected": lambda x: build.add(layers.FullyConnected(), x, weights([4, 4]), weights([4])),
    "LayerNormalization": lambda x: build.add(layers.LayerNormalization(1e-5), x, weights([4]), weights([4])),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_arithmetic_on_channels_is_folded(kind):
    factors = constant([[0.5, -2, 3, 0.25]])
    y = normalized(TARGETS[kind](image()))
    y = activation("LINEAR", sub(factors, div(mul(factors, add(sub(y, 3), factors)), constant([4, -0.5, 1, 2]))), 2, 1)
    assert kinds_after(y) == kind


@pytest.mark.parametrize(
    ("follower", "kept"),
    [
        (lambda y: mul(y, weights([4, 1, 1])), "Mul"),
        (lambda y: add(y, weights([1, 1, 1, 1, 4])), "Add"),
        (lambda y: mul(y, variable([4])), "Mul"),
        (lambda y: div(weights([4]), y), "Div"),
        (lambda y: div(y, constant([1, 0, 2, 3])), "Div"),
        (lambda y: mul(y, np.inf), "Mul"),
        (lambda y: mul(y, 3e38), "Mul"),
        (lambda y: add(y, constant([0, -np.inf, 0, 1])), "Add"),
        (lambda y: normalized(y, variance=(1, -1, 1, 1)), "BatchNormalization"),
        (lambda y: normalized(clamp(y)), "BoundedReLu BatchNormalization"),
        (lambda y: add(mul(y, 2), y), "Mul Add"),
    ],
)
def test_other_arithmetic_is_not_folded(follower, kept):
    assert kinds_after(follower(convolution(image()))) == f"Convolution2d {kept}"


def test_nothing_is_folded_into_a_layer_whose_output_is_wanted_too():
    y = convolution(image())
    assert kinds_after(y, normalized(y)) == "Convolution2d BatchNormalization"


def test_nothing_is_folded_across_a_rounding():
    half = build.add(layers.FullyConnected(), image("f2"), weights([4, 4], "f2"))
    assert kinds_after(mul(half, 1e-4)) == "FullyConnected Mul"
    byte = build.add(layers.FullyConnected(), image(INT8), weights([4, 4], INT8), into=WIDE)
    assert kinds_after(add(byte, weights([4], WIDE))) == "FullyConnected Add"


def test_weights_that_come_at_run_time_take_a_bias_but_no_factor():
    y = build.add(layers.FullyConnected(), image(), variable([3, 4]))
    assert kinds_after(mul(add(y, weights([3])), 2)) == "FullyConnected Mul"


def test_a_folded_layer_keeps_its_name_and_lists_the_operators():
    y = Builder(Origin("stem", ("Conv",))).add(layers.Convolution2d(), image(), weights([4, 1, 1, 4]))
    (node,) = optimized(Builder(Origin("scale", ("Mul",))).binary(layers.BinaryOperation.MUL, y, 2)).nodes
    assert node.origin == Origin("stem", ("Conv", "Mul"))


@pytest.mark.parametrize(
    ("encoding", "pad", "is_folded"),
    [
        (np.float32, layers.Pad(SPATIAL), True),
        (INT8, layers.Pad(SPATIAL, 3), True),
        (INT8, layers.Pad(SPATIAL, 0), False),
        (np.float32, layers.Pad(SPATIAL, 1), False),
        (np.float32, layers.Pad(SPATIAL, mode=PaddingMode.REFLECT), False),
        (np.float32, layers.Pad(((0, 1), *SPATIAL[1:])), False),
        (np.float32, layers.Pad((*SPATIAL[:3], (1, 0))), False),
    ],
)
def test_only_real_zeros_around_an_image_are_folded_into_a_convolution(encoding, pad, is_folded):
    padded = build.add(pad, image(encoding))
    layer = layers.Convolution2d(stride=(2, 1), dilation=(1, 2), padding=((1, 0), (1, 2)))
    y = build.add(layer, padded, weights([3, 3, 2, padded.shape[3]], encoding), into=WIDE if encoding is INT8 else None)
    assert kinds_after(y) == "Pad " * (not is_folded) + "Convolution2d"


def test_padding_is_not_folded_into_a_transposed_convolution():
    y = build.add(layers.TransposeConvolution2d(), build.add(layers.Pad(SPATIAL), image()), weights([2, 2, 2, 4]))
    assert kinds_after(y) == "Pad TransposeConvolution2d"


def pooled(algorithm, x, value=0, window=(3, 3), **options):
    return build.add(
        layers.Pooling2d(PoolingAlgorithm[algorithm], window, **options), build.add(layers.Pad(SPATIAL, value), x)
    )


@pytest.mark.parametrize(
    ("y", "is_folded"),
    [
        (pooled("MAX", image(), -np.inf), True),
        (pooled("MAX", clamp(image())), True),
        (pooled("MAX", image(INT8), -128), True),
        (pooled("MAX", image("i4"), -(2**31)), True),
        (pooled("MAX", image()), False),
        (pooled("MAX", clamp(image(), -1, 1)), False),
        (pooled("MAX", image(INT8), 3), False),
        (pooled("MAX", image(), -np.inf, window=(2, 2)), False),
        (pooled("AVERAGE", image()), True),
        (pooled("L2", image()), True),
        (pooled("AVERAGE", image(INT8), 3), True),
        (pooled("AVERAGE", image(), padding=((1, 1), (0, 0)), count_padding=True), True),
        (pooled("AVERAGE", image(), padding=((1, 1), (0, 0))), False),
        (pooled("AVERAGE", image(), 1), False),
        (pooled("AVERAGE", image(), window=(2, 2), stride=(4, 4), ceil=True), False),
    ],
)
def test_padding_is_folded_into_pooling_only_where_no_window_changes(y, is_folded):
    assert ("Pad" not in kinds_after(y)) == is_folded


@pytest.mark.parametrize(
    ("padding", "crops", "options", "is_folded"),
    [
        (((2, 2), (2, 3)), ((0, 0), (0, 1)), {}, True),
        (((0, 0), (0, 1)), ((1, 0), (0, 1)), {"padding": ((1, 1), (0, 2)), "dilation": (1, 2)}, True),
        (((2, 2), (2, 3)), ((0, 0), (0, 1)), {"stride": (2, 1)}, False),
        (((0, 2), (2, 3)), ((1, 0), (0, 1)), {}, False),
    ],
)
def test_blocks_around_a_convolution_become_its_dilation(padding, crops, options, is_folded):
    blocks = convolution(build.add(layers.SpaceToBatchNd((2, 2), padding), image()), **options)
    assert (kinds_after(build.add(layers.BatchToSpaceNd((2, 2), crops), blocks)) == "Convolution2d") == is_folded


def test_blocks_of_another_shape_stay():
    blocks = convolution(build.add(layers.SpaceToBatchNd((1, 2), ((0, 0), (0, 1))), image()), size=2)
    assert "SpaceToBatchNd" in kinds_after(build.add(layers.BatchToSpaceNd((2, 1), ((0, 0), (0, 0))), blocks))


@pytest.mark.parametrize(("groups", "kind"), [(4, "DepthwiseConvolution2d"), (2, "Convolution2d")])
@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_group_for_each_channel_is_depthwise(groups, kind, is_quantized):
    encodings = (
        (INT8, quantized("i1", np.linspace(0.01, 0.03, 8), axis=0), WIDE) if is_quantized else ("f4", "f4", None)
    )
    layer = layers.Convolution2d(groups=groups, stride=(2, 1), dilation=(1, 2), padding=((1, 0), (0, 1)))
    y = build.add(layer, image(encodings[0]), weights([8, 3, 2, 4 // groups], encodings[1]), into=encodings[2])
    assert kinds_after(y) == kind


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (image(), weights([4, 3]), "FullyConnected"),
        (variable([5, 4]), weights([1, 1, 4, 3]), "FullyConnected Reshape"),
        (image(INT8), weights([4, 3], quantized("i1", [0.001, 0.002, 0.003], axis=1)), "FullyConnected"),
        (image(), weights([6, 4, 3]), "BatchMatMul"),
        (image(), variable([4, 3]), "BatchMatMul"),
    ],
)
def test_a_product_with_one_constant_matrix_is_fully_connected(x: Tensor, y, expected):
    assert kinds_after(build.add(layers.BatchMatMul(), x, y)) == expected


@pytest.mark.parametrize(
    ("order", "shape", "is_folded"),
    [(TO_NCHW, (2, 120), True), (TO_NCHW, (1, 240), True), ((3, 1, 2, 0), (4, 60), False), (TO_NCHW, (16, 15), False)],
)
def test_a_transpose_before_flattening_is_folded_into_the_weights(order, shape, is_folded):
    flat = build.reshape(build.transpose(image(), order), shape)
    assert (
        "Transpose" not in kinds_after(build.add(layers.FullyConnected(), flat, weights([3, shape[1]])))
    ) == is_folded
