"""Convolutional models whose height and width vary: one variant serves odd and even sizes alike."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.graphs import quantized
from support.onnx_models import oracle, parsed, saved
from support.open_sizes import assert_one_variant_serves, variant_count
from support.tflite_models import Subgraph, assert_runs_agree, constant, litert_runs, packed, tensor

SIZES = [(20, 31), (21, 30), (9, 9), (16, 16), (7, 70), (45, 8)]

SEGMENTER = """segmenter (float[1, 3, height, width] x) => (classes, scores, summary, coarse) {
    mirrored = Pad <mode = "reflect"> (x, pads)
    stem = Conv <strides = [2, 2], auto_pad = "SAME_UPPER"> (mirrored, first)
    active = Relu(stem)
    pooled = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (active)
    smooth = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (pooled)
    summary = GlobalAveragePool(smooth)
    gated = Mul(smooth, summary)
    coarse = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (gated, "", twice)
    finer = ConvTranspose <strides = [2, 2]> (coarse, second)
    image = Shape <start = 2> (x)
    sizes = Concat <axis = 0> (channels, image)
    scores = Resize <mode = "linear"> (finer, "", "", sizes)
    classes = ArgMax <axis = 1> (scores)
}"""


def test_an_onnx_segmenter(tmp_path, rng):
    weights = {"first": rng.standard_normal((8, 3, 3, 3), "f4"), "second": rng.standard_normal((8, 4, 2, 2), "f4")}
    operands = {"pads": [0, 0, 2, 1, 0, 0, 1, 2], "twice": [1.0, 1, 2, 2], "channels": [1, 4]}
    path = saved(parsed(SEGMENTER, **weights, **operands), tmp_path)
    runs = [{"x": rng.normal(size=(1, 3, *size)).astype(np.float32)} for size in SIZES]
    assert_one_variant_serves(path, runs, lambda feeds: oracle(path, feeds), "CpuAcc")


@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_tflite_classifier_with_same_padding(tmp_path, rng, is_quantized):
    def stored(scale):
        return quantized(np.int8, scale) if is_quantized else np.float32

    def random(shape, scale):
        values = rng.integers(-100, 100, shape, np.int8)
        return values if is_quantized else (values * scale).astype(np.float32)

    def weighted(kind, x, shape, options, scale):
        weights = constant(random(shape, 0.002), stored(0.002) if is_quantized else None)
        bias = constant(np.zeros(8, np.int32), quantized(np.int32, scale * 0.002)) if is_quantized else [0.0] * 8
        return graph.add(kind, x, weights, bias, options=options, into=tensor((), stored(0.02)))

    halving = {"padding": schema.Padding.SAME, "strideH": 2, "strideW": 2}
    graph = Subgraph([x := tensor((1, 1, 1, 3), stored(0.02), "x", shapeSignature=[1, -1, -1, 3])])
    x = weighted("CONV_2D", x, (8, 3, 3, 3), schema.Conv2DOptionsT(**halving), 0.02)
    x = weighted(
        "DEPTHWISE_CONV_2D", x, (1, 5, 5, 8), schema.DepthwiseConv2DOptionsT(depthMultiplier=1, **halving), 0.02
    )
    window = schema.Pool2DOptionsT(filterHeight=3, filterWidth=3, **halving)
    pooled = [graph.add(kind, x, options=window) for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D")]
    content = packed(graph.giving(*pooled, graph.add("MEAN", x, [1, 2], options=schema.ReducerOptionsT())))
    (path := tmp_path / "model.tflite").write_bytes(content)

    network = armnn.compile(armnn.load(path), ["CpuAcc"])
    for size in SIZES:
        image = random((1, *size, 3), 0.02)
        assert_runs_agree([network.run({"x": image}).values()], litert_runs(content, [[image]]), steps=2)
    assert variant_count(network) == 1
