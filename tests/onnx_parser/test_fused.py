"""Fused operators that ONNX Runtime runs only on a GPU, against what it makes of their parts."""

import pytest

from support.graphs import assert_same
from support.onnx_models import fed, oracle, parsed, run, saved

SHAPES = {"x": (2, 3, 3, 4), "z": (2, 3, 3, 4), "w": (4, 2, 2, 4), "m": (4, 4), "a": (4,), "b": (4,), "rows": (2, 4)}
FIRST, LAST = "Transpose<perm = [0, 3, 1, 2]>", "Transpose<perm = [0, 2, 3, 1]>"
NORMALIZE = "GroupNormalization<num_groups = 2>"

DEFINITIONS = {
    "BiasAdd(x, a, z)": "y = Sum(x, a, z)",
    "BiasSplitGelu(x, a)": "s = Add(x, a)  p, q = Split<axis = 3, num_outputs = 2>(s)  g = Gelu(q)  y = Mul(p, g)",
    "GemmFastGelu(x, m, a)": 'p = MatMul(x, m)  s = Add(p, a)  y = Gelu<approximate = "tanh">(s)',
    "NhwcConv(x, w, a)": f"p = {FIRST}(x)  q = {FIRST}(w)  c = Conv(p, q, a)  y = {LAST}(c)",
    "GroupNorm<groups = 2, activation = 1>(x, a, b)": (
        f"p = {FIRST}(x)  n = {NORMALIZE}(p, a, b)  g = Sigmoid(n)  s = Mul(n, g)  y = {LAST}(s)"
    ),
    "SkipGroupNorm<groups = 2, activation = 0>(x, a, b, z, a)": (
        f"s = Sum(x, z, a)  p = {FIRST}(s)  n = {NORMALIZE}(p, a, b)  y = {LAST}(n)"
    ),
    "SkipGroupNorm<groups = 2, activation = 0>(x, a, b, rows)": (
        f"r = Unsqueeze(rows, middle)  s = Add(x, r)  p = {FIRST}(s)  n = {NORMALIZE}(p, a, b)  y = {LAST}(n)"
    ),
}


@pytest.mark.parametrize("fused", DEFINITIONS)
def test_fused_operator_equals_its_parts(fused, rng, tmp_path, backend):
    values = {name: fed(*shape).draw(rng) for name, shape in SHAPES.items()}
    feeds = {"x": values.pop("x")}

    def model(body):
        return saved(parsed(f"g (float[2, 3, 3, 4] x) => (float[] y) {{ {body} }}", middle=[1, 2], **values), tmp_path)

    (expected,) = oracle(model(DEFINITIONS[fused]), feeds)
    assert_same(run(model(f"y = com.microsoft.{fused}"), feeds, backend)["y"], expected, 1e-5)
