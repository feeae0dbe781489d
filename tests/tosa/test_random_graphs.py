"""Whatever the rules accept, the reference model runs, and rightly."""

import contextlib

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.backends.reference import interpret
from armnn.core.backends.tosa.rules import rules
from armnn.core.errors import LayerError
from armnn.core.graph import Graph, Tensor
from armnn.core.tensor import STORAGE_TYPES, Encoding
from support.graphs import assert_same, build, constant, quantized, random_constant, random_inputs, run, variable
from support.random_graphs import random_graph
from support.tosa_checks import REALS, assert_matches, graph_behind, needs_tosa

pytestmark = needs_tosa


def accepted(nodes):
    return [node for node in nodes if not rules.reasons(node)]


@pytest.mark.parametrize("seed", range(15))
def test_whole_float_graphs(seed, rng):
    graph = random_graph(seed)
    inputs = random_inputs(graph, rng)
    network = armnn.compile(graph, ["TosaRef", "CpuRef"])
    assert any(layer.backend == "TosaRef" for layer in network.report.layers)
    for actual, expected in zip(network.run(inputs).values(), run(graph, inputs, "CpuRef"), strict=True):
        assert_same(actual, expected, 1e-4)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_each_layer_of_quantized_graphs(dtype, seed, rng):
    """Steps would pile up along a graph, so every layer reads CpuRef's values."""
    graph = random_graph(seed, dtype)
    inputs = random_inputs(graph, rng)
    inner = [node.output for node in graph.nodes]
    values = dict(zip(inner, interpret(Graph.between(graph.arguments, inner), list(inputs.values())), strict=True))
    values.update(zip(graph.arguments, inputs.values(), strict=True))
    copies = {tensor: Tensor(tensor.info) for tensor in values}
    outputs = [node.with_inputs(copies.get(x, x) for x in node.inputs).output for node in accepted(graph.nodes)]
    feeds = {copies[tensor]: value for tensor, value in values.items()}
    assert_matches(outputs, [feeds[tensor] for tensor in graph_behind(outputs).arguments])
    armnn.compile(graph, ["TosaRef", "CpuRef"]).run(inputs)


class OddLayers:
    """Single layers with no regard for TOSA: every type and rank, and geometry on both sides of each limit."""

    def __init__(self, rng):
        self.rng = rng
        self.kinds = [real(2) for real in REALS.values()] * 5 + [dtype for dtype in STORAGE_TYPES if dtype.kind != "c"]
        self.kinds += [quantized(np.int16, 1e-4, 40), quantized(np.uint16, 1e-4, 32768), quantized(np.int32, 0.02)]

    def choose(self, options):
        return list(options)[self.rng.integers(len(options))]

    def sizes(self, count, options=(1, 1, 2, 3, 4, 7)):
        return tuple(self.choose(options) for _ in range(count))

    def tensor(self, rank=None):
        shape = self.sizes(self.choose(range(8)), [0, *[1, 2, 3] * 20]) if rank is None else self.sizes(rank)
        return variable(shape, self.choose(self.kinds))

    def geometry(self, rank=2, paddings=(0, 0, 0, 1, 1, 2, 4)):
        return {
            "stride": self.sizes(rank, [1, 1, 1, 2, 2, 3, 5, 8192, 8193]),
            "dilation": self.sizes(rank, [1] * 9 + [2]),
            "padding": tuple(self.sizes(2, paddings) for _ in range(rank)),
        }

    def flag(self):
        return self.choose([False, True])

    def add(self, layer, *inputs):
        free = [None, None, variable([], self.choose(self.kinds)).info.encoding]
        return build.add(layer, *inputs, into=self.choose(free) if layer.converts else None)

    def convolution(self):
        kind = self.choose([layers.Convolution2d, layers.Convolution3d, layers.DepthwiseConvolution2d])
        rank = 2 + (kind is layers.Convolution3d)
        x, window = self.tensor(rank + 2), self.sizes(rank, [1, 2, 3])
        first = 1 if kind is layers.DepthwiseConvolution2d else 2
        return self.weighted(kind(**self.geometry(rank)), x, (first, *window, x.shape[-1]))

    def transposed(self):
        x, geometry = self.tensor(4), self.geometry(paddings=(-2, 0, 0, 1, 2)) | {"stride": self.sizes(2)}
        return self.weighted(layers.TransposeConvolution2d(**geometry), x, (2, *self.sizes(2), x.shape[-1]))

    def product(self):
        x = self.tensor(self.choose([2, 3, 4]))
        return self.weighted(self.choose([layers.FullyConnected(), layers.BatchMatMul()]), x, x.shape[-1:] * 2)

    def weighted(self, layer, x, shape):
        weights = random_constant(self.rng, shape, self.choose([x.info.encoding, x.info.encoding, REALS["int8"](1)]))
        if x.info.is_real or self.flag():
            return self.add(layer, x, weights)
        return build.add(layer, x, weights, into=Encoding(np.dtype(np.int32)))

    def pooling(self):
        window, algorithm = self.sizes(2), self.choose(layers.PoolingAlgorithm)
        return self.add(
            layers.Pooling2d(algorithm, window, self.flag(), self.flag(), **self.geometry()), self.tensor(4)
        )

    def resize(self):
        x = variable((1, *self.sizes(2, [1, 2, 5, 16, 33]), 1), self.choose(self.kinds))
        size = self.choose([1, 2, 7, 32]), self.choose([1, 3, 10, 256, 257, 1025])
        return self.add(layers.Resize(size, self.choose(layers.ResizeMethod), self.flag(), self.flag()), x)

    def elementwise(self):
        x = self.tensor()
        y = variable(x.shape[self.choose([0, 1, 9]) :], self.choose([x.info.encoding, self.choose(self.kinds)]))
        layer, *inputs = self.choose(
            [
                (layers.Activation(self.choose(layers.ActivationFunction), 0.7, -0.4), x),
                (layers.ElementwiseUnary(layers.UnaryOperation[self.choose(["ABS", "NEG", "SIGN", "ATAN"])]), x),
                (layers.ElementwiseBinary(self.choose(layers.BinaryOperation)), x, y),
                (layers.Comparison(self.choose(layers.ComparisonOperation)), x, y),
                (layers.Cast(y.info.encoding), x),
                (layers.Quantize(y.info.encoding), x),
            ]
        )
        return self.add(layer, *inputs)

    def along_axis(self):
        x = self.tensor()
        axis = self.choose(range(max(1, x.info.rank)))
        layer, *others = self.choose(
            [
                (layers.Reduce(self.choose(layers.ReduceOperation), (axis,) * bool(x.info.rank), self.flag()),),
                (layers.ArgMinMax(self.flag(), axis),),
                (layers.Softmax(axis),),
                (layers.Concat(axis), x),
                (layers.Gather(axis), constant(self.sizes(2, [-1, 0, 2]), self.choose(["i1", "i2", "i4", "i8"]))),
                (layers.Pad(tuple(self.sizes(2, [0, 1]) for _ in x.shape), 1, self.choose(layers.PaddingMode)),),
                (layers.Transpose(tuple(self.rng.permutation(x.info.rank).tolist())),),
            ]
        )
        return self.add(layer, x, *others)


@pytest.mark.filterwarnings("ignore:overflow encountered", "ignore:invalid value encountered")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "family", ["convolution", "transposed", "product", "pooling", "resize", "elementwise", "along_axis"]
)
def test_odd_layers_are_refused_or_right(family, seed, rng):
    odd, nodes = OddLayers(rng), []
    while len(nodes) < 120:
        with contextlib.suppress(LayerError):
            nodes.append(getattr(odd, family)().producer)
    taken = accepted(nodes)
    assert 20 < len(taken) < len(nodes), "the cases must lie on both sides of the rules"
    assert_matches([node.output for node in taken], rng)
