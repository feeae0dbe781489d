"""Small graphs, and running them."""

from unittest.mock import patch

import numpy as np

import armnn
from armnn.core.backends.reference import evaluate
from armnn.core.graph import Graph, Node, State, Tensor
from armnn.core.layers import BinaryOperation, Builder, FullyConnected, Scan
from armnn.core.sizes import guarding, substituted
from armnn.core.tensor import FLOATS, Encoding, Quantization, TensorInfo

build = Builder()


def quantized(dtype, scale, zero_point=0, axis=None):
    return Encoding(np.dtype(dtype), Quantization.of(scale, zero_point, axis))


def variable(shape, encoding=np.float32):
    """A graph input; `encoding` may be a plain type."""
    encoding = encoding if isinstance(encoding, Encoding) else Encoding(np.dtype(encoding))
    return Tensor(TensorInfo(tuple(shape), encoding.dtype, encoding.quantization))


def constant(value, dtype=np.float32):
    return Tensor.constant(np.array(value, dtype))


def random_constant(rng, shape, encoding=np.float32):
    info = variable(shape, encoding).info
    return Tensor(info, value=random_array(rng, info))


def random_array(rng, info):
    """Normal floats, narrow integers over their whole range, and wide ones from -100 to 100."""
    if info.dtype in FLOATS:
        return rng.normal(size=info.shape).astype(info.dtype)
    if info.dtype == np.bool_:
        return np.asarray(rng.random(info.shape) < 0.5)
    limits = np.iinfo(info.dtype)
    low, high = (limits.min, limits.max) if info.dtype.itemsize <= 2 else (max(limits.min, -100), 100)
    return rng.integers(low, high, info.shape, info.dtype, endpoint=True)


def info_at_examples(info):
    return substituted(info, lambda symbol: symbol.example)


def evaluate_at_examples(node, values):
    """What CpuRef makes of a node, whose sizes may be open."""
    if node.layer.is_open or any(x.info.is_open for x in node.inputs):
        with guarding():
            inputs = [Tensor(info_at_examples(x.info)) for x in node.inputs]
            node = Node(substituted(node.layer, lambda symbol: symbol.example), inputs, node.output.info.encoding)
    return evaluate(node, values)


def random_inputs(graph, rng):
    return {name: random_array(rng, tensor.info) for name, tensor in graph.inputs.items()}


def graph_of(inputs, outputs):
    """A graph from a tensor, or a list of them, at each end."""
    return Graph.between(*([ends] if isinstance(ends, Tensor) else ends for ends in (inputs, outputs)))


def counter():
    """Adds each `x` to a state that starts at 10, and gives the `total` and what it was `before`."""
    x, before = variable([2]), variable([2])
    total = build.binary(BinaryOperation.ADD, x, before)
    return Graph({"x": x}, {"total": total, "before": before}, [State(before, np.full(2, 10, np.float32), total)])


def kinds(graph):
    return [node.layer.kind for node in graph.nodes]


def keeping_narrow_floats():
    """Meanwhile a backend gets its float16 layers as they are, as it does in the turbo mode."""
    return patch("armnn.core.runtime.plan.to_float32", lambda graph: graph)


def run(graph, inputs, backend):
    """The outputs on this backend alone, so that fallback cannot pass for it. Inputs go by name or position."""
    feeds = inputs if isinstance(inputs, dict) else dict(zip(graph.inputs, inputs, strict=True))
    return list(armnn.compile(graph, backends=[backend]).run(feeds).values())


def is_mostly_saturated(array):
    limits = np.iinfo(array.dtype)
    return np.isin(array, (limits.min, limits.max)).mean() > 0.5


def assert_same(actual, expected, tolerance=1e-5):
    """Integers are equal; floats are close, relative to the size of the whole tensor."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype not in FLOATS:
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = actual.astype(float), expected.astype(float)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * size)


def recurrence(rng, steps):
    """A Scan from the last step to the first, whose weights are computed from constants."""
    state, element, x = variable([1, 4]), variable([1, 4]), variable([steps, 1, 4])
    weights = build.binary(BinaryOperation.MUL, random_constant(rng, [4, 4]), 0.3)
    new = build.binary(BinaryOperation.ADD, build.add(FullyConnected(), state, weights), element)
    layer = Scan(graph_of([state, element], [new, new]), carried=1, scanned=1, reverse=True)
    return graph_of(x, build.add_many(layer, constant([[1, 2, 3, 4]]), x))
