"""Exports of models whose sizes depend on the data."""

import re
from pathlib import Path

import numpy as np
import pytest

import armnn
from support.commands import armnn_convert
from support.devices import OWN_MEMORY, exported
from support.graphs import assert_same
from support.measured_models import MEASURED
from support.onnx_models import oracle, parsed, saved

ARM = ["armv7", "armv8.0", "armv8.2", "armv8.6"]


def assert_follows_the_oracle(name, rng, cpu=None):
    model, runs = MEASURED[name](rng)
    path = saved(model, Path())
    for results in exported(armnn.load(path), cpu).run_in_contexts([2, OWN_MEMORY], runs):
        for outputs, feeds in zip(results, runs, strict=True):
            assert not isinstance(outputs, str), outputs
            for actual, expected in zip(outputs.values(), oracle(path, feeds), strict=True):
                assert_same(actual, expected, 1e-5)


@pytest.mark.parametrize("name", MEASURED)
def test_every_count_gives_what_onnx_runtime_does(name, rng):
    assert_follows_the_oracle(name, rng)


@pytest.mark.parametrize("cpu", ARM)
def test_a_detector_on_arm(cpu, rng):
    assert_follows_the_oracle("detector", rng, cpu)


def test_the_header_gives_the_capacity(rng):
    armnn_convert(saved(MEASURED["places"](rng)[0], Path()), "net.o")
    header = Path("net.h").read_text()
    assert "NET_OUTPUT_0_ELEMENTS 24\n" in header and "net_output_0_shape[] = {2, 12}" in header


def test_a_size_beyond_the_guards_is_an_error(rng):
    model, (good, *_) = MEASURED["best"](rng)
    wrong = [good | {"k": np.array([k])} for k in (7, -1, 2**40, -(2**63))]
    ((*errors, last),) = exported(armnn.load(saved(model, Path()))).run_in_contexts([1], [*wrong, good])
    assert [int(re.search(r"not built for the value (.*)", error)[1]) for error in errors] == [7, -1, 2**40, -(2**63)]
    assert last["values"].shape == (2, 3)


@pytest.mark.parametrize("cpu", [None, *ARM])
def test_a_guard_on_two_sizes_is_checked(cpu):
    text = """pairs (float[4] a, float[4] b) => (y) {
        i = NonZero(a) j = NonZero(b) y = Concat<axis = 0>(i, j) }"""
    ones = [np.float32(np.arange(4) < count) for count in range(5)]
    runs = [{"a": ones[2], "b": ones[2]}, {"a": ones[2], "b": ones[3]}]
    ((same, other),) = exported(armnn.load(saved(parsed(text), Path())), cpu).run_in_contexts([1], runs)
    assert same["y"].tolist() == [[0, 1], [0, 1]] and other.endswith("not built for the value 3")


def test_a_size_without_a_bound_is_refused():
    path = saved(parsed("count (int64 n) => (y) { y = Range(zero, n, one) }", zero=0, one=1), Path())
    assert re.search("nothing keeps that under .* --outputs", armnn_convert.refusal(path, "net.o"))
