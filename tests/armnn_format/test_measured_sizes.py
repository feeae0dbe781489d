"""Files with sizes that depend on the data."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import armnn
from armnn.serializer import own, tables
from support.commands import armnn_check, armnn_convert
from support.graphs import assert_same
from support.measured_models import MEASURED
from support.onnx_models import oracle, parsed, saved

BACKENDS = pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def positive(count):
    return {"x": np.where(np.arange(12) < count, 1, -1).astype(np.float32).reshape(3, 4)}


def forged(monkeypatch, rng, measure=None, size=None):
    """The file of the model that gives the places of positive values, with other claims in it."""
    honest = tables.measure_parameters
    with monkeypatch.context() as patch:
        patch.setattr(tables, "measure_parameters", lambda x: json.dumps(json.loads(honest(x)) | (measure or {})))
        if size is not None:
            patch.setattr(own, "plain_size", lambda _: size)
        armnn.save(armnn.load(saved(MEASURED["places"](rng)[0], Path())), "forged.armnn")
    return "forged.armnn"


@pytest.mark.parametrize("name", MEASURED)
def test_every_count_gives_what_onnx_runtime_does(name, rng):
    model, runs = MEASURED[name](rng)
    path = saved(model, Path())
    armnn_convert(path, "first.armnn")
    armnn_convert("first.armnn", "second.armnn", "--no-verify")
    network = armnn.compile(armnn.load("second.armnn"), ["CpuAcc"])
    for feeds in runs:
        for actual, expected in zip(network.run(feeds).values(), oracle(path, feeds), strict=True):
            assert_same(actual, expected, 1e-5)


def test_a_size_may_depend_on_a_state_beside_an_open_batch():
    text = "seen (float[n,4] x, float[n,4] total) => (y, next) { next = Add(x, total) y = NonZero(next) }"
    armnn.save(armnn.load(saved(parsed(text), Path()), carry={"next": "total"}), "seen.armnn")
    network = armnn.compile(armnn.load("seen.armnn"), ["CpuAcc"])
    found = [network.run({"x": np.eye(4, dtype="f")[[row]]})["y"][1].tolist() for row in (2, 0, 3)]
    assert found == [[2], [0, 2], [0, 2, 3]]


def test_arm_nn_cannot_hold_them(rng):
    path = saved(MEASURED["places"](rng)[0], Path())
    assert "no size can depend on the data" in armnn_convert.refusal(path, "out.armnn", "--target", "23.08")
    assert "Measure" in {
        x["type"] for x in armnn_check.json(path, "--target", "20.08", status=3)["target"]["obstacles"]
    }
    assert "--outputs" in armnn_convert.refusal(path, "out.tosa")


def test_an_open_input_is_an_obstacle():
    path = saved(parsed("negate (float[1,n] x) => (y) { y = Neg(x) }"), Path())
    assert [(x.name, x.type) for x in armnn.obstacles(armnn.load(path), "23.08")] == [("x", "Input")]


def test_a_value_that_chooses_the_layers_is_refused():
    text = """choice (bool c, float[2] x) => (y) {
        y = If<then_branch = a () => (r) { r = Neg(x) },
               else_branch = b () => (r) { r = Concat<axis = 0>(x, x) }>(c) }"""
    assert "has one set of layers" in armnn_convert.refusal(saved(parsed(text), Path()), "out.armnn")


@BACKENDS
@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"limits": [0, 4], "examples": [3]}, "is 9, but the file says that it lies from 0 to 4"),
        ({"examples": [3], "guards": [[{"sum": [[-1, 0], [4]]}, ">= 0"]]}, "was not written for this value"),
    ],
)
def test_what_a_file_claims_is_checked_in_every_run(monkeypatch, rng, backend, claims, words):
    network = armnn.compile(armnn.load(forged(monkeypatch, rng, claims)), [backend])
    for _ in range(2):
        assert network.run(positive(3))["y"].shape == (2, 3)
        with pytest.raises(armnn.Error, match=words):
            network.run(positive(9))


@BACKENDS
def test_a_layer_s_own_guards_are_found_anew(monkeypatch, rng, backend):
    """Twice the count fits the 13 places that are sliced for the example, and not for every run."""
    path = forged(monkeypatch, rng, {"examples": [3]}, {"sum": [[2, 0]]})
    network = armnn.compile(armnn.load(path), [backend])
    assert network.run(positive(3))["y"].shape == (2, 6)
    with pytest.raises(armnn.Error, match="do not lie in a size of 13"):
        network.run(positive(9))


def nested(depth):
    return {"sum": [[1, [nested(depth - 1), 2]]]} if depth else 5


@pytest.mark.parametrize(
    "size",
    [
        "s[0]",
        {"sum": "__import__('os')"},
        {"sum": [[1, 1]]},
        {"sum": [[1, -1]]},
        {"sum": [[]]},
        {"sum": [[1.5, 0]]},
        {"sum": [[1, [4, 0]]]},
        {"sum": [[1, *[0] * 9]]},
        {"sum": [[1, 0]] * 65},
        {"sum": [[1, [{"sum": [[2**70 + 1, 0]]}, 2**70]]]},
        nested(7),
    ],
)
def test_a_damaged_size_is_refused(monkeypatch, rng, size):
    with pytest.raises(armnn.Error, match=r"forged\.armnn"):
        armnn.load(forged(monkeypatch, rng, size=size))


@pytest.mark.parametrize(
    "claims",
    [{"limits": [5, 1]}, {"limits": None}, {"examples": []}, {"name": 1}, {"guards": [[1, "or 1"]]}, {"guards": [1]}],
)
def test_a_damaged_measure_is_refused(monkeypatch, rng, claims):
    with pytest.raises(armnn.Error, match="damaged"):
        armnn.load(forged(monkeypatch, rng, claims))


def test_random_claims_run_as_on_the_reference_or_are_refused(monkeypatch, rng):
    choose = random.Random(0).choice

    def size(depth):
        atoms = [[], [0], [0, 0], *([[[size(0), choose([2, 3, size(0)])]]] if depth else [])]
        return {"sum": [[choose([-2, -1, 1, 1, 2, 5]), *choose(atoms)] for _ in range(choose([1, 2]))]}

    def outcome(network, count):
        try:
            return network.run(positive(count))["y"].tolist()
        except armnn.Error:
            return None

    ran = 0
    for _ in range(12):
        path = forged(monkeypatch, rng, {"limits": [choose([-9, 0, 2]), choose([3, 99])], "examples": [2]}, size(1))
        try:
            tested, reference = (armnn.compile(armnn.load(path), [backend]) for backend in ("CpuAcc", "CpuRef"))
        except armnn.Error:
            continue
        for count in (2, 0, 3, 12):
            expected = outcome(reference, count)
            assert outcome(tested, count) == expected
            ran += expected is not None
    assert ran > 5
