"""Pooling and resizing."""

import numpy as np
import pytest

import armnn
from armnn.core.layers import Pooling2d, Pooling3d, PoolingAlgorithm, Resize, ResizeMethod, Transpose
from armnn.core.tensor import FLOAT32, Encoding
from support.graphs import build, graph_of, quantized, variable

MAX, AVERAGE, L2 = PoolingAlgorithm
ENCODINGS = {
    "float32": np.float32,
    "float16": np.float16,
    "int8": quantized("i1", 0.02, -7),
    "uint8": quantized("u1", 0.02, 131),
}
CHANNELS = [1, 3, 8, 15, 16, 17, 65]


def algorithms(x):
    return [MAX, AVERAGE, L2] if x.info.is_float else [MAX, AVERAGE]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_pooling(cases, target, encoding):
    windows = [
        ((2, 2), ((0, 0), (0, 0))),
        ((3, 3), ((1, 1), (1, 1))),
        ((3, 2), ((0, 2), (1, 0))),
        ((2, 5), ((1, 0), (4, 2))),
    ]
    strides, flags = [(1, 1), (2, 2), (1, 3), (3, 2)], [False, True]
    options = windows, strides, flags, flags, [3, 7, 16, 31], CHANNELS, [0, 1, 2], [False, False, True]
    for (window, padding), stride, counts, ceil, width, channels, turn, requantizes in cases.mixed(*options):
        x = cases.input((1 + width % 2, 5, width, channels), ENCODINGS[encoding])
        layer = Pooling2d(
            algorithms(x)[turn % len(algorithms(x))], window, counts, ceil, stride=stride, padding=padding
        )
        cases.add(layer, x, into=None if requantizes else x.info.encoding)
    cases.check(target)


def test_float16_two_by_two_around_the_vector_length(cases, target):
    """Arm NN's vector kernel was wrong here."""
    forms = [(algorithm, stride) for algorithm in PoolingAlgorithm for stride in (1, 2, 3)]
    for (algorithm, stride), width, counts in cases.mixed(forms, [7, 8, 9, 15, 16, 17, 31, 32, 33], [False, True]):
        layer = Pooling2d(algorithm, (2, 2), counts, stride=(stride, stride), padding=((1, 1), (1, 1)))
        cases.add(layer, cases.input((1, 3, width, cases.rng.choice([1, width])), np.float16))
    cases.check(target)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_pooling_channels_first(cases, encoding):
    x = cases.add(Transpose((0, 2, 3, 1)), cases.input((2, 3, 6, 17), ENCODINGS[encoding]))
    for algorithm in algorithms(x):
        pooled = cases.add(Pooling2d(algorithm, (2, 2), stride=(2, 2), padding=((0, 1), (1, 1))), x)
        cases.add(Transpose((0, 3, 1, 2)), pooled)
    cases.check()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_dilated_long_and_whole_image_windows(cases, encoding):
    x = cases.input((2, 7, 7, 37), ENCODINGS[encoding])
    for algorithm in algorithms(x):
        cases.add(Pooling2d(algorithm, (7, 7)), x)
        cases.add(Pooling2d(algorithm, (2, 3), dilation=(3, 2), padding=((1, 1), (2, 0))), x)
        cases.add(Pooling2d(algorithm, (1, 300), stride=(1, 7)), cases.input((1, 2, 350, 5), ENCODINGS[encoding]))
    cases.check()


def test_windows_of_only_padding_give_zero(cases):
    paddings, flags = [((3, 0), (0, 4)), ((2, 2), (5, 3)), ((0, 1), (2, 7))], [False, True]
    options = paddings, [(1, 1), (2, 3), (3, 2)], [(1, 2), (2, 2)], [MAX, AVERAGE], flags, flags, ["float32", "uint8"]
    for padding, stride, window, algorithm, counts, ceil, encoding in cases.mixed(*options, count=8):
        layer = Pooling2d(algorithm, window, counts, ceil, stride=stride, padding=padding)
        cases.add(layer, cases.input((1, 4, 5, 3), ENCODINGS[encoding]))
    cases.check()


def test_maximum_keeps_nan_and_padding_never_wins(cases, target):
    values = cases.rng.choice([np.nan, -np.inf, -np.inf, -3e38, -1, np.inf], (1, 4, 9, 17))
    layer = Pooling2d(MAX, (2, 2), padding=((1, 1), (1, 1)))
    cases.add(layer, cases.input(values.shape, np.float32, values))
    lowest = cases.input(values.shape, quantized("i1", 1, 100), -128)
    cases.add(layer, lowest, into=lowest.info.encoding)
    cases.check(target)


def test_quantized_pooling_to_float(cases):
    x = cases.input((1, 4, 5, 9), ENCODINGS["uint8"])
    for algorithm in algorithms(x):
        cases.add(Pooling2d(algorithm, (3, 3), True, padding=((1, 1), (1, 1))), x, into=Encoding(FLOAT32))
    cases.check()


@pytest.mark.parametrize("encoding", ["float32", "int8"])
def test_pooling_in_three_dimensions(cases, encoding):
    x = cases.input((2, 4, 5, 6, 3), ENCODINGS[encoding])
    for algorithm, counts in zip((*algorithms(x), AVERAGE), (False, False, True, True), strict=False):
        cases.add(Pooling3d(algorithm, (2, 3, 2), counts, True, stride=(2, 1, 2), padding=((1, 0), (1, 1), (0, 1))), x)
    cases.check()


def test_quantized_l2_pooling_is_refused_with_a_reason():
    x = variable((1, 4, 4, 2), ENCODINGS["uint8"])
    with pytest.raises(armnn.Error, match="L2 pooling of uint8"):
        armnn.compile(graph_of(x, build.add(Pooling2d(L2, (2, 2)), x)), ["CpuAcc"])


@pytest.mark.parametrize("encoding", ["float32", "int8", "float16"])
def test_resize(cases, target, encoding):
    modes = [(method, *mode) for method in ResizeMethod for mode in [(False, False), (True, False), (False, True)]]
    for mode, size, channels in cases.mixed(modes, [(8, 10), (3, 2), (1, 17), (13, 5)], [1, 3, 16, 21, 70]):
        x = cases.input((2, 4, 5, channels), ENCODINGS[encoding])
        cases.add(Resize(size, *mode), x, into=x.info.encoding if channels % 2 else None)
    cases.check(target)
