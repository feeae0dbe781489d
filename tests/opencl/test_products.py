"""Convolutions and matrix products, at sizes below, on and above the edges of vectors and tiles."""

import numpy as np
import pytest

from armnn.core.layers import (
    Activation,
    BatchMatMul,
    BinaryOperation,
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
    ElementwiseBinary,
    FullyConnected,
    Slice,
    Transpose,
    TransposeConvolution2d,
)
from armnn.core.tensor import FLOAT32, Encoding
from support.cpu_cases import SCHEMES, Scheme
from support.graphs import quantized

UNEVEN = {"stride": (2, 1), "dilation": (1, 2), "padding": ((2, 0), (1, 3))}


def test_edges_of_tiles(cases, either):
    for rows, depth, units in [
        ((), 5, 1),
        ((5,), 1, 3),
        ((6,), 9, 16),
        ((7,), 33, 31),
        ((13,), 4, 32),
        ((2, 6), 7, 67),
    ]:
        cases.weighted(FullyConnected(), cases.input((*rows, depth)), (units, depth), "float32", has_bias=units > 3)
    cases.check(either)


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if name != "float64"])
def test_each_scheme_of_types(cases, device, scheme):
    x = cases.input((2, 6, 5, 19), SCHEMES[scheme].x)
    cases.weighted(Convolution2d(**UNEVEN), x, (21, 3, 2, 19), scheme)
    cases.weighted(DepthwiseConvolution2d(**UNEVEN), x, (1, 3, 2, 19), scheme)
    cases.check(device)


@pytest.mark.parametrize("scheme", ["float32", "uint8"])
def test_forms_of_convolution(cases, small_gpu, scheme):
    x = cases.input((2, 5, 4, 6), SCHEMES[scheme].x)
    cases.weighted(Convolution2d(groups=3, padding=((1, 1), (0, 0))), x, (15, 3, 1, 2), scheme)
    cases.weighted(Convolution2d(stride=(2, 3)), x, (9, 2, 1, 6), scheme, varies=True)
    cases.weighted(DepthwiseConvolution2d(padding=((4, 0), (1, 1))), x, (1, 3, 3, 18), scheme, varies=True)
    cases.weighted(TransposeConvolution2d(stride=(2, 3), padding=((1, 0), (-1, 2))), x, (3, 3, 4, 6), scheme)
    volume = cases.input((1, 3, 4, 3, 2), SCHEMES[scheme].x)
    cases.weighted(Convolution3d(stride=(1, 2, 1), padding=((1, 1), (0, 1), (0, 0))), volume, (5, 2, 3, 2, 2), scheme)
    cases.check(small_gpu)


def test_matrices_broadcast_and_are_read_through_views(cases, either):
    x, y = cases.input((2, 1, 7, 5)), cases.input((3, 18, 5))
    cases.add(BatchMatMul(), x, cases.add(Transpose((0, 2, 1)), y))
    cases.weighted(
        BatchMatMul(), cases.add(Slice((1, 0, 6, 1), (2, 1, 4, 3), (-1, 1, -2, 1)), x), (3, 3, 37), "float32"
    )
    cases.weighted(FullyConnected(), cases.add(Transpose((2, 0, 1)), y), (4, 18), "float32")
    cases.check(either)


def test_zero_points_for_each_channel(cases, device):
    weights = quantized("u1", cases.rng.uniform(0.01, 0.02, 35), cases.rng.integers(0, 256, 35), axis=1)
    scheme = Scheme(quantized("u1", 0.02, 77), weights, np.int32, output=Encoding(FLOAT32))
    cases.weighted(BatchMatMul(), cases.input((2, 3, 20), scheme.x), (20, 35), scheme, varies=True)
    cases.check(device)


@pytest.mark.parametrize("depth", [256, 259, 33100])
def test_the_largest_sums_are_exact(cases, device, depth):
    """On either side of what float32 holds, and beyond int32. The bias takes away all but the last digits."""
    x = cases.input((1, depth), quantized("u1", 1, 0), value=255)
    weights = cases.input((2, depth), quantized("u1", 1, 0), value=255)
    bias = cases.input((2,), np.int64, value=np.array([7, 100]) - depth * 255 * 255)
    assert cases.value(cases.add(FullyConnected(), x, weights, bias, into=x.info.encoding)).tolist() == [[7, 100]]
    cases.check(device)


@pytest.mark.parametrize("scheme", ["float32", "int8", "float16"])
def test_a_residual_block_is_three_kernels(cases, device, scheme):
    x = y = cases.input((1, 4, 4, 8), SCHEMES[scheme].x)
    y = cases.add(Activation.clamp(0, 6), cases.weighted(Convolution2d(), y, (20, 1, 1, 8), scheme))
    y = cases.weighted(DepthwiseConvolution2d(padding=((1, 1), (1, 1))), y, (1, 3, 3, 20), scheme)
    y = cases.weighted(Convolution2d(), cases.add(Activation.clamp(0, 6), y), (8, 1, 1, 20), scheme)
    cases.add(ElementwiseBinary(BinaryOperation.ADD), x, y)
    (profile,) = cases.check(device).profile(cases.feeds)
    kernels = ["CopyToDevice", "Convolution2d", "DepthwiseConvolution2d", "Convolution2d", "CopyFromDevice"]
    assert [timing.kernel.split(" + ")[0] for timing in profile.timings] == kernels
