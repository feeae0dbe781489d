"""What TosaRef refuses, and why. None of this needs tosa-tools."""

import sys

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.backends.tosa.rules import rules
from armnn.core.layers import BinaryOperation, PoolingAlgorithm, ReduceOperation, UnaryOperation
from armnn.core.tensor import BFLOAT16, INT32, INT64, Encoding
from support.graphs import build, constant, graph_of, quantized, variable

ADD = layers.ElementwiseBinary(BinaryOperation.ADD)
IMAGE, FILTER = variable([1, 40, 40, 2]), variable([3, 2, 2, 2])


@pytest.fixture(autouse=True)
def without_the_package(monkeypatch):
    for module in ("tosa_tools", "tosa_tools.tosa_serializer"):
        monkeypatch.setitem(sys.modules, module, None)


def reasons(layer, *inputs, into=None):
    return rules.reasons(build.add(layer, *inputs, into=into).producer)


def test_a_reason_names_the_operator_the_tensor_and_the_fault():
    x = variable([1] * 7, np.float64)
    assert reasons(ADD, x, x) == [
        "ADD's input1 is float64 (allowed: int32, int64, float16, float32), "
        "but every operand must have a type that TOSA lists for it",
        "ADD's input1 has rank 7 and its input2 has rank 7 and its output has rank 7, "
        "but TOSA's tensors have a rank of at most 6",
    ]


REFUSED = [
    ("ADD's input1 is bfloat16", ADD, [variable([2], BFLOAT16)] * 2),
    ("ADD's input2 is float64 (allowed: float32)", ADD, [variable([2]), variable([2], np.float64)]),
    ("TRANSPOSE's input1 is uint32", layers.Transpose((1, 0)), [variable([2, 3], np.uint32)]),
    ("CAST's output is int64 (allowed: int8, int16, int32, float16)", layers.Cast(Encoding(INT64)), [IMAGE]),
    ("REDUCE_PRODUCT's input is int32", layers.Reduce(ReduceOperation.PROD, (0,)), [variable([2], np.int32)]),
    ("MATMUL's A is int32", layers.BatchMatMul(), [variable([2, 2], np.int32)] * 2),
    ("RESHAPE's output has rank 7", layers.Reshape((1,) * 7), [variable([1])]),
    ("TILE's output has shape [536870912]", layers.Tile((2**29,)), [variable([1])]),
    ("an input has shape [0, 3]", layers.Concat(0), [variable([0, 3]), variable([2, 3])]),
    ("CONV2D's stride is [8193, 1] (allowed: 1 to 8192)", layers.Convolution2d(stride=(8193, 1)), [IMAGE, FILTER]),
    ("CONV2D's pad is [8193, 0, 0, 0]", layers.Convolution2d(padding=((8193, 0), (0, 0))), [IMAGE, FILTER]),
    (
        "CONV2D's weight has shape [3, 2, 2, 2]",
        layers.Convolution2d(dilation=(4097, 1)),
        [variable([1, 5000, 2, 2]), FILTER],
    ),
    (
        "TRANSPOSE_CONV2D's out_pad is [-2, 0, 0, 0]",
        layers.TransposeConvolution2d(padding=((2, 0), (0, 0))),
        [IMAGE, FILTER],
    ),
    (
        "MAX_POOL2D's pad is [2, 0, 0, 0]",
        layers.Pooling2d(PoolingAlgorithm.MAX, (2, 2), padding=((2, 0), (0, 0))),
        [IMAGE],
    ),
    (
        "AVG_POOL2D's kernel is [8193, 1]",
        layers.Pooling2d(PoolingAlgorithm.AVERAGE, (8193, 1)),
        [variable([1, 8193, 1, 1])],
    ),
    (
        "RESIZE's scale is [1, 20, 1, 1]",
        layers.Resize((2, 40), layers.ResizeMethod.BILINEAR),
        [variable(IMAGE.shape, quantized("i1", 1))],
    ),
    ("it pools with a dilation of [2, 1]", layers.Pooling2d(PoolingAlgorithm.MAX, (2, 2), dilation=(2, 1)), [IMAGE]),
    ("it is a transposed convolution with a dilation", layers.TransposeConvolution2d(dilation=(2, 2)), [IMAGE, FILTER]),
    ("it computes Atan of more than 8 bits", layers.ElementwiseUnary(UnaryOperation.ATAN), [IMAGE]),
    ("it computes FloorDiv of real numbers", layers.ElementwiseBinary(BinaryOperation.FLOOR_DIV), [IMAGE, IMAGE]),
    ("it reads index 40 of an axis of size 40", layers.Gather(1), [IMAGE, constant([0, 40], np.int32)]),
    ("there is no kernel for Pooling3d", layers.Pooling3d(PoolingAlgorithm.MAX, (1, 1, 1)), [variable([1] * 5)]),
    ("in its Reduce, REDUCE_MAX's input is float64", layers.LogSoftmax(0), [variable([2], np.float64)]),
]


@pytest.mark.parametrize(("reason", "layer", "inputs"), REFUSED, ids=[reason for reason, *_ in REFUSED])
def test_refusals(reason, layer, inputs):
    assert reasons(layer, *inputs)[0].startswith(reason)


@pytest.mark.parametrize(
    ("reason", "source", "weights"),
    [
        ("CONV2D's input_zp is 5 (allowed: 0, for all types but int8)", quantized(np.int16, 1, 5), np.int8),
        ("it takes exact sums over weights with several zero points", np.int8, quantized(np.int8, [1, 1], [0, 1], 0)),
        ("it takes exact sums that may not fit int32", np.int16, np.int16),
    ],
)
def test_exact_sums_are_never_approximated(reason, source, weights):
    (given,) = reasons(
        layers.FullyConnected(), variable([1, 4], source), variable([2, 4], weights), into=Encoding(INT32)
    )
    assert given.startswith(reason)


def test_the_limits_themselves_are_taken():
    assert not reasons(ADD, *[variable([1] * 6)] * 2)
    assert not reasons(layers.Convolution2d(stride=(8192, 1), padding=((0, 0), (8192, 0))), IMAGE, FILTER)
    assert not reasons(layers.Tile((2**29 - 1,)), variable([1]))


def test_without_the_package_the_next_backend_takes_over():
    x = variable([2])
    graph = graph_of(x, build.add(ADD, x, x))
    network = armnn.compile(graph, ["TosaRef", "CpuRef"])
    (layer,) = network.report.layers
    assert layer.backend == "CpuRef"
    assert layer.reasons["TosaRef"][0].endswith("pip install 'armnn-tools[tosa]'")
    assert network.run({"0": np.array([1, 2], np.float32)})["0"].tolist() == [2, 4]


def test_without_the_package_the_way_out_is_named(tmp_path):
    x = variable([2])
    graph = graph_of(x, build.add(ADD, x, x))
    with pytest.raises(armnn.Error, match=r"pip install 'armnn-tools\[tosa\]'"):
        armnn.compile(graph, ["TosaRef"])
    with pytest.raises(armnn.Error, match=r"pip install 'armnn-tools\[tosa\]'"):
        armnn.save(graph, tmp_path / "model.tosa")
    assert not list(tmp_path.iterdir())
