"""Quantized operators against ONNX Runtime, alone and as its own quantizer and optimizer write them."""

from itertools import product

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

import armnn
from armnn.core.layers import BlockFullyConnected
from armnn.parsers.onnx.operators.gguf import FORMATS
from support.graphs import kinds
from support.onnx_models import assert_matches, case, fed, microsoft, parsed, run, saved, weights

U8, I8 = np.uint8, np.int8
X, BYTES, IMAGE = fed(3, 8), fed(2, 5, 8, dtype=U8), fed(2, 4, 6, 6, dtype=U8)
IN, OUT, WIDE = (0.021, U8(120)), (0.033, U8(131)), (0.11, U8(125))
"""A scale and a zero point."""


def signed(*shape):
    """Seven bits, since ONNX Runtime's sums saturate at eight on a processor without a dot product."""
    return weights(*shape, dtype=I8, within=(-63, 63))


def scales(*shape):
    return weights(*shape, within=(0.005, 0.02))


CONVERSIONS = [
    *(case("QuantizeLinear", X, 0.013, dtype(3)) for dtype in (U8, I8, np.int16, np.uint16)),
    case("QuantizeLinear", [0.5, 1.5, 2.5, -0.5, 1e9], 1.0, opset=10),
    case("QuantizeLinear", X, scales(3), signed(3), axis=0),
    case("QuantizeLinear", X, fed(within=(0.01, 0.02)), fed(dtype=U8)),
    case("QuantizeLinear", X, scales(3, 3), signed(3, 3), axis=1, block_size=3),
    case("QuantizeLinear", X, 0.02, output_dtype=TensorProto.INT8),
    case("DequantizeLinear", BYTES, *IN),
    case("DequantizeLinear", BYTES, scales(8), weights(8, dtype=U8), axis=-1),
    case("DequantizeLinear", BYTES, fed(5), fed(5, dtype=U8)),
    case("DequantizeLinear", weights(4, dtype=np.int32), [0.5, 0.0, -1.0, 2.0], axis=0),
    case("DequantizeLinear", np.arange(-8, 8).reshape(2, 8).astype(ml_dtypes.int4), scales(2, 2), block_size=4),
    case("DequantizeLinear", np.linspace(-3, 3, 7).astype(ml_dtypes.float8_e4m3fn), 0.5),
    *(case("DynamicQuantizeLinear", x, outputs=3) for x in (X, fed(9, within=(1, 2)), [0.0, 0.0])),
]

PRODUCTS = [
    case("MatMulInteger", BYTES, signed(8, 6)),
    case("MatMulInteger", BYTES, weights(8, 6, dtype=U8), U8(7), weights(6, dtype=U8)),
    case("MatMulInteger", BYTES, signed(8, 6), fed(dtype=U8), I8(2)),
    case("MatMulInteger", BYTES, fed(2, 8, 3, dtype=U8), fed(dtype=U8), fed(dtype=U8)),
    case("ConvInteger", IMAGE, weights(3, 4, 3, 3, dtype=U8), fed(dtype=U8), U8(100), pads=[1, 2, 1, 0]),
    case("ConvInteger", IMAGE, weights(4, 1, 3, 3, dtype=U8), U8(9), fed(dtype=U8), group=4, strides=[2, 2]),
    case("QLinearMatMul", BYTES, *IN, signed(8, 6), scales(6), np.zeros(6, I8), *OUT, steps=1),
    case("QLinearMatMul", BYTES, *IN, fed(2, 8, 6, dtype=U8), *IN, *WIDE, steps=1),
    case("QLinearMatMul", BYTES, fed(within=(0.01, 0.02)), U8(128), signed(8, 6), 0.01, I8(0), *OUT, steps=1),
    *(
        case(
            "QLinearConv",
            IMAGE,
            *IN,
            signed(8, depth, 3, 3),
            scales(8),
            np.zeros(8, I8),
            *WIDE,
            weights(8, dtype=np.int32),
            group=4 // depth,
            pads=[1] * 4,
            steps=1,
        )
        for depth in (1, 2, 4)
    ),
    case(
        "QLinearConv",
        fed(1, 4, 9, dtype=U8),
        *IN,
        signed(3, 4, 2),
        0.01,
        I8(0),
        fed(within=(0.03, 0.04)),
        U8(128),
        weights(3, dtype=np.int32),
        steps=1,
    ),
    microsoft("QLinearConv", IMAGE, *IN, signed(5, 6, 2, 2), 0.01, I8(0), *WIDE, channels_last=1, steps=1),
    microsoft(
        "QGemm",
        fed(5, 8, dtype=U8),
        *IN,
        signed(6, 8),
        scales(6),
        np.zeros(6, I8),
        weights(6, dtype=np.int32),
        *OUT,
        transB=1,
        alpha=0.5,
        steps=1,
    ),
    microsoft("QGemm", fed(8, 5, dtype=U8), *IN, signed(8, 6), 0.01, I8(1), weights(5, 1, dtype=np.int32), transA=1),
    microsoft(
        "MatMulIntegerToFloat", BYTES, signed(8, 6), fed(1), scales(6), fed(1, dtype=U8), np.zeros(6, I8), weights(6)
    ),
    microsoft("DynamicQuantizeMatMul", X, signed(8, 6), scales(6), None, weights(6)),
    *(
        microsoft("MatMulBnb4", fed(3, 9), weights(32, dtype=U8), scales(4), K=9, N=7, block_size=16, quant_type=book)
        for book in (0, 1)
    ),
    microsoft("MatMulNBits", fed(3, 40), weights(5, 3, 8, dtype=U8), scales(5, 3), K=40, N=5, bits=4, block_size=16),
    microsoft(
        "MatMulNBits",
        fed(3, 40),
        weights(5, 3, 8, dtype=U8),
        scales(15),
        weights(10, dtype=U8),
        None,
        weights(5),
        K=40,
        N=5,
        bits=4,
        block_size=16,
    ),
    microsoft(
        "GatherBlockQuantized",
        weights(5, 16, dtype=U8),
        fed(3, dtype=np.int64, within=(0, 4)),
        scales(5, 2),
        block_size=16,
    ),
    microsoft(
        "GatherBlockQuantized",
        (np.arange(160).reshape(5, 32) % 13).astype(ml_dtypes.uint4),
        [4, 1],
        scales(5, 2),
        block_size=16,
    ),
]

OTHERS = [
    *(microsoft(kind, BYTES, *IN, fed(8, dtype=U8), *IN, *OUT, steps=1) for kind in ("QLinearAdd", "QLinearMul")),
    microsoft("QLinearSigmoid", BYTES, *IN, 1 / 256, U8(0), steps=1),
    microsoft("QLinearLeakyRelu", BYTES, *IN, *OUT, alpha=0.2, steps=1),
    microsoft("QLinearConcat", *OUT, BYTES, *IN, BYTES, *OUT, axis=1, steps=1),
    microsoft("QLinearWhere", fed(8, dtype=np.bool_), BYTES, *IN, BYTES, *WIDE, *OUT, steps=1),
    *(
        microsoft("QLinearGlobalAveragePool", IMAGE, *IN, 0.005, U8(128), channels_last=last, steps=1)
        for last in (0, 1)
    ),
    *(
        microsoft(
            "QLinearAveragePool", IMAGE, *IN, *OUT, kernel_shape=[3, 3], pads=[1] * 4, channels_last=last, steps=1
        )
        for last in (0, 1)
    ),
]


@pytest.mark.parametrize("example", [*CONVERSIONS, *PRODUCTS, *OTHERS], ids=str)
def test_matches_onnx_runtime(example, rng, tmp_path, backend):
    example.check(rng, tmp_path, backend)


def n_bits(bits=4, blocks=2, zero_points=None, **others):
    codes = weights(20, 2, 4 * bits, dtype=U8)
    settings = {"K": 64, "N": 20, "bits": bits, "block_size": 32, **others}
    return microsoft("MatMulNBits", fed(3, 64), codes, scales(20, blocks), zero_points, **settings)


@pytest.mark.parametrize("accuracy_level", [0, 4])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_block_weights_stay_narrow(bits, accuracy_level, rng, tmp_path, backend):
    zero_points = weights(20, -(-2 * bits // 8), dtype=U8)
    example = n_bits(bits, 2, zero_points, accuracy_level=accuracy_level, tolerance=0.02 if accuracy_level else 1e-5)
    example.check(rng, tmp_path, backend)
    (node,) = armnn.optimize(armnn.load(saved(example.build(rng)[0], tmp_path))).nodes
    assert node.layer == BlockFullyConnected(bits, 32, rounds_input=accuracy_level == 4)


def test_blocked_weights_of_a_product_are_saved_at_their_own_size(rng, tmp_path, backend):
    text = """g (float[3, 256] x) => (float[3, 128] y) {
        w = DequantizeLinear<axis = 0, block_size = 64>(codes, s)   y = MatMul(x, w)
    }"""
    codes = rng.integers(-8, 8, (256, 128)).astype(ml_dtypes.int4)
    model = parsed(text, codes=codes, s=scales(4, 128).draw(rng))
    feeds = {"x": fed(3, 256).draw(rng)}
    assert_matches(model, feeds, tmp_path, backend)
    graph = armnn.optimize(armnn.load(path := saved(model, tmp_path)))
    assert list(kinds(graph)) == ["BlockFullyConnected"]
    armnn.save(graph, small := tmp_path / "small.armnn")
    assert small.stat().st_size < 0.65 * codes.size
    np.testing.assert_array_equal(run(small, feeds, backend)["y"], run(path, feeds, backend)["y"])


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (n_bits(block_size=0), "blocks of 0 do not fit"),
        (n_bits(block_size=16), r"scales are float32\[20, 2\], but .* call for \[20, 4\]"),
        (n_bits(blocks=3), r"scales are float32\[20, 3\]"),
        (n_bits(K=60), r"K = 60 .* an input of \[3, 64\]"),
        (n_bits(N=21), r"weights are uint8\[20, 2, 16\]"),
        (n_bits(zero_points=weights(7, dtype=U8)), r"zero points are uint8\[7\]"),
        (n_bits(bits=3), "3 bits in uint8, but must be 2, 4 or 8"),
    ],
)
def test_blocks_that_do_not_fit_are_refused(example, message, rng, tmp_path):
    model, feeds = example.build(rng)
    with pytest.raises(armnn.Error, match=message):
        run(saved(model, tmp_path), feeds, "CpuRef")


def test_activations_in_four_bits(rng, tmp_path, backend):
    text = "g (float[64] x) => (float[64] y) { q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }"
    assert_matches(parsed(text, s=0.1, z=np.array(2, ml_dtypes.int4)), {"x": fed(64).draw(rng)}, tmp_path, backend)


@pytest.mark.skipif(not onnx.defs.has("DequantizePacked"), reason="the operator is newer than this onnx")
@pytest.mark.parametrize("name", FORMATS)
def test_gguf_blocks_match_the_standard(name, rng, tmp_path):
    values, size, _ = FORMATS[name]
    payload = weights(6 * size, dtype=U8)
    model, _ = case("DequantizePacked", payload, opset=29, format=name, shape=[3, 2 * values]).build(rng)
    with np.errstate(all="ignore"):  # Random bytes make some scales infinite.
        (expected,) = ReferenceEvaluator(model).run(None, {})
    np.testing.assert_array_equal(run(saved(model, tmp_path), {}, "CpuRef")["y0"], expected, strict=True)


def classifier(rng):
    """Each operator in it has a quantized or fused form in ONNX Runtime."""
    text = """g (float[4, 3, 12, 12] x) => (float[4, 10] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)   b = Relu(a)
        c = Conv<pads = [1, 1, 1, 1], group = 8>(b, w2)   d = LeakyRelu(c)   e = Add(b, d)
        f = Sigmoid(e)   g = Mul(e, f)   h = Concat<axis = 1>(g, b)
        i = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(h)   j = MaxPool<kernel_shape = [2, 2]>(i)
        k = GlobalAveragePool(j)   l = Flatten(k)   m = Gemm<transB = 1>(l, w3, b3)   n = Relu(m)
        o = MatMul(n, w4)   y = Softmax(o)
    }"""
    shapes = {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (8, 1, 3, 3), "w3": (12, 16), "b3": (12,), "w4": (12, 10)}
    return parsed(text, opset=17, **{name: 0.3 * fed(*shape).draw(rng) for name, shape in shapes.items()})


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.pending = [feeds]

    def get_next(self):
        return self.pending.pop() if self.pending else None


@pytest.mark.parametrize(
    ("form", "activations", "per_channel"),
    list(
        product(quantization.QuantFormat, (quantization.QuantType.QUInt8, quantization.QuantType.QInt8), (False, True))
    ),
)
def test_statically_quantized_model(form, activations, per_channel, rng, tmp_path, backend):
    feeds, path = {"x": fed(4, 3, 12, 12).draw(rng)}, tmp_path / "quantized.onnx"
    options = {"quant_format": form, "activation_type": activations, "per_channel": per_channel, "reduce_range": True}
    quantization.quantize_static(saved(classifier(rng), tmp_path), path, Calibration(feeds), **options)
    assert_matches(path, feeds, tmp_path, backend, tolerance=0.03)


def test_dynamically_quantized_model(rng, tmp_path, backend):
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(saved(classifier(rng), tmp_path), path, weight_type=quantization.QuantType.QUInt8)
    assert {"ConvInteger", "MatMulInteger"} <= {node.op_type for node in onnx.load(path).graph.node}
    assert_matches(path, {"x": fed(4, 3, 12, 12).draw(rng)}, tmp_path, backend, tolerance=0.01)


def test_optimized_model(rng, tmp_path, backend):
    options, path = onnxruntime.SessionOptions(), tmp_path / "optimized.onnx"
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(saved(classifier(rng), tmp_path), options)
    assert {"FusedConv", "FusedGemm"} <= {node.op_type for node in onnx.load(path).graph.node}
    assert_matches(path, {"x": fed(4, 3, 12, 12).draw(rng)}, tmp_path, backend)


def test_constant_scales_give_one_quantized_layer(rng, tmp_path):
    example = case("QLinearConv", IMAGE, *IN, signed(8, 4, 3, 3), scales(8), np.zeros(8, I8), *OUT)
    graph = armnn.load(saved(example.build(rng)[0], tmp_path))
    assert set(kinds(graph)) == {"Cast", "Transpose", "Convolution2d"}
