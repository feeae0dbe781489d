"""Runs a graph before and after the optimizer, and shorthands for the layers that its tests are made of."""

import numpy as np

import armnn
from armnn.core import layers
from armnn.core.backends.reference import interpret
from armnn.core.graph import Graph, Tensor, ancestors
from armnn.core.layers import Activation, ActivationFunction, BinaryOperation
from support.graphs import assert_same, build, random_array, random_constant

TO_NCHW, TO_NHWC = (0, 3, 1, 2), (0, 2, 3, 1)


def graph_for(*outputs):
    """The graph of these outputs and whatever variables they depend on."""
    read = (*outputs, *(x for node in ancestors(outputs, lambda _: False) for x in node.inputs))
    return Graph.between(dict.fromkeys(x for x in read if x.producer is None and x.value is None), outputs)


def optimized(*outputs, steps=0, tolerance=1e-5, values=None):
    """The optimized graph, once it has given the results of the original. `steps` is for quantized ones."""
    graph = outputs[0] if isinstance(outputs[0], Graph) else graph_for(*outputs)
    result, rng = armnn.optimize(graph), np.random.default_rng(0)
    assert [x.info for x in (*result.arguments, *result.results)] == [
        x.info for x in (*graph.arguments, *graph.results)
    ]
    for arguments in [values] if values else ([random_array(rng, x.info) for x in graph.arguments] for _ in range(2)):
        for actual, expected in zip(interpret(result, arguments), interpret(graph, arguments), strict=True):
            if steps:
                assert np.abs(actual.astype(int) - expected).max() <= steps
            else:
                assert_same(actual, expected, tolerance)
    return result


def kinds_after(*outputs, **checks):
    """What the optimized graph's layers do, in one string."""
    return " ".join(map(_what, optimized(*outputs, **checks).nodes))


def _what(node):
    detail = getattr(node.layer, "operation", None) or getattr(node.layer, "function", None)
    return detail.value if detail else node.layer.kind


def weights(shape, encoding=np.float32):
    return random_constant(np.random.default_rng(len(shape) + sum(shape)), shape, encoding)


def _binary(operation):
    return lambda x, y: build.binary(operation, x, y)


add, sub, mul, div, power, maximum, minimum = (
    _binary(BinaryOperation[name]) for name in ("ADD", "SUB", "MUL", "DIV", "POWER", "MAXIMUM", "MINIMUM")
)


def activation(name, x, *parameters):
    return build.add(Activation(ActivationFunction[name], *parameters), x)


def clamp(x, low=0.0, high=np.inf, into=None):
    return build.add(Activation.clamp(low, high), x, into=into)


def convolution(x: Tensor, filters=4, size=3, **geometry):
    return build.add(layers.Convolution2d(**geometry), x, weights((filters, size, size, x.shape[3])))
