"""Transposes and reshapes move, merge and cancel."""

import itertools

import numpy as np
import pytest

from armnn.core import layers
from armnn.core.layers import ReduceOperation
from armnn.core.tensor import Encoding
from support.graphs import build, constant, kinds, quantized, variable
from support.rewrites import TO_NCHW, TO_NHWC, activation, add, clamp, convolution, kinds_after, mul, optimized, weights


def nchw():
    """[2, 4, 5, 6], as the ONNX parser leaves a convolution's output."""
    return build.transpose(variable([2, 5, 6, 4]), TO_NCHW)


def through(layer, *others):
    return lambda x: build.add(layer, x, *others)


def test_transposes_merge_or_cancel():
    for first, second in itertools.product(itertools.permutations(range(3)), repeat=2):
        y = build.add(layers.Transpose(second), build.add(layers.Transpose(first), variable([2, 3, 4])))
        assert kinds_after(y) == "Transpose" * (y.shape != (2, 3, 4))


def test_reshapes_merge_or_cancel():
    flat = build.reshape(variable([2, 6]), [12])
    assert kinds_after(build.reshape(flat, [3, 4])) == "Reshape"
    assert kinds_after(build.reshape(flat, [2, 6])) == ""


def test_a_transpose_that_moves_no_data_is_a_reshape():
    assert kinds_after(build.transpose(variable([2, 1, 1, 4]), TO_NCHW)) == "Reshape"
    assert kinds_after(build.transpose(variable([2, 1, 3, 4]), TO_NCHW)) == "Transpose"


LAYOUT_NEUTRAL = {
    "activation": lambda x: activation("SIGMOID", x),
    "number": lambda x: mul(x, 3),
    "channels": lambda x: mul(x, weights([4, 1, 1])),
    "columns": lambda x: mul(weights([6]), x),
    "residual": lambda x: add(x, clamp(x)),
    "two images": lambda x: add(x, nchw()),
    "gate": lambda x: mul(x, activation("SIGMOID", build.reduce(ReduceOperation.MEAN, x, [2, 3]))),
    "concat": lambda x: build.concat([x, weights([2, 1, 5, 6]), nchw()], 1),
    "slice": lambda x: build.slice(x, {1: slice(1, 3), 3: slice(None, None, -2)}),
    "pad": through(layers.Pad(((0, 0), (0, 1), (2, 0), (1, 3)), mode=layers.PaddingMode.REFLECT)),
    "tile": through(layers.Tile((1, 2, 1, 3))),
    "broadcast": lambda x: build.add(layers.BroadcastTo(x.shape), build.slice(x, {2: slice(1)})),
    "gather": through(layers.Gather(1), constant([3, 0, 0], "i4")),
    "softmax": through(layers.Softmax(1)),
    "log softmax": through(layers.LogSoftmax(2)),
    "shuffle": through(layers.ChannelShuffle(groups=2, axis=1)),
    "quantize": through(layers.Quantize(quantized("u1", 0.1, 100))),
    "cast": through(layers.Cast(Encoding(np.dtype("i4")))),
    "split rows": lambda x: build.reshape(clamp(build.reshape(x, (2, 4, 30))), (2, 4, 10, 3)),
}


@pytest.mark.parametrize("name", LAYOUT_NEUTRAL)
def test_transposes_cancel_across_layers_that_take_any_layout(name):
    assert "Transpose" not in kinds_after(build.transpose(LAYOUT_NEUTRAL[name](nchw()), TO_NHWC))


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[1::2])
def test_layers_that_drop_axes_keep_the_others_in_order(order):
    def transposed():
        return build.transpose(variable([2, 3, 4, 5]), order)

    reduced = [build.reduce(ReduceOperation.MAX, transposed(), axes, keep_dims=False) for axes in ([0], [2], [1, 3])]
    result = optimized(*reduced, build.add(layers.ArgMinMax(True, 1), transposed()))
    assert all(node.inputs[0].producer is None for node in result.nodes if node.layer.kind != "Transpose")


@pytest.mark.parametrize(
    "follower",
    [
        through(layers.Softmax(3)),
        through(layers.Gather(1), constant([[3, 0], [1, 1]], "i4")),
        through(layers.Quantize(quantized("i1", [0.1, 0.2, 0.3, 0.4], axis=1))),
        through(layers.BroadcastTo((3, 2, 4, 5, 6))),
        through(layers.FullyConnected(), weights([3, 6])),
        lambda x: add(x, variable([3, 1, 1, 1, 1])),
        lambda x: build.reshape(x, (2, 10, 12)),
    ],
)
def test_a_transpose_stays_before_what_depends_on_the_layout(follower):
    assert kinds(optimized(follower(nchw())))[0] == "Transpose"


def test_a_transpose_is_not_moved_where_that_makes_more_work():
    def turned():
        return build.transpose(variable([3, 4]), (1, 0))

    shared = turned()
    assert kinds_after(add(turned(), variable([4, 3]))) == "Transpose Add"
    assert kinds_after(build.add(layers.Tile((2, 2)), turned())) == "Transpose Tile"
    assert kinds_after(clamp(shared), activation("TANH", shared)) == "Transpose BoundedReLu TanH"


def test_a_network_with_a_skip_from_its_input_keeps_transposes_at_its_edges():
    def layer(x):
        return build.transpose(convolution(build.transpose(x, TO_NHWC), size=1), TO_NCHW)

    x = variable([1, 4, 5, 6])
    y = layer(clamp(add(layer(clamp(layer(x))), x)))
    inside = "Convolution2d BoundedReLu Convolution2d Add BoundedReLu Convolution2d"
    assert kinds_after(y) == f"Transpose {inside} Transpose"


@pytest.mark.parametrize(
    ("split", "order", "joined"),
    [((2, 2, 2, 5, 6), (0, 2, 1, 3, 4), (2, 4, 5, 6)), ((2, 1, 2, 2, 5, 6), (0, 1, 4, 2, 5, 3), (2, 1, 10, 12))],
    ids=["channels", "pixels"],
)
def test_a_shuffle_takes_one_transpose(split, order, joined):
    shuffled = build.reshape(build.transpose(build.reshape(nchw(), split), order), joined)
    assert kinds_after(build.transpose(clamp(shuffled), TO_NHWC)).count("Transpose") == 1


def test_a_bias_and_an_activation_move_before_a_reshape():
    y = build.reshape(build.add(layers.FullyConnected(), variable([6, 5]), weights([4, 5])), (2, 3, 4))
    assert kinds_after(clamp(add(y, weights([4])))) == "FullyConnected BoundedReLu Reshape"
    assert kinds_after(add(y, weights([3, 1]))) == "FullyConnected Reshape Add"
    assert kinds_after(add(build.reshape(y, (4, 6)), weights([6]))) == "FullyConnected Reshape Add"


def random_shape(rng, factors):
    """The factors spread over a random number of axes."""
    shape = np.ones(rng.integers(1, 7), int)
    np.multiply.at(shape, rng.integers(len(shape), size=len(factors)), factors)
    return shape


def test_random_chains_of_reshapes_and_transposes(rng):
    for _ in range(150):
        y, transposes = variable(random_shape(rng, [2, 2, 2, 3, 3, 5])), 0
        for choice in rng.integers(5, size=8):
            rank = y.info.rank
            if choice < 2:
                y = build.reshape(y, random_shape(rng, [2, 2, 2, 3, 3, 5]))
            elif choice < 4 and rank > 1:
                y = build.transpose(y, rng.permutation(rank) if choice == 2 else (0, rank - 1, *range(1, rank - 1)))
                transposes += 1
            else:
                y = mul(y, weights(y.shape[-1:]))
        assert kinds_after(y, tolerance=0).count("Transpose") <= transposes
