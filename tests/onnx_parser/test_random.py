"""ONNX names no generator, so the numbers are held to their distributions."""

import math

import numpy as np
import pytest

import armnn
from support.graphs import assert_same
from support.onnx_models import parsed, saved

COUNT = 20_000
DISTANCE = 2.5 / math.sqrt(COUNT)
"""How far the shares of a sample may be from those of its distribution. Chance exceeds it once in 100,000 times."""


@pytest.fixture
def compiled(tmp_path):
    return lambda text, backend="CpuRef": armnn.compile(armnn.load(saved(parsed(text), tmp_path)), [backend])


def assert_distributed(sample, share_below):
    shares = np.vectorize(share_below)(np.sort(sample.ravel()).astype(float))
    assert np.abs(shares - np.arange(COUNT) / COUNT).max() < DISTANCE


@pytest.mark.parametrize(("code", "dtype"), [(1, np.float32), (10, np.float16), (11, np.float64)])
def test_uniform(code, dtype, compiled):
    y = compiled(f"g () => (y) {{ y = RandomUniform<shape=[4, 5000], low=-1.0, high=3.0, dtype={code}>() }}").run({})
    assert (y["y"].shape, y["y"].dtype) == ((4, 5000), dtype) and y["y"].max() < 3
    assert_distributed(y["y"], lambda value: (value + 1) / 4)


def test_normal(compiled):
    network = compiled(f"g (double[{COUNT}] x) => (y) {{ y = RandomNormalLike<mean=2.0, scale=3.0>(x) }}")
    y = network.run({"x": np.zeros(COUNT)})["y"]
    assert y.dtype == np.float64 and abs(np.corrcoef(y[:-1], y[1:])[0, 1]) < 2 * DISTANCE
    assert_distributed(y, lambda value: (1 + math.erf((value - 2) / 3 / math.sqrt(2))) / 2)


def test_bernoulli(compiled):
    network = compiled(f"g (float[{COUNT}, 3] x) => (y) {{ y = Bernoulli<dtype=9>(x) }}")
    y = network.run({"x": np.tile(np.float32([0, 0.2, 1]), (COUNT, 1))})["y"]
    assert y.dtype == bool and y.mean(0).tolist() == [0, pytest.approx(0.2, abs=DISTANCE), 1]


def test_multinomial(compiled):
    chances = np.float32([[0, 0.1, 0.6, 0.3, 0], [0.2, 0.2, 0, 0.1, 0.5]])
    network = compiled(f"g (float[2, 5] x) => (y) {{ y = Multinomial<sample_size={COUNT}>(x) }}")
    with np.errstate(divide="ignore"):
        y = network.run({"x": np.log(chances) + 1000})["y"]
    shares = (y[..., None] == np.arange(5)).mean(1)
    assert y.dtype == np.int32 and not shares[chances == 0].any()
    np.testing.assert_allclose(shares, chances, atol=DISTANCE)


SEVERAL = """g () => (a, b, c, d) {
    a = RandomUniform<shape=[5]>()   b = RandomUniform<shape=[5]>()
    c = RandomNormal<shape=[5], seed=1.0>()   d = RandomNormal<shape=[5], seed=2.0>() }"""


def test_each_run_and_each_operator_has_new_numbers_until_a_reset(compiled):
    network = compiled(SEVERAL)
    runs = [list(network.run({}).values()) for _ in range(3)]
    assert len(np.unique(runs)) == 60
    network.reset()
    np.testing.assert_array_equal(list(network.run({}).values()), runs[0])


def test_a_seed_alone_decides_the_numbers(compiled):
    alone = compiled("g () => (y) { y = RandomNormal<shape=[5], seed=2.0>() }")
    np.testing.assert_array_equal(alone.run({})["y"], compiled(SEVERAL).run({})["d"])


def test_generated_code_and_a_saved_file_draw_the_same(compiled, tmp_path):
    reference = compiled(SEVERAL)
    armnn.save(armnn.load(tmp_path / "model.onnx"), tmp_path / "model.armnn")
    generated = armnn.compile(armnn.load(tmp_path / "model.armnn"), ["CpuAcc"])
    for _ in range(2):
        for actual, expected in zip(generated.run({}).values(), reference.run({}).values(), strict=True):
            assert_same(actual, expected)


@pytest.mark.parametrize("most", [10_000, 1], ids=["unrolled", "as a layer"])
def test_each_turn_of_a_loop_has_new_numbers_even_in_a_branch(most, compiled, monkeypatch):
    monkeypatch.setattr("armnn.parsers.onnx.operators.loops.MAX_UNROLLED_OPERATORS", most)
    network = compiled("""g (bool c) => (y) { n = Constant<value_int=4>()
        y = Loop(n, "") <body = turn (int64 i, bool on) => (bool still, float[3] r) { still = Identity(on)
            r = If(c) <then_branch = one () => (float[3] t) { t = RandomUniform<shape=[3], seed=1.0>() },
                       else_branch = other () => (float[3] e) { e = RandomNormal<shape=[3]>() }> }> }""")
    assert len(np.unique([network.run({"c": np.array(c)})["y"] for c in (True, True, False)])) == 36
