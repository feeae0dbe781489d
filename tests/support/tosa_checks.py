"""Holds TosaRef to CpuRef."""

import numpy as np
import pytest

from armnn.core.backends.tosa.backend import TosaRef
from armnn.core.backends.tosa.lowering import lower
from armnn.core.graph import Tensor, ancestors

from .graphs import assert_same, graph_of, keeping_narrow_floats, quantized, random_inputs, run

needs_tosa = pytest.mark.skipif(bool(TosaRef().why_unavailable()), reason="needs tosa-tools: install the extra `tosa`")

REALS = {
    "float32": lambda reach: np.float32,
    "float16": lambda reach: np.float16,
    "int8": lambda reach: quantized(np.int8, reach / 127, -7),
    "uint8": lambda reach: quantized(np.uint8, reach / 127, 133),
    "int16": lambda reach: quantized(np.int16, reach / 32767),
}
"""For each way to store real numbers, an encoding that reaches about so far from zero."""

every_real = pytest.mark.parametrize("real", REALS.values(), ids=REALS)


def graph_behind(outputs):
    """The graph that computes these tensors from whichever variables they read."""
    outputs = [outputs] if isinstance(outputs, Tensor) else outputs
    read = (x for node in ancestors(outputs, lambda x: False) for x in node.inputs)
    return graph_of(list(dict.fromkeys(x for x in read if x.producer is None and x.value is None)), outputs)


def assert_close(actual, expected, info, steps=1):
    """TOSA rounds halves upwards and CpuRef to even, so quantized results may be a step apart."""
    if not info.quantization:
        assert_same(actual, expected, 2e-3 if info.dtype == np.float16 else 1e-5)
        return
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(actual.astype(int), expected.astype(int), rtol=0, atol=steps)


def assert_matches(outputs, inputs, steps=1):
    """`inputs` is a list of arrays, or a random generator. Returns CpuRef's results."""
    graph = graph_behind(outputs)
    inputs = inputs if isinstance(inputs, list) else random_inputs(graph, inputs)
    with keeping_narrow_floats():
        results, expected = (run(graph, inputs, backend) for backend in ("TosaRef", "CpuRef"))
    for actual, wanted, tensor in zip(results, expected, graph.results, strict=True):
        assert_close(actual, wanted, tensor.info, steps)
    return expected


def operations(outputs):
    """The TOSA operations behind these tensors, without the constants."""
    return [value for value in lower(graph_behind(outputs)).values if value.inputs]
