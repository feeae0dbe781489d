import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.tflite_models import Subgraph, constant, model_of, tensor


def reducing(body, x, start, window, stride=None, dilation=None, spread=None, padding=None):
    """With no `start`, the initial value is an input too."""
    ones = [1] * x.ndim
    geometry = (window, stride or ones, spread or ones, dilation or ones, padding or [0, 0] * x.ndim)
    initial = tensor((), x.dtype) if start is None else constant(np.array(start, x.dtype))
    graph = Subgraph([tensor(x.shape, x.dtype), initial][: 2 if start is None else 1])
    options = schema.StablehloReduceWindowOptionsT(*geometry, 1)
    graph.add("STABLEHLO_REDUCE_WINDOW", graph.inputs[0], initial, options=options)
    inner = Subgraph([tensor((), x.dtype), tensor((), x.dtype)])
    inner.add(body, *inner.inputs)
    return model_of(graph, inner)


@pytest.mark.parametrize(
    ("body", "start", "geometry"),
    [
        ("MAXIMUM", -np.inf, {"window": [1, 2, 2], "stride": [1, 2, 2]}),
        ("STABLEHLO_MINIMUM", 0.5, {"window": [2, 2, 3], "dilation": [1, 2, 3], "padding": [0, 1, 2, 0, 1, 1]}),
        ("ADD", 1.5, {"window": [1, 3, 2], "stride": [2, 1, 3], "spread": [1, 2, 3], "padding": [1, 0, -1, 2, 0, -3]}),
        ("STABLEHLO_ADD", 0, {"window": [1, 1, 39], "padding": [0, 0, 0, 0, 38, 0]}),
        ("STABLEHLO_MULTIPLY", 2, {"window": [1, 1, 11], "stride": [1, 1, 4], "dilation": [1, 1, 2]}),
        ("ADD", None, {"window": [2, 2, 1], "padding": [1, 1, 0, 1, 0, 0]}),
    ],
)
def test_floats(body, start, geometry, agrees, floats):
    x = floats(3, 5, 39)
    agrees(reducing(body, x, start, **geometry), [[x, floats()][: 2 if start is None else 1]])


@pytest.mark.parametrize(("body", "start"), [("MAXIMUM", -128), ("ADD", 3)])
def test_integers(body, start, agrees, rng):
    x = rng.integers(-128, 128, (4, 9), np.int8)
    agrees(reducing(body, x, start, [2, 3], padding=[1, 0, 0, 2]), [[x]])


@pytest.mark.parametrize(("body", "start", "share"), [("LOGICAL_AND", True, 0.8), ("LOGICAL_OR", False, 0.2)])
def test_booleans(body, start, share, agrees, rng):
    x = rng.random((4, 9)) < share
    agrees(reducing(body, x, start, [2, 2], padding=[1, 0, 0, 2]), [[x]])


def test_the_form_with_its_geometry_as_inputs(agrees, floats):
    graph = Subgraph([x := tensor((5, 9))])
    options = schema.ReduceWindowOptionsT(schema.ReduceWindowFunction.ADD)
    graph.add("REDUCE_WINDOW", x, 0.5, *np.int64([[2, 3], [1, 2], [2, 1]]), options=options)
    agrees(graph, [[floats(5, 9)]])


def test_a_body_whose_order_would_matter_is_refused(load, floats):
    with pytest.raises(armnn.Error, match="reduces float32 by 'SUB'"):
        armnn.compile(load(reducing("SUB", floats(4), 0, [2])))
