"""Models whose results hang on range, on rounding or on where a NaN goes. Every backend must get them right."""

import numpy as np
import pytest

import armnn
from armnn.core.backends.protocol import Options
from armnn.core.backends.registry import find_backends
from support.graphs import assert_same
from support.onnx_models import assert_matches, oracle, parsed, run, saved

HALF, SINGLE = np.float16, np.float32


@pytest.fixture(params=["CpuRef", "CpuAcc", "GpuAcc", "TosaRef"])
def backend(request):
    (found,) = find_backends([request.param], Options())
    if why := found.why_unavailable():
        pytest.skip(why)
    return request.param


@pytest.fixture
def result(tmp_path, backend):
    """The one output of a model on this backend."""
    return lambda model, **feeds: next(iter(run(saved(model, tmp_path), feeds, backend).values()))


NORMALIZATIONS = {
    "layer": """m = ReduceMean<axes=[-1]>(x) d = Sub(x, m) p = Pow(d, two) v = ReduceMean<axes=[-1]>(p)
        e = Add(v, small) s = Sqrt(e) y = Div(d, s)""",
    "rms": "p = Pow(x, two) v = ReduceMean<axes=[-1]>(p) e = Add(v, small) s = Sqrt(e) y = Div(x, s)",
    "length": "v = ReduceSumSquare<axes=[-1]>(x) s = Sqrt(v) y = Div(x, s)",
}


def normalization(kind, rng):
    """A model in float16, an input whose squares it cannot hold, and the exact result."""
    model = parsed(f"f (float16[3,64] x) => (y) {{ {NORMALIZATIONS[kind]} }}", 13, two=HALF(2), small=HALF(1e-5))
    x = rng.normal(0, 200, (3, 64)).astype(HALF)
    centred = x - x.mean(1, float, keepdims=True) * (kind == "layer")
    return model, x, HALF(centred / np.sqrt((centred**2).sum(1, keepdims=True) / (1 if kind == "length" else 64)))


@pytest.mark.parametrize("kind", NORMALIZATIONS)
def test_a_float16_normalization_that_is_spelled_out(result, rng, kind):
    model, x, expected = normalization(kind, rng)
    assert_same(result(model, x=x), expected, 1e-3)


@pytest.mark.parametrize("kind", NORMALIZATIONS)
def test_the_turbo_mode_keeps_squares_in_float32(tmp_path, rng, kind):
    model, x, expected = normalization(kind, rng)
    network = armnn.compile(armnn.load(saved(model, tmp_path)), ["CpuAcc"], fp16_turbo_mode=True)
    assert_same(network.run({"x": x})["y"], expected, 4e-3)


def test_a_cast_to_float16_rounds_and_a_layer_does_not(result):
    text = "f (float[2] x) => (y) { h = Cast<to=10>(x) a = Add(h, large) y = Sub(a, large) }"
    y = result(parsed(text, large=HALF(4096)), x=SINGLE([1.0001, 0.3]))
    assert_same(y, HALF(SINGLE(HALF([1, 0.3])) + SINGLE(4096) - SINGLE(4096)), 0)


def test_a_division_is_not_folded_into_weights(result):
    text = "f (float[4,1] x) => (y) { a = Gemm(x, w) b = Div(a, k) y = Floor(b) }"
    y = result(parsed(text, w=[[1.0]], k=41.0), x=SINGLE([[41], [82], [123], [164]]))
    assert y.ravel().tolist() == [1, 2, 3, 4]


def test_a_count_is_scaled_after_it_is_summed(result):
    text = "f (float[41,40] x) => (y) { a = MatMul(x, w) y = Mul(a, k) }"
    y = result(parsed(text, w=np.ones((40, 1), SINGLE), k=0.1), x=np.tri(41, 40, -1, SINGLE))
    np.testing.assert_array_equal(y.ravel(), np.arange(41, dtype=SINGLE) * SINGLE(0.1))


def test_a_mean_of_equal_numbers_is_that_number(result):
    x = np.arange(1, 9, dtype=SINGLE)[:, None].repeat(41, 1)
    y = result(parsed("f (float[8,41] x) => (y) { y = ReduceMean<axes=[1]>(x) }", 13), x=x)
    np.testing.assert_array_equal(y, x[:, :1])


def test_rounding_by_a_large_number_is_kept(result):
    text = "f (float[3,1] x) => (y) { a = MatMul(x, w) b = Add(a, k) y = Sub(b, k) }"
    y = result(parsed(text, w=[[1.0]], k=1.5 * 2**23), x=SINGLE([[0.3], [1.7], [-2.5]]))
    assert y.ravel().tolist() == [0, 2, -2]


@pytest.mark.parametrize("attributes", ["strides=[2,2]", "strides=[4,1], pads=[1,0,0,1]"])
def test_a_transposed_convolution_spreads_a_nan_only_over_its_taps(tmp_path, rng, backend, attributes):
    model = parsed(
        f"f (float[1,2,4,4] x) => (y) {{ y = ConvTranspose<{attributes}>(x, w) }}",
        w=rng.normal(size=(2, 3, 3, 3)).tolist(),
    )
    x = rng.normal(size=(1, 2, 4, 4)).astype(SINGLE)
    x[0, 0, 1, 1], x[0, 1, 3, 3] = np.nan, np.inf
    assert_matches(model, {"x": x}, tmp_path, backend)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("attributes", "sizes"),
    [
        ('coordinate_transformation_mode="asymmetric"', [1, 1, 16, 16]),
        ('coordinate_transformation_mode="asymmetric"', [1, 2, 16, 8]),
        ("antialias=1", [1, 1, 2, 2]),
    ],
    ids=["layer", "three axes", "many taps"],
)
def test_a_linear_resize_spreads_a_pixel_only_where_it_has_weight(tmp_path, result, attributes, sizes, value):
    model = parsed(f'f (float[1,1,8,8] x) => (y) {{ y = Resize<mode="linear", {attributes}>(x, , , s) }}', s=sizes)
    pixel = np.zeros((1, 1, 8, 8), SINGLE)
    pixel[0, 0, 1, 1] = 1
    (weights,) = oracle(saved(model, tmp_path), {"x": pixel})
    y = result(model, x=np.where(pixel, SINGLE(value), SINGLE(3)))
    np.testing.assert_allclose(y, np.where(weights, value, 3), rtol=1e-6)


def test_a_sample_outside_the_image_does_not_read_its_border(result):
    model = parsed("f (float[1,1,2,2] x, float[1,1,2,2] grid) => (y) { y = GridSample(x, grid) }")
    y = result(model, x=SINGLE([[[[np.nan, 1], [2, 3]]]]), grid=SINGLE([[[[-3, -3], [0.5, 0.5]]]]))
    assert y.ravel().tolist() == [0, 3]
