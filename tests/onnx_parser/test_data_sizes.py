"""Sizes that the data decides. One compiled variant serves them all, 0 and 1 included, with ONNX Runtime's results."""

import functools
import itertools

import numpy as np
import pytest

import armnn
from support.onnx_models import oracle, parsed, saved
from support.open_sizes import assert_one_variant_serves

both_backends = pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])


@pytest.fixture
def serves(tmp_path, backend):
    def checked(text, runs, most=1, **constants):
        path = saved(parsed(text, **constants), tmp_path)
        return assert_one_variant_serves(path, runs, functools.partial(oracle, path), backend, most)

    return checked


def floats(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def with_positives(rng, count, *shape):
    signs = np.where(rng.permutation(np.prod(shape)) < count, 1, -1).reshape(shape)
    return (np.abs(floats(rng, *shape)) * signs).astype(np.float32)


@both_backends
def test_assignment_under_a_mask_is_measured_once(serves, rng):
    text = """g (float[N, 4] x) => (y, p) {
        m = Greater(x, zero)   p = NonZero(m)   t = Transpose(p)   g = GatherND(x, t)   e = Exp(g)
        q = NonZero(m)   u = Transpose(q)   y = ScatterND(x, u, e) }"""
    runs = [{"x": with_positives(rng, count, rows, 4)} for count, rows in ((5, 3), (0, 2), (1, 7), (20, 5))]
    network = serves(text, runs, zero=0.0)
    assert len(network._variants._provenance.example.measures) == 1


@both_backends
@pytest.mark.parametrize("axis", ["", "<axis = 1>"])
def test_compress(axis, serves, rng):
    masks = ([1, 0, 1, 1], [0, 0, 0], [0, 1], [1] * 5)
    runs = [{"x": floats(rng, 2, 5), "keep": np.array(mask, bool)} for mask in masks]
    serves(f"g (float[2, 5] x, bool[N] keep) => (y) {{ y = Compress{axis}(x, keep) }}", runs)


@both_backends
@pytest.mark.parametrize("attributes", ["sorted = 1", "sorted = 0", "axis = 0", "axis = 0, sorted = 0"])
def test_unique(attributes, serves, rng):
    runs = [{"x": rng.integers(-kinds, 0, (rows, 2))} for rows, kinds in ((9, 3), (4, 1), (30, 2), (3, 99))]
    serves(f"g (int64[N, 2] x) => (y, i, j, n) {{ y, i, j, n = Unique<{attributes}>(x) }}", runs, most=1)


def scored_boxes(rng, images, count):
    return {"b": rng.random((images, count, 4), np.float32), "s": rng.random((images, 3, count), np.float32)}


@both_backends
@pytest.mark.parametrize(("most", "centred"), [(4, 1), (2**63 - 1, 0), (0, 0)])
def test_suppression(most, centred, serves, rng):
    text = f"""g (float[2, N, 4] b, float[2, 3, N] s, float[1] least) => (y) {{
        y = NonMaxSuppression<center_point_box = {centred}>(b, s, limit, overlap, least) }}"""
    sizes = ((20, 0.3), (2, 0.0), (50, 2.0), (33, 0.97))
    runs = [scored_boxes(rng, 2, count) | {"least": np.float32([least])} for count, least in sizes]
    serves(text, runs, limit=[most], overlap=[0.3])


@both_backends
def test_suppression_of_boxes_that_a_mask_picks_up_to_a_limit_that_is_an_input(serves, rng):
    text = """g (float[1, 12, 4] b, float[1, 3, 12] s, bool[12] keep, int64[1] most) => (y) {
        c = Compress<axis = 1>(b, keep)   t = Compress<axis = 2>(s, keep)
        y = NonMaxSuppression(c, t, most, overlap) }"""
    sizes = ((9, 3), (0, 3), (1, 5), (12, 0), (12, 20))
    runs = [scored_boxes(rng, 1, 12) | {"keep": np.arange(12) < kept, "most": np.array([most])} for kept, most in sizes]
    serves(text, runs, overlap=[0.3])


OPERANDS = {
    "y = Range(zero, m, one)": (5, 0, 1, 300),
    "f = Cast<to = 1>(m)   y = Range(half, f, half)": (5, 1, 40),
    "y = Range(nine, zero, m)": (-2, -1, -20),
    "y, z = TopK(x, n)": (3, 0, 1, 6),
    "y = Slice(x, first, n, last)": (3, 0, 1, 6),
    "y = Slice(x, n, end, last)": (3, 0, 5, 6),
    "s = Concat<axis = 0>(n, last)   y = Reshape(x, s)": (3, 1, 2, 24),
    "s = Concat<axis = 0>(n, ones)   y = Expand(x, s)": (3, 0, 1, 7),
    "s = Concat<axis = 0>(n, n)   y = Tile(x, s)": (3, 1, 2),
    "s = Concat<axis = 0>(first, n, n, first)   y = Pad(x, s)": (3, 0, 1, 9),
    "s = Concat<axis = 0>(n, n)   y = ConstantOfShape(s)": (3, 0, 1, 9),
    "y = OneHot(ones, n, pair)": (3, 1, 2, 9),
    "y = Resize<axes = [1]>(x, , , n)": (3, 1, 13, 40),
    'f = Cast<to = 1>(n)   s = Mul(f, tenths)   y = Resize<axes = [1], mode = "linear">(x, , s)': (3, 1, 13),
}
"""Operators, and values for the operand that comes at run time: `n` as a vector, `m` as a scalar."""

CONSTANTS = {"zero": 0, "one": 1, "nine": 9, "half": 0.5, "tenths": 0.7, "pair": [2.0, 5.0], "ones": [1, 1]}
CONSTANTS |= {"first": [0], "last": [-1], "end": [2**63 - 1]}


def with_operand(body):
    return f"g (float[4, 6] x, int64[1] n) => (y) {{ m = Squeeze(n)   {body} }}"


@both_backends
@pytest.mark.parametrize("body", OPERANDS)
def test_operand_that_comes_at_run_time(body, serves, rng):
    runs = [{"x": floats(rng, 4, 6), "n": np.array([value])} for value in OPERANDS[body]]
    serves(with_operand(body), runs, **CONSTANTS)


@both_backends
@pytest.mark.parametrize(
    ("body", "value", "cause"),
    [
        ("y, z = TopK(x, n)", 7, "top 7"),
        ("y = Range(nine, zero, m)", 0, "step must not be 0"),
        ("y = Range(zero, m, one)", 2**40, "limit"),
        ("y = Range(zero, m, one)", 2**31 - 1, "limit"),
        ("s = Concat<axis = 0>(n, last)   y = Reshape(x, s)", 5, "cannot become"),
        ("s = Concat<axis = 0>(n, n)   y = ConstantOfShape(s)", -2, "negative"),
        ("s = Concat<axis = 0>(n, n)   y = ConstantOfShape(s)", 2**32, "limit"),
        ("r = Range(zero, m, one)   p = NonZero(r)   y = Shape(p)", 2**30 + 2**29, "limit"),
    ],
)
def test_a_size_that_cannot_be_is_refused_before_it_is_made(body, value, cause, backend, tmp_path, rng):
    network = armnn.compile(armnn.load(saved(parsed(with_operand(body), **CONSTANTS), tmp_path)), [backend])
    x = floats(rng, 4, 6)
    before = network.run({"x": x, "n": [3]})["y"]
    with pytest.raises(armnn.Error, match=cause):
        network.run({"x": x, "n": [value]})
    np.testing.assert_array_equal(network.run({"x": x, "n": [3]})["y"], before)


@pytest.mark.parametrize(
    ("arithmetic", "measures"),
    [
        ("h = Mul(f, half)   r = Floor(h)", 0),
        ("h = Div(f, three)   c = Ceil(h)   r = Mul(c, three)", 0),
        ("h = Sub(f, half)   r = Div(h, three)", 0),
        ("h = Div(f, three)   r = Mul(h, three)", 1),
        ("r = Mul(f, tenths)", 1),
    ],
)
def test_float_arithmetic_on_a_shape_is_followed_where_nothing_is_rounded(arithmetic, measures, serves):
    text = f"""g (float[1, N] x) => (y) {{
        s = Shape<start = 1>(x)   f = Cast<to = 1>(s)   {arithmetic}
        n = Cast<to = 7>(r)   y = ConstantOfShape(n) }}"""
    runs = [{"x": np.zeros((1, size), np.float32)} for size in itertools.chain(range(2, 14), [30, 1001])]
    network = serves(text, runs, half=0.5, three=3.0, tenths=0.7)
    assert len(network._variants._provenance.example.measures) == measures


def test_the_phase_of_a_steady_signal_is_finite(backend, tmp_path):
    """Its bins cancel out. As in ONNX Runtime, only those of silence are zero."""
    text = """g (float[2, 40] x) => (y) {
        s = STFT(x, step, window)   real, imaginary = Split<axis = 3, num_outputs = 2>(s)
        ratio = Div(imaginary, real)   y = Atan(ratio) }"""
    path = saved(parsed(text, step=5, window=np.ones(20, np.float32)), tmp_path)
    feeds = {"x": np.float32([[0.25] * 40, [0] * 40])}
    for phases in (*oracle(path, feeds), armnn.compile(armnn.load(path), [backend]).run(feeds)["y"]):
        assert np.isfinite(phases[0]).all()
        assert np.isnan(phases[1]).all()
