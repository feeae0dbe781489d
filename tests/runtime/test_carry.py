"""An output that feeds an input on the next run."""

import pickle

import numpy as np
import pytest

import armnn
from support.graphs import assert_same
from support.onnx_models import oracle, parsed, saved

SUM = "sum (float[{0},3] x, float[{1},3] total) => (y, next) {{ next = Add(x, total) y = Neg(next) }}"
CACHE = """attention (float[batch,tokens,4] x, float[batch,past,4] keys) => (y, present) {
    present = Concat<axis = 1>(keys, x)
    turned = Transpose<perm = [0, 2, 1]>(present)
    scores = MatMul(x, turned)
    weights = Softmax(scores)
    y = MatMul(weights, present)
}"""
SWAP = "swap (float[2] x, float[2] a, float[2] b) => (y, c, d) { c = Add(b, x) d = Identity(a) y = Sub(a, b) }"

pytestmark = pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])


def assert_follows(network, path, carry, state, feeds):
    """ONNX Runtime, with the state passed on by hand. The first output is the one that stays. Gives the last state."""
    for x in feeds:
        y, *updates = oracle(path, {"x": x, **state})
        state = dict(zip(carry.values(), updates, strict=True))
        assert_same(network.run({"x": x})["y"], y, 1e-5)
    return state


def normal(rng, *shapes):
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize(("sizes", "batch"), [((2, 2), 2), (("n", "n"), 1), (("n", "n"), 3), (("?", "?"), 3)])
def test_a_state_starts_as_zeros_and_again_after_reset(backend, rng, tmp_path, sizes, batch):
    path, carry = saved(parsed(SUM.format(*sizes)), tmp_path), {"next": "total"}
    network = armnn.compile(armnn.load(path, carry=carry), [backend])
    assert (list(network.inputs), list(network.outputs)) == (["x"], ["y"])
    for _ in range(2):
        assert_follows(network, path, carry, {"total": np.zeros((batch, 3), "f")}, normal(rng, *[(batch, 3)] * 3))
        network.reset()


def test_the_batch_changes_only_after_reset(backend, rng, tmp_path):
    path, carry = saved(parsed(SUM.format("n", "n")), tmp_path), {"next": "total"}
    network = armnn.compile(armnn.load(path, carry=carry), [backend])
    for before, after in ((1, 3), (3, 1), (2, 3)):
        network.reset()
        state = assert_follows(network, path, carry, {"total": np.zeros((before, 3), "f")}, normal(rng, (before, 3)))
        with pytest.raises(armnn.Error, match="reset"):
            network.run({"x": np.ones((after, 3), "f")})
        assert_follows(network, path, carry, state, normal(rng, (before, 3)))


def test_an_unnamed_size_that_stays_is_the_batch(backend, rng, tmp_path):
    text = "sum (float[?,3] x, float[2,?,3] total) => (y, next) { next = Add(x, total) y = Neg(next) }"
    path, carry = saved(parsed(text), tmp_path), {"next": "total"}
    for batch in (1, 4):
        network = armnn.compile(armnn.load(path, carry=carry), [backend])
        assert_follows(network, path, carry, {"total": np.zeros((2, batch, 3), "f")}, normal(rng, *[(batch, 3)] * 2))


def test_states_are_updated_together(backend, rng, tmp_path):
    path, carry = saved(parsed(SWAP), tmp_path), {"c": "a", "d": "b"}
    network = armnn.compile(armnn.load(path, carry=carry), [backend])
    assert_follows(network, path, carry, dict.fromkeys("ab", np.zeros(2, "f")), normal(rng, *[(2,)] * 4))


@pytest.mark.parametrize("batch", [1, 2])
def test_a_cache_starts_empty_and_grows_without_compiling_again(backend, rng, tmp_path, monkeypatch, batch):
    monkeypatch.setenv("ARMNN_CACHE", str(tmp_path / "cache"))
    path, carry = saved(parsed(CACHE), tmp_path), {"present": "keys"}
    network = armnn.compile(armnn.load(path, carry=carry), [backend])
    for prompt in (3, 5):
        feeds = normal(rng, (batch, prompt, 4), *[(batch, 1, 4)] * 20)
        assert_follows(network, path, carry, {"keys": np.zeros((batch, 0, 4), "f")}, feeds)
        network.reset()
    assert len(network._variants.loaded) == 2, "one for the prompt, and one for each later token"


def test_a_pickle_goes_on_from_the_state(backend, rng, tmp_path):
    path, carry = saved(parsed(CACHE), tmp_path), {"present": "keys"}
    network = armnn.compile(armnn.load(path, carry=carry), [backend])
    state = assert_follows(network, path, carry, {"keys": np.zeros((1, 0, 4), "f")}, normal(rng, (1, 3, 4), (1, 1, 4)))
    for each in (pickle.loads(pickle.dumps(network)), network):
        assert_follows(each, path, carry, state, normal(rng, (1, 1, 4), (1, 2, 4)))


def test_profiling_and_comparing_leave_the_state(backend, rng, tmp_path):
    path, carry = saved(parsed(CACHE), tmp_path), {"present": "keys"}
    graph = armnn.load(path, carry=carry)
    network, (x,) = armnn.compile(graph, [backend]), normal(rng, (1, 2, 4))
    assert network.profile({"x": x}) and armnn.compare(graph, {"x": x}, [backend]).passed
    assert_follows(network, path, carry, {"keys": np.zeros((1, 0, 4), "f")}, [x, x])


def test_a_saved_file_keeps_a_state_of_one_shape(backend, rng, tmp_path):
    path, carry = saved(parsed(SUM.format("n", "n")), tmp_path), {"next": "total"}
    armnn.save(armnn.load(path, carry=carry), tmp_path / "sum.armnn")
    network = armnn.compile(armnn.load(tmp_path / "sum.armnn"), [backend])
    assert_follows(network, path, carry, {"total": np.zeros((1, 3), "f")}, normal(rng, *[(1, 3)] * 3))
    growing = armnn.load(saved(parsed(CACHE), tmp_path), {"x": (1, 1, 4)}, carry={"present": "keys"})
    with pytest.raises(armnn.Error, match="carried state changes its shape"):
        armnn.save(growing, tmp_path / "cache.armnn")


def test_what_cannot_be_carried_is_refused(backend, tmp_path):
    text = """wrong (float[2] x, float[2] a, float[3] b) => (y, whole, c) {
        y = Add(x, a) whole = Cast<to = 6>(y) c = Neg(b) }"""
    path = saved(parsed(text), tmp_path)
    for carry, words in [
        ({"z": "a"}, "'z' is to be carried, but the outputs are"),
        ({"y": "z"}, "'z' cannot be carried to"),
        ({"y": "a", "c": "a"}, "'a' cannot be carried to"),
        ({"whole": "a"}, "output 'whole' is int32"),
        ({"y": "b"}, r"float32\[2\].* cannot be carried to .*float32\[3\]"),
        (["y", "a"], "a dictionary from outputs' names to inputs' names"),
    ]:
        with pytest.raises(armnn.Error, match=words):
            armnn.compile(armnn.load(path, carry=carry), [backend])
