"""One compile serves every size: which variants are made, what they share, and what is kept on disk."""

import gc
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import onnx
import pytest

import armnn
from armnn.core.backends.cpu.host import loaded
from armnn.core.runtime import variants
from armnn.parsers import opening
from support.onnx_models import parsed, saved

BACKENDS = pytest.mark.parametrize("backend", ["CpuAcc", "CpuRef"])
WEIGHTS = np.random.default_rng(0).normal(size=(40, 70)).astype(np.float32)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ARMNN_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def model(tmp_path):
    """The mean over a sequence of a product, which needs the length as a number too."""
    text = "g (float[batch, length, 40] x) => (y, m) { y = MatMul(x, w)  m = ReduceMean<keepdims=0>(y, axis) }"
    return saved(parsed(text, w=WEIGHTS, axis=np.array([1])), tmp_path)


def check(network, batch, length, weights=WEIGHTS):
    x = np.random.default_rng(length).normal(size=(batch, length, 40)).astype(np.float32)
    outputs = network.run({"x": x})
    np.testing.assert_allclose(outputs["y"], x @ weights, atol=1e-4, strict=True)
    if length:
        np.testing.assert_allclose(outputs["m"], (x @ weights).mean(1), atol=1e-4, strict=True)


def count(network):
    return len(network._variants.loaded)


@BACKENDS
def test_one_variant_serves_every_length(model, backend):
    network = armnn.compile(armnn.load(model), [backend])
    assert (network.inputs["x"].shape, network.outputs["y"].shape) == ((1, None, 40), (1, None, 70))
    assert str(network.outputs["y"]) == "float32[1, length, 70]"
    for length in [*range(2, 30), 40, 70, 1000, 3]:
        check(network, 1, length)
    assert count(network) == 1
    for batch, length in [(2, 5), (7, 7), (3, 64)]:
        check(network, batch, length)
    assert count(network) == 2


@BACKENDS
@pytest.mark.parametrize(("batch", "length"), [(1, 1), (1, 0), (0, 5), (4, 1), (0, 0)])
def test_sizes_of_0_and_1(model, backend, batch, length):
    check(armnn.compile(armnn.load(model), [backend]), batch, length)


def test_given_shapes_are_fixed(model):
    network = armnn.compile(armnn.load(model, {"x": (2, 3, 40)}))
    check(network, 2, 3)
    with pytest.raises(armnn.Error, match=r"input 'x' must be float32\[2, 3, 40\], not float32\[2, 4, 40\]"):
        check(network, 2, 4)


def test_a_declared_size_is_held_to(model):
    with pytest.raises(armnn.Error, match=r"input 'x' must be float32\[batch, length, 40\], not float32\[1, 5, 41\]"):
        armnn.compile(armnn.load(model)).run({"x": np.zeros((1, 5, 41), np.float32)})


def test_a_size_that_the_model_cannot_take_is_blamed_on_the_input(tmp_path):
    path = saved(parsed("g (float[1, n] x) => (y) { y = Reshape(x, shape) }", shape=np.array([-1, 7])), tmp_path)
    network = armnn.compile(armnn.load(path))
    assert network.run({"x": np.zeros((1, 21), np.float32)})["y"].shape == (3, 7)
    with pytest.raises(armnn.Error, match=r"onnx: the model cannot take input 'x' of \[1, 20\] \(Reshape"):
        network.run({"x": np.zeros((1, 20), np.float32)})
    assert network.run({"x": np.zeros((1, 70), np.float32)})["y"].shape == (10, 7)
    assert count(network) == 1


def test_sizes_that_are_equal_by_chance_are_not_taken_for_one(tmp_path):
    path = saved(parsed("g (float[1, a] x, float[1, b] z) => (y) { y = Add(x, z) }"), tmp_path)
    network = armnn.compile(armnn.load(path), ["CpuAcc"])
    for a, b in [(5, 5), (5, 1), (1, 6), (9, 9)]:
        x, z = (np.arange(size, dtype=np.float32)[None] for size in (a, b))
        np.testing.assert_array_equal(network.run({"x": x, "z": z})["y"], x + z, strict=True)
    with pytest.raises(armnn.Error, match=r"cannot take input 'x' of \[1, 5\] with input 'z' of \[1, 6\]"):
        network.run({"x": np.zeros((1, 5), np.float32), "z": np.zeros((1, 6), np.float32)})


def test_too_much_memory_is_refused_before_it_is_allocated(model, monkeypatch):
    network = armnn.compile(armnn.load(model), ["CpuAcc"])
    check(network, 1, 5)
    monkeypatch.setattr(loaded, "MAX_MEMORY", 10_000)
    with patch.object(loaded.LoadedImage, "__call__") as run, pytest.raises(armnn.Error, match="limit of 10000"):
        check(network, 1, 500)
    run.assert_not_called()


def test_variants_share_their_weights(model):
    network = armnn.compile(armnn.load(model), ["CpuAcc"])
    for batch in (1, 3):
        check(network, batch, 50)
    blocks = {block for variant in network._variants.loaded for block in variant.stages[0].executable.image.blocks}
    assert count(network) == 2 and sum(block.content.nbytes for block in blocks) < 1.5 * WEIGHTS.nbytes


def test_only_so_many_variants_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(variants, "MAX_VARIANTS", 3)
    path = saved(parsed("g (float[1, n, n] x) => (y) { y = Det(x) }"), tmp_path)
    network = armnn.compile(armnn.load(path))
    for size in [*range(2, 9), 2]:
        np.testing.assert_array_equal(network.run({"x": 2 * np.eye(size, dtype=np.float32)[None]})["y"], [2**size])
    assert count(network) == 3


def test_threads_run_different_sizes_at_once(model):
    network = armnn.compile(armnn.load(model), ["CpuAcc"], threads=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: check(network, 1 + turn % 3, 1 + turn * 7 % 90), range(200)))


def test_a_new_size_and_a_pickle_need_the_file_no_more(model):
    network = armnn.compile(armnn.load(model))
    model.write_bytes(b"changed")
    check(network, 2, 9)
    check(pickle.loads(pickle.dumps(network)), 1, 4)


def test_an_optimized_graph_stays_open(model):
    check(armnn.compile(armnn.optimize(armnn.load(model))), 3, 11)


def test_a_graph_made_from_one_for_show_is_refused(model):
    graph = armnn.load(model)
    with pytest.raises(armnn.Error, match="open sizes; load the model with input_shapes"):
        armnn.compile(armnn.Graph(graph.inputs, {"y": graph.outputs["y"]}))


@pytest.mark.parametrize("shapes", [None, {"x": (2, 6, 40)}], ids=["open", "fixed"])
def test_a_second_start_neither_parses_nor_compiles(model, shapes):
    check(armnn.compile(armnn.load(model, shapes)), 2, 6)
    moved = model.rename(model.with_name("moved.onnx"))
    with patch.object(opening, "parse") as parse, patch.object(variants.Variants, "_compiled") as compiled:
        graph = armnn.load(moved, shapes)
        check(armnn.compile(graph), 2, 6 if shapes else 17)
    assert not parse.called and not compiled.called
    assert graph.files == (moved,)


def test_a_changed_file_never_gets_the_old_weights(model):
    check(armnn.compile(armnn.load(model)), 1, 6)
    status, content = model.stat(), model.read_bytes()
    model.write_bytes(content.replace(WEIGHTS.tobytes(), (-WEIGHTS).tobytes()))
    os.utime(model, ns=(status.st_atime_ns, status.st_mtime_ns))
    check(armnn.compile(armnn.load(model)), 1, 6, -WEIGHTS)


def test_changed_external_data_never_gets_the_old_weights(model):
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="weights")
    check(armnn.compile(armnn.load(model)), 1, 6)
    model.with_name("weights").write_bytes((-WEIGHTS).tobytes())
    check(armnn.compile(armnn.load(model)), 1, 6, -WEIGHTS)


def test_any_entry_of_the_cache_may_be_gone_or_damaged(model, tmp_path):
    check(armnn.compile(armnn.load(model)), 1, 6)
    for entry in list((tmp_path / "cache").iterdir()):
        for damage in (bytes(1), b"\x55"):
            gc.collect()
            content = entry.read_bytes() if entry.exists() else b""
            entry.write_bytes(content[: len(content) // 3] + damage * 4 + content[len(content) // 3 + 4 :])
            check(armnn.compile(armnn.load(model)), 1, 9)


def test_a_cache_that_cannot_be_used_is_mentioned_once(model, monkeypatch, caplog):
    monkeypatch.setenv("ARMNN_CACHE", str(model / "inside a file"))
    monkeypatch.setattr("armnn.core.cache._said", [])
    for _ in range(2):
        check(armnn.compile(armnn.load(model)), 1, 6)
    (record,) = caplog.records
    assert "inside a file cannot be made" in record.getMessage()
