"""Arm NN's rules on the types of convolution, fully connected and fill layers."""

import numpy as np
import pytest

import armnn
from armnn.core.errors import LayerError
from armnn.core.layers import Convolution2d, Fill, FullyConnected
from armnn.core.tensor import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT8, Encoding
from support.graphs import build, constant, graph_of, keeping_narrow_floats, quantized, random_constant, run, variable
from support.oracles import run_layer

WEIGHTED = pytest.mark.parametrize(("layer", "shape"), [(Convolution2d(), (1, 1, 1, 2)), (FullyConnected(), (1, 2))])


def reasons(x, y):
    with keeping_narrow_floats():
        (layer,) = armnn.check(graph_of(x, y), backends=["CpuRef"]).layers
    return layer.reasons["CpuRef"]


@WEIGHTED
@pytest.mark.parametrize(("dtype", "expected"), [(BFLOAT16, 256), (FLOAT32, 256.75)])
def test_bfloat16_sums_in_float32(layer, shape, dtype, expected):
    x, weights = np.array([256, 0.5], BFLOAT16).reshape(shape), constant(np.ones(shape), BFLOAT16)
    actual = run_layer(layer, x, weights, constant([0.25]), into=Encoding(dtype))
    assert (actual.dtype, actual.item()) == (dtype, expected)


@WEIGHTED
def test_any_other_output_of_bfloat16_is_refused(rng, layer, shape):
    x, weights = variable(shape, BFLOAT16), random_constant(rng, shape, BFLOAT16)
    rule = "a bfloat16 input needs a bfloat16 or float32 output"
    for into in (Encoding(FLOAT16), Encoding(FLOAT64), quantized(np.uint8, 1)):
        assert reasons(x, build.add(layer, x, weights, into=into)) == [f"the output is {into.dtype}, but {rule}"]
    with pytest.raises(LayerError, match=rule):
        build.add(layer, x, weights, into=Encoding(INT32))


@WEIGHTED
@pytest.mark.parametrize(
    ("source", "into"),
    [(FLOAT16, Encoding(FLOAT32)), (FLOAT32, Encoding(BFLOAT16)), (quantized(np.int8, 1), quantized(np.uint8, 1))],
)
def test_other_inputs_must_match_the_output(rng, layer, shape, source, into):
    x = variable(shape, source)
    (reason,) = reasons(x, build.add(layer, x, random_constant(rng, shape, source), into=into))
    assert reason.startswith(f"the input is {x.info.dtype} and the output {into.dtype}, but input and output types")


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16, INT32])
@pytest.mark.parametrize("is_constant", [False, True])
def test_fill_gives_fifteen_nines(dtype, is_constant):
    shape = np.int32([1, 1, 5, 3])
    actual = run_layer(Fill(9, (1, 1, 5, 3), Encoding(dtype)), constant(shape, INT32) if is_constant else shape)
    assert (actual.shape, actual.dtype, actual.ravel().tolist()) == ((1, 1, 5, 3), dtype, [9] * 15)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16, INT64, UINT8])
def test_fill_takes_only_an_int32_shape(dtype):
    x = variable((1,), dtype)
    y = build.add(Fill(9, (3,), Encoding(FLOAT32)), x)
    assert reasons(x, y) == [f"the shape tensor is {dtype}, but the shape tensor must be int32"]


def test_fill_refuses_other_outputs_and_another_shape():
    x = variable((1,), INT32)
    assert "float32, float16 or int32" in reasons(x, build.add(Fill(9, (3,), Encoding(INT64)), x))[0]
    with pytest.raises(armnn.Error, match=r"\[4\] was asked for"):
        run(graph_of(x, build.add(Fill(9, (3,), Encoding(INT32)), x)), [np.int32([4])], "CpuRef")
