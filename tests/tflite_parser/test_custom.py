"""Custom operators that LiteRT's Python package lacks."""

import pytest
from flatbuffers import flexbuffers

import armnn
from support.graphs import assert_same
from support.oracles import channels_first, channels_last, run_onnx
from support.tflite_models import applying, network_runs

POOLING = {"data_format": "NDHWC", "ksize": [1, 2, 3, 2, 1], "strides": [1, 1, 2, 2, 1]}


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
@pytest.mark.parametrize(("scheme", "auto_pad"), [("SAME", "SAME_UPPER"), ("VALID", "VALID")])
@pytest.mark.parametrize("kind", ["AveragePool3D", "MaxPool3D"])
def test_pooling_agrees_with_onnx_runtime(load, floats, kind, scheme, auto_pad, backend):
    x = floats(2, 3, 6, 5, 3)
    graph = load(applying(kind, x.shape, options=flexbuffers.Dumps(POOLING | {"padding": scheme})))
    expected = run_onnx(kind[:-2], channels_first(x), kernel_shape=[2, 3, 2], strides=[1, 2, 2], auto_pad=auto_pad)
    assert_same(network_runs(graph, [[x]], backend)[0][0], channels_last(expected))


def test_missing_option_is_named(load):
    with pytest.raises(armnn.Error, match="its option padding is missing"):
        load(applying("MaxPool3D", (1, 3, 6, 5, 3), options=flexbuffers.Dumps(POOLING)))
