"""Layers that look along whole axes."""

import numpy as np
import pytest

from armnn.core.layers import ArgMinMax, LayerNormalization, Reduce, ReduceOperation, Softmax, TopK
from armnn.core.tensor import INT16, INT32
from support.graphs import quantized, random_constant

ENCODINGS = {"float32": np.float32, "int8": quantized("i1", 0.05, -7)}
LENGTHS = [1, 3, 8, 17, 64, 65, 200]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_reduce(cases, target, encoding):
    operations = [operation for operation in ReduceOperation if operation is not ReduceOperation.PROD]
    for operation, axes, length, keeps in cases.mixed(
        operations, [(2,), (1,), (0, 1), (0, 2), (0, 1, 2)], LENGTHS, [False, True]
    ):
        cases.add(Reduce(operation, axes, keeps), cases.input((3, 5, length), ENCODINGS[encoding]))
    cases.check(target)


def test_long_sums_keep_their_precision(cases):
    values = cases.rng.uniform(1.09, 1.11, (1, 512, 1024, 3))
    x = cases.input(values.shape, np.float32, values)
    for axes in [(1, 2), (0, 1, 2, 3)]:
        cases.add(Reduce(ReduceOperation.MEAN, axes), x)
    cases.add(
        Reduce(ReduceOperation.MEAN, (0,)),
        cases.input((70_000, 2), quantized("i2", 1, -30000), 32767),
        into=quantized("i2", 2),
    )
    cases.check()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_softmax(cases, target, encoding):
    for length, axis, beta in [(2, 1, 1.0), (19, 0, 0.5), (8, 1, 2.0), (1001, 1, 1.0)]:
        cases.add(Softmax(axis, beta), cases.input((3, length), ENCODINGS[encoding]))
    cases.check(target)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_softmax_of_masked_and_huge_values(cases, target):
    values = cases.rng.normal(size=(6, 21)) * [[1], [1], [1], [1], [1], [1e4]]
    values[0, 3:], values[1], values[2, 20], values[3, 0], values[4, ::2] = -np.inf, -np.inf, np.nan, np.inf, -3e38
    cases.add(Softmax(1), cases.input(values.shape, np.float32, values))
    cases.check(target)


def test_layer_normalization_of_rows_far_from_zero(cases, target):
    for length in (7, 8, 67, 384):
        x = cases.input((3, length), np.float32, cases.rng.normal(100, 1, (3, length)))
        cases.add(LayerNormalization(1e-5), x, *(random_constant(cases.rng, (length,)) for _ in range(2)))
    cases.check(target, tolerance=1e-4)


def test_extremes_with_ties_and_nan(cases):
    values = cases.rng.choice([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan], (9, 37), p=[0.16] * 6 + [0.04])
    x = cases.input(values.shape, np.float32, values)
    for axis in (0, 1):
        for largest in (False, True):
            cases.add(ArgMinMax(largest, axis, INT32), x)
            cases.add(Reduce(ReduceOperation.MAX if largest else ReduceOperation.MIN, (axis,)), x)
            cases.add(TopK(7, axis, largest), x)
    cases.check()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_top_k(cases, encoding):
    for length, k in [(1, 1), (2, 1), (9, 9), (1000, 1000), (8400, 300)]:
        cases.add(TopK(k, 1, bool(length % 2), INT16), cases.input((2, length), ENCODINGS[encoding]))
    cases.check()
