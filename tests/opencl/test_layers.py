"""Pooling, resizing, reductions, data movement and composite layers."""

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.layers import PoolingAlgorithm, ReduceOperation
from armnn.core.tensor import BOOL, FLOAT16, FLOAT32, INT8, INT32, INT64, UINT64, Encoding
from support.graphs import quantized, random_constant

REAL = {"float32": Encoding(FLOAT32), "int8": quantized("i1", 0.05, -9)}
real = pytest.mark.parametrize("encoding", REAL.values(), ids=REAL)


@real
def test_pooling_and_resizing(cases, device, encoding):
    x = cases.input((2, 7, 6, 19), encoding)
    geometry = {"ceil": True, "stride": (2, 3), "padding": ((1, 1), (0, 1))}
    cases.add(layers.Pooling2d(PoolingAlgorithm.MAX, (3, 2), dilation=(2, 1), **geometry), x)
    for count_padding in (False, True):
        cases.add(layers.Pooling2d(PoolingAlgorithm.AVERAGE, (3, 2), count_padding, **geometry), x)
    cases.add(layers.Pooling2d(PoolingAlgorithm.AVERAGE, (7, 6)), x)
    for corners, centres in [(False, False), (True, False), (False, True)]:
        cases.add(layers.Resize((10, 4), layers.ResizeMethod.BILINEAR, corners, centres), x)
    cases.add(layers.Resize((3, 13), layers.ResizeMethod.NEAREST), x)
    cases.check(device)


def test_rarer_pooling(cases, device):
    cases.add(layers.Pooling2d(PoolingAlgorithm.L2, (2, 2), stride=(3, 1)), cases.input((1, 5, 4, 9), FLOAT16))
    padded = layers.Pooling2d(PoolingAlgorithm.MAX, (2, 2), padding=((1, 1), (1, 1)))
    cases.add(padded, cases.input((1, 3, 3, 2), INT8))
    cases.add(padded, cases.input((1, 2, 2, 1), value=np.reshape([-np.inf, np.nan, -3, -2], (2, 2, 1))))
    cases.add(layers.Pooling3d(PoolingAlgorithm.AVERAGE, (2, 1, 2)), cases.input((1, 3, 2, 3, 4)))
    # Only the taps that fall on the image may take time.
    vast = layers.Pooling2d(PoolingAlgorithm.MAX, (2**20, 2**10), padding=((2**20 - 1, 0), (0, 2**10 - 1)))
    cases.add(vast, cases.input((1, 3, 3, 4)))
    cases.check(device)


@real
def test_reductions(cases, either, encoding):
    x = cases.input((3, 130, 21), encoding)
    for operation, axes in [("SUM", (0, 2)), ("MEAN", (1,)), ("MAX", (0, 1, 2)), ("MIN", (0,))]:
        cases.add(layers.Reduce(ReduceOperation[operation], axes), x)
    cases.check(either)


def test_rarer_reductions(cases, device):
    cases.add(layers.Reduce(ReduceOperation.PROD, (1,), True), cases.input((2, 9), INT32))
    cases.add(layers.Reduce(ReduceOperation.MEAN, (0,)), cases.input((7, 5), INT8))
    cases.add(layers.Reduce(ReduceOperation.MEAN, (0,)), cases.input((2,), UINT64, 2**62 + 1))
    cases.add(layers.Reduce(ReduceOperation.MIN, (1,)), cases.input((9, 2), BOOL))
    cases.add(layers.Reduce(ReduceOperation.SUM, ()), cases.input((3,)))
    x = cases.input((3, 4), value=[[1, 3, 3, 0], [1, np.nan, 9, np.nan], [-np.inf] * 4])
    cases.add(layers.Reduce(ReduceOperation.MIN, (1,)), x)
    cases.add(layers.ArgMinMax(True, 1), x)
    cases.check(device)


def test_a_long_sum_keeps_its_small_terms(cases, either):
    cases.add(layers.Reduce(ReduceOperation.MEAN, (0,)), cases.input((50_000,), value=0.1))
    cases.check(either, tolerance=2e-5)


@real
def test_softmax(cases, either, encoding):
    cases.add(layers.Softmax(1, beta=0.7), cases.input((3, 37), encoding))
    cases.check(either)


def test_normalization(cases, device):
    x, gamma, beta = cases.input((2, 3, 2, 18)), *(random_constant(cases.rng, (18,)) for _ in range(2))
    cases.add(layers.LayerNormalization(1e-5), x, gamma, beta)
    cases.add(layers.L2Normalization(), cases.input(x.shape, REAL["int8"]))
    cases.add(layers.Normalization(5, 0.1, 0.75, 1), x)
    cases.check(device)


def test_movement(cases, device):
    x = cases.input((2, 4, 6, 5), np.int16)
    turned = cases.add(layers.Transpose((0, 3, 2, 1)), x)
    cases.add(layers.Reshape((10, 24)), turned)
    cases.add(layers.Slice((1, 3, 0, 4), (1, 2, 3, 5), (1, -2, 2, -1)), x)
    cases.add(layers.Slice((1, 1, 0, 0), (1, 2, 6, 5), (1, 1, 1, 1)), x)
    cases.add(layers.Concat(3), x, cases.input((2, 4, 6, 0), np.int16), cases.input((2, 4, 6, 1), np.int16), x)
    cases.add(layers.Pad(((0, 0), (1, 2), (0, 0), (3, 0)), -7), x)
    cases.add(layers.Pad(((0, 0), (0, 0), (2, 3), (1, 0)), mode=layers.PaddingMode.REFLECT), x)
    cases.add(layers.Tile((1, 2, 1, 3)), x)
    cases.add(layers.BroadcastTo((3, 4, 5)), cases.input((4, 1)))
    cases.add(layers.SpaceToDepth(2), x)
    cases.check(device)


def test_fill(cases, device):
    shape = cases.input((4,), INT32, [1, 1, 5, 3])
    for dtype in (FLOAT32, FLOAT16, INT32):
        assert cases.value(cases.add(layers.Fill(9, (1, 1, 5, 3), Encoding(dtype)), shape)).ravel().tolist() == [9] * 15
    network = cases.check(device)
    with pytest.raises(armnn.Error, match=r"the shape \[1, 1, 5, 4\] was asked for"):
        network.run({"x0": np.array([1, 1, 5, 4], INT32)})


def test_gathering(cases, device):
    x = cases.input((2, 5, 3, 18))

    def indices(shape, size, dtype=INT32):
        return cases.input(shape, dtype, cases.rng.integers(-size, size, shape))

    cases.add(layers.Gather(1), x, indices((2, 4), 5, INT64))
    cases.add(layers.Gather(3, batch_dims=1), x, indices((2, 7), 18))
    cases.add(layers.Gather(3), x, indices((), 18, INT8))
    cases.add(layers.GatherNd(batch_dims=1), x, indices((2, 4, 2), 3))
    cases.add(layers.GatherNd(), x, cases.add(layers.Transpose((1, 0)), indices((4, 6), 2)))
    cases.add(layers.GatherElements(2), x, indices((2, 4, 6, 17), 3))
    cases.check(device)


def test_an_index_out_of_range_stops_only_that_run(cases, device):
    x = cases.input((4, 20))
    cases.add(layers.Gather(0), x, cases.input((3,), INT64, [0, 3, -4]))
    cases.add(layers.Gather(1), x, cases.input((2,), INT64, [19, -20]))
    network = cases.check(device)
    for name, wrong, message in [
        ("x1", [0, 4, 0], "Gather2': the index 4 is outside an axis of size 4"),
        ("x1", [0, 2**32, 0], "the index 4294967296 is outside"),
        ("x2", [-21, 0], "Gather4': the index -21 is outside an axis of size 20"),
    ]:
        with pytest.raises(armnn.Error, match=message):
            network.run(cases.feeds | {name: np.array(wrong, INT64)})
    cases.verify(network.run(cases.feeds))
