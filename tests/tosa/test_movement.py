"""Movement, indexing, reductions and composite layers on TosaRef alone, against CpuRef."""

import numpy as np
import pytest

from armnn.core import layers
from armnn.core.layers import ReduceOperation
from armnn.core.tensor import INT32, INT64
from support.graphs import build, constant, quantized, random_array, random_constant, variable
from support.tosa_checks import REALS, assert_matches, every_real, needs_tosa

pytestmark = needs_tosa

STORED = {name: real(2) for name, real in REALS.items()} | {name: name for name in ("bool", "int32", "int64")}
every_type = pytest.mark.parametrize("kind", STORED.values(), ids=STORED)


@every_type
def test_movement(kind, rng):
    x = variable([4, 1, 7], kind)
    moves = [
        layers.Reshape((2, 2, 1, 1, 1, 7)),
        layers.Transpose((2, 0, 1)),
        layers.Slice((1, 0, 2), (2, 1, 4), (1, 1, 1)),
        layers.Slice((3, 0, 0), (2, 1, 3), (-2, 1, 3)),
        layers.Slice((3, 0, 6), (4, 1, 7), (-1, 1, -1)),
        layers.Tile((2, 3, 1)),
        layers.BroadcastTo((2, 4, 3, 7)),
        *(layers.Pad(((2, 5), (0, 0), (1, 0)), 1, mode) for mode in layers.PaddingMode),
    ]
    joined = [build.concat([x, variable([4, 2, 7], kind)], 1), build.concat([x] * 65, 2)]
    assert_matches([*(build.add(move, x) for move in moves), *joined], rng, steps=0)


@every_type
def test_scalars(kind, rng):
    scalar, single = variable([], kind), variable([1, 1], kind)
    assert_matches([build.add(layers.BroadcastTo((3, 2)), scalar), build.reshape(single, [])], rng, steps=0)


@every_type
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("is_constant", [True, False], ids=["constant", "variable"])
def test_gathering(kind, index_type, is_constant, rng):
    x, picks = variable([2, 3, 4, 5], kind), rng.integers(-3, 3, (2, 3, 2, 2)).astype(index_type)
    indices = constant(picks, index_type) if is_constant else variable(picks.shape, index_type)
    gathers = [layers.Gather(1), layers.Gather(2, 1), layers.Gather(3, 2), layers.GatherNd(1), layers.GatherElements(2)]
    outputs = [build.add(gather, x, indices) for gather in gathers[1:]]
    outputs.append(build.add(gathers[0], x, build.reshape(indices, [24])))
    assert_matches(outputs, [random_array(rng, x.info), *[picks] * (not is_constant)], steps=0)


@every_real
@pytest.mark.parametrize(("axes", "keep_dims"), [((1, 2), True), ((0,), False), ((0, 1, 2), False)])
def test_reductions(real, axes, keep_dims, rng):
    x, into = variable([3, 4, 2], real(1.3)), variable([], real(3)).info.encoding
    assert_matches([build.add(layers.Reduce(op, axes, keep_dims), x, into=into) for op in ReduceOperation], rng)


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint8, np.int32, np.int64])
def test_reductions_of_plain_values(dtype, rng):
    names, x = ["MAX", "MIN"] if dtype == np.bool_ else ["MAX", "MIN", "SUM", "MEAN"], variable([20, 3], dtype)
    assert_matches([build.reduce(ReduceOperation[name], x, [1]) for name in names], rng)


@every_type
def test_arg_min_max(kind, rng):
    x = variable([6, 9], kind)
    searches = [layers.ArgMinMax(largest, 1, dtype) for largest in (True, False) for dtype in (INT32, INT64)]
    assert_matches([build.add(search, x) for search in searches], rng)


def test_nan_wins():
    x, values = variable([1, 1, 4, 1]), np.array([1, np.nan, 3, np.nan], np.float32).reshape(1, 1, 4, 1)
    searches = [layers.ArgMinMax(True, 2), layers.ArgMinMax(False, 2), layers.Reduce(ReduceOperation.MAX, (2,))]
    searches.append(layers.Pooling2d(layers.PoolingAlgorithm.MAX, (1, 2)))
    assert_matches([build.add(search, x) for search in searches], [values])


@every_real
@pytest.mark.parametrize(("shape", "axis"), [([7, 10], 1), ([5, 1, 6], 0), ([4, 1], 1), ([40000], 0)], ids=str)
def test_softmax(real, shape, axis, rng):
    x, into = variable(shape, real(6)), variable([], real(1)).info.encoding
    assert_matches(build.add(layers.Softmax(axis, 0.8), x, into=into), rng, steps=1)


def test_many_small_terms_count_in_an_8_bit_softmax():
    scores = np.full(30000, -128, np.int8)
    scores[5] = 127
    output = build.add(
        layers.Softmax(0), variable(scores.shape, quantized(np.int8, 0.043)), into=quantized("u1", 2**-8)
    )
    (result,) = assert_matches(output, [scores])
    assert 150 < result[5] < 200


@every_real
def test_composite_layers(real, rng):
    x, channels = variable([4, 4, 6, 4], real(2)), [random_constant(rng, [4]) for _ in range(3)]
    outputs = [
        build.add(layers.BatchNormalization(1e-3), x, channels[0], constant([0.5, 1, 2, 3]), *channels[1:]),
        build.add(layers.LayerNormalization(1e-3), x, *channels[:2]),
        build.add(layers.InstanceNormalization(1e-3), x, *channels[:2]),
    ]
    others = [
        layers.L2Normalization(),
        layers.Normalization(3, 0.1, 0.75, 1.0),
        layers.LogSoftmax(3),
        layers.SpaceToDepth(2),
        layers.DepthToSpace(2),
        layers.SpaceToBatchNd((2, 2), ((1, 1), (0, 2))),
        layers.BatchToSpaceNd((2, 2), ((1, 0), (0, 2))),
    ]
    assert_matches([*outputs, *(build.add(layer, x) for layer in others)], rng)
