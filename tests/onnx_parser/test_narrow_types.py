"""Float8 and its kin as activations, which are held in float32."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

import armnn
from support.onnx_models import assert_matches, parsed, run, saved

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


def hard_values(dtype):
    """Each value of the type, the halves between them, their neighbours in float32, and what lies beyond."""
    values = np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)
    values = np.unique(values[np.isfinite(values)])
    values = np.r_[values, 2 * values[-1] - values[-2]]
    halves = (values[:-1] + values[1:]) / 2
    beyond = np.float32([np.inf, -np.inf, np.nan, 3e38, -1e6, 1e-30])
    return np.r_[values, halves, np.nextafter(halves, np.inf), np.nextafter(halves, -np.inf), beyond]


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
@pytest.mark.parametrize(("name", "saturate"), [*((n, s) for n in FLOAT8 for s in (0, 1)), ("float4_e2m1fn", 1)])
def test_a_cast_rounds_as_ml_dtypes_does(name, saturate, backend, tmp_path):
    dtype = np.dtype(name)
    x, largest = hard_values(dtype), float(ml_dtypes.finfo(dtype).max)
    x = x if name in FLOAT8 else x[~np.isnan(x)]
    cast = f"Cast<to={helper.np_dtype_to_tensor_dtype(dtype)}, saturate={saturate}>"
    model = parsed(f"g (float[N] x) => (y) {{ q = {cast}(x)   y = Cast<to=1>(q) }}", opset=23)
    expected = (x.clip(-largest, largest) if saturate else x).astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(run(saved(model, tmp_path), {"x": x}, backend)["y"], expected)


@pytest.mark.parametrize("name", FLOAT8)
@pytest.mark.parametrize("scale", [0.01, [0.5, 0.003, 7]])
def test_quantized_activations(name, scale, rng, tmp_path, backend):
    text = """g (float[2, 3, 40] x) => (y) {
        q = QuantizeLinear(x, s, z)   r = Reshape(q, shape)   y = DequantizeLinear(r, s, z) }"""
    model = parsed(text, s=scale, z=np.zeros(np.shape(scale), name), shape=[2, 3, 5, 8])
    assert_matches(model, {"x": rng.normal(0, 3, (2, 3, 40)).astype(np.float32)}, tmp_path, backend, 1e-7)


def test_a_cast_can_take_its_type_from_a_computed_tensor(tmp_path, backend):
    text = "g (float[2] x) => (y) { q = Cast<to=17>(x)   t = Transpose(q)   r = CastLike(x, t)   y = Cast<to=1>(r) }"
    assert run(saved(parsed(text), tmp_path), {"x": np.float32([1.1, 300])}, backend)["y"].tolist() == [1.125, 288]


def test_an_output_of_such_a_type_is_refused(tmp_path):
    with pytest.raises(armnn.Error, match=r"output 'y' is .* of an unsupported type"):
        armnn.load(saved(parsed("g (float[2] x) => (y) { y = Cast<to=17>(x) }"), tmp_path))
