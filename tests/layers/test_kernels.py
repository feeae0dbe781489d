"""CpuRef's kernels, held to ONNX Runtime and LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from armnn.core import layers as L
from armnn.core.errors import InputError
from armnn.core.graph import Tensor
from armnn.core.tensor import BFLOAT16, FLOAT16, INT32, INT64, Encoding
from support.graphs import assert_same, constant, is_mostly_saturated, quantized, random_array, variable
from support.oracles import channels_first, channels_last, run_layer, run_litert, run_onnx


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("function", "operator", "attributes"),
    [
        ("LEAKY_RELU", "LeakyRelu", {"alpha": 0.3}),
        ("ELU", "Elu", {"alpha": 0.3}),
        ("SIGMOID", "Sigmoid", {}),
        ("TANH", "Tanh", {}),
        ("SOFT_RELU", "Softplus", {}),
        ("HARD_SWISH", "HardSwish", {}),
        ("GELU", "Gelu", {}),
        ("GELU_TANH", "Gelu", {"approximate": "tanh"}),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, FLOAT16, BFLOAT16])
def test_activations(function, operator, attributes, dtype):
    x, layer = np.linspace(-9, 9, 61).astype(dtype), L.Activation(L.ActivationFunction[function], 0.3)
    expected = run_onnx(operator, np.float32(x), **attributes).astype(dtype)
    assert_same(run_layer(layer, x), expected, 1e-6 if dtype is np.float32 else 1e-3)


@pytest.mark.parametrize("operation", [op for op in L.UnaryOperation if op.name not in ("RSQRT", "LOGICAL_NOT")])
def test_unary(operation):
    x = np.arange(-10, 11, dtype=np.float32) / 4
    assert_same(run_layer(L.ElementwiseUnary(operation), x), run_onnx(operation.value, x))


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("DIV", [-3, -3, 0, -(2**63), 2**61]),
        ("FLOOR_DIV", [-4, -4, 0, -(2**63), 2**61]),
        ("FLOOR_MOD", [1, -1, 0, 0, 1]),
        ("TRUNCATE_MOD", [-1, 1, 0, 0, 1]),
        ("POWER", [49, 0, 1, 0, 1 - 2**63]),
        ("SHIFT_RIGHT", [-2, 0, 5, -1, 2**60]),
    ],
)
def test_int64_is_exact_and_never_traps(operation, expected):
    x, y = np.array([-7, 7, 5, -(2**63), 2**62 + 1]), np.array([2, -2, 0, -1, 2])
    assert run_layer(L.ElementwiseBinary(L.BinaryOperation[operation]), x, y).tolist() == expected


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64])
def test_cast_saturates(dtype):
    actual = run_layer(L.Cast(Encoding(np.dtype(dtype))), np.float32([-1e30, 1e30, np.inf, np.nan, 2.9]))
    assert actual.tolist() == [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max, 0, 2]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_quantization_along_an_axis(rng, dtype):
    scales, zero_points = np.float32([0.5, 0.01, 2]), np.array([1, 0, 100], dtype)
    x, encoding = np.round(normal(rng, 4, 3, 5) * 40) / 4, quantized(dtype, scales, zero_points, 1)
    stored = run_layer(L.Quantize(encoding), x)
    assert_same(stored, run_onnx("QuantizeLinear", x, scales, zero_points))
    assert_same(
        run_layer(L.Dequantize(), (stored, encoding)), run_onnx("DequantizeLinear", stored, scales, zero_points)
    )


def sliding_attributes(layer):
    pads = np.transpose(layer.padding).ravel().tolist()
    return {"strides": layer.stride, "dilations": layer.dilation, "pads": pads}


@pytest.mark.parametrize(
    "layer",
    [
        L.Convolution2d(stride=(2, 3), dilation=(2, 1), padding=((5, 0), (1, 2)), groups=2),
        L.Convolution3d(stride=(1, 2, 1), dilation=(1, 1, 2), padding=((1, 0), (0, 1), (2, 2)), groups=1),
    ],
)
def test_convolution(rng, layer):
    x, bias = normal(rng, 2, *(5, 6, 7)[: layer.dimensions], 4), normal(rng, 6)
    weights = normal(rng, 6, *(3, 2, 3)[: layer.dimensions], 4 // layer.groups)
    attributes = sliding_attributes(layer) | {"group": layer.groups}
    expected = run_onnx("Conv", channels_first(x), channels_first(weights), bias, **attributes)
    assert_same(run_layer(layer, x, weights, bias), channels_last(expected))


def test_depthwise_with_a_multiplier(rng):
    layer = L.DepthwiseConvolution2d(stride=(2, 1), dilation=(1, 2), padding=((1, 1), (0, 3)))
    x, weights = normal(rng, 2, 5, 6, 3), normal(rng, 1, 3, 2, 6)
    expected = run_onnx("Conv", channels_first(x), weights.transpose(3, 0, 1, 2), group=3, **sliding_attributes(layer))
    assert_same(run_layer(layer, x, weights), channels_last(expected))


def test_transpose_convolution_cropped_and_widened(rng):
    layer = L.TransposeConvolution2d(stride=(3, 2), dilation=(1, 2), padding=((1, -2), (0, 1)))
    x, weights, bias = normal(rng, 2, 3, 4, 5), normal(rng, 2, 2, 3, 5), normal(rng, 2)
    attributes = sliding_attributes(layer) | {"pads": [1, 0, 0, 1], "output_padding": [2, 0]}
    expected = run_onnx("ConvTranspose", channels_first(x), weights.transpose(3, 0, 1, 2), bias, **attributes)
    assert_same(run_layer(layer, x, weights, bias), channels_last(expected))


@pytest.mark.parametrize(("dtype", "bias_type", "zero_point"), [(np.int8, INT32, -7), (np.int16, INT64, 0)])
def test_quantized_convolution_with_scales_per_channel(rng, dtype, bias_type, zero_point):
    x, into = variable((1, 5, 5, 9), quantized(dtype, 0.02, zero_point)), quantized(dtype, 0.3, -zero_point)
    scales = rng.uniform(0.005, 0.01, 4)
    weights = Tensor.constant(
        rng.integers(-127, 128, (4, 3, 3, 9), np.int8), quantized(np.int8, scales, 0, 0).quantization
    )
    bias, array = rng.integers(-9999, 9999, 4, bias_type), random_array(rng, x.info)
    inputs = [x, weights, Tensor.constant(bias, quantized(bias_type, scales * 0.02, 0, 0).quantization)]
    options = schema.Conv2DOptionsT(schema.Padding.SAME, 1, 1)
    expected = run_litert("CONV_2D", inputs, [array], [variable((1, 5, 5, 4), into)], options)

    layer = L.Convolution2d(padding=((1, 1), (1, 1)))
    actual = run_layer(layer, (array, x.info.encoding), weights, Tensor.constant(bias), into=into)

    assert not is_mostly_saturated(expected)
    np.testing.assert_allclose(actual.astype(int), expected, atol=1)


def test_a_plain_int32_output_is_the_exact_sum(rng):
    x, y = rng.integers(0, 256, (2, 3, 900), np.uint8), rng.integers(0, 256, (900, 4), np.uint8)
    operands = (x, quantized(np.uint8, 0.5, 3)), (y, quantized(np.uint8, 0.25, 250))
    expected = run_onnx("MatMulInteger", x, y, np.uint8(3), np.uint8(250))
    assert_same(run_layer(L.BatchMatMul(), *operands, into=Encoding(INT32)), expected)


@pytest.mark.parametrize("depth", [255, 256, 259, 1001])
def test_the_largest_sums_lose_no_bit(depth):
    x = np.full((1, depth), 255, np.uint8)
    assert run_layer(L.FullyConnected(), x, x, into=Encoding(INT32)) == 255 * 255 * depth


@pytest.mark.parametrize("operation", L.ReduceOperation)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_reduce(rng, operation, dtype):
    x = rng.integers(-5, 6, (2, 3, 4)).astype(dtype)
    expected = run_onnx(f"Reduce{operation.value}", x, np.array([0, 2]), keepdims=0)
    assert_same(run_layer(L.Reduce(operation, (0, 2)), x), expected)


@pytest.mark.parametrize(("operation", "identity"), [("SUM", 0), ("PROD", 1), ("MAX", -np.inf), ("MIN", np.inf)])
def test_reducing_nothing_gives_the_identity(operation, identity):
    assert run_layer(L.Reduce(L.ReduceOperation[operation], (0,)), np.zeros(0, FLOAT16)) == identity


@pytest.mark.parametrize(("dtype", "scale", "zero_point"), [(np.uint8, 2**-8, 0), (np.int8, 2**-8, -128)])
def test_quantized_softmax(rng, dtype, scale, zero_point):
    x, into = variable((6, 11), quantized(dtype, 0.03, 5)), quantized(dtype, scale, zero_point)
    array = random_array(rng, x.info)
    expected = run_litert("SOFTMAX", [x], [array], [variable(x.shape, into)], schema.SoftmaxOptionsT(1.5))
    actual = run_layer(L.Softmax(1, 1.5), (array, x.info.encoding), into=into)
    np.testing.assert_allclose(actual.astype(int), expected, atol=1)


@pytest.mark.parametrize("method", L.ResizeMethod)
@pytest.mark.parametrize("placing", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
@pytest.mark.parametrize("size", [(9, 3), (1, 14)])
def test_resize(rng, method, placing, size):
    x, array = variable((2, 4, 7, 3)), normal(rng, 2, 4, 7, 3)
    operator = "RESIZE_BILINEAR" if method is L.ResizeMethod.BILINEAR else "RESIZE_NEAREST_NEIGHBOR"
    options = getattr(schema, f"Resize{method.value}OptionsT")(**placing)
    expected = run_litert(operator, [x, constant(size, INT32)], [array], [variable((2, *size, 3))], options)
    assert_same(run_layer(L.Resize(size, method, options.alignCorners, options.halfPixelCenters), array), expected)


def test_resize_reads_inside_an_axis_longer_than_float32_counts():
    length = 2**24 + 4
    low, high, _ = L.Resize((1, 2), L.ResizeMethod.BILINEAR, align_corners=True).samples(length, 2)
    assert low[-1] == high[-1] == length - 1


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(rng, mode):
    x, layer = normal(rng, 3, 4), L.Pad(((2, 0), (1, 3)), 1.5, L.PaddingMode[mode.upper()])
    assert_same(run_layer(layer, x), run_onnx("Pad", x, np.array([2, 1, 0, 3]), np.float32(1.5), mode=mode))


@pytest.mark.parametrize(
    ("layer", "operator", "attributes"),
    [
        (L.Gather(1), "Gather", {"axis": 1}),
        (L.GatherNd(1), "GatherND", {"batch_dims": 1}),
        (L.GatherElements(1), "GatherElements", {"axis": 1}),
    ],
)
def test_gathering(rng, layer, operator, attributes):
    x, indices = normal(rng, 2, 3, 3), rng.integers(-3, 3, (2, 4, 2))
    assert_same(run_layer(layer, x, indices), run_onnx(operator, x, indices, **attributes))
    indices[1, 2, 0] = -4
    with pytest.raises(InputError, match="the index -4 is outside an axis of size 3"):
        run_layer(layer, x, indices)


@pytest.mark.parametrize(("parts", "inverse"), [(1, False), (2, False), (2, True)])
def test_fourier_transform(rng, parts, inverse):
    x = normal(rng, 2, 6, 3, parts)
    expected = run_onnx("DFT", x, None, np.array(1), inverse=inverse)
    assert_same(run_layer(L.FourierTransform(1, inverse), x), expected)
    assert_same(run_layer(L.FourierTransform(1, inverse, one_sided=True), x), expected[:, :4])


def test_complex_numbers_as_pairs():
    numbers, pairs = np.complex64([1 + 2j, complex(-3, np.inf)]), np.float32([[1, 2], [-3, np.inf]])
    assert_same(run_layer(L.SplitComplex(), numbers), pairs)
    assert_same(run_layer(L.JoinComplex(), pairs), numbers)
