import errno
import gc
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest

import armnn
from armnn.core import layers, storage
from armnn.core.runtime import memory
from armnn.core.tensor import BOOL
from support.graphs import build, counter, graph_of, random_inputs, variable
from support.onnx_models import parsed
from support.random_graphs import random_graph
from support.rewrites import add, graph_for

ONE = {"x": np.ones(2, np.float32)}


def copied(network):
    return pickle.loads(pickle.dumps(network))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_copy_has_the_same_options_and_results(dtype, rng):
    graph = random_graph(3, dtype, steps=20)
    network, inputs = armnn.compile(graph, iter(["CpuRef"]), fp16_turbo_mode=True), random_inputs(graph, rng)
    copy = copied(copied(network))
    assert copy.report == network.report
    np.testing.assert_equal(copy.run(inputs), network.run(inputs))


def test_a_copy_goes_on_from_the_same_state_by_itself():
    network = armnn.compile(counter(), ["CpuRef"])
    network.run(ONE)
    copy = copied(network)
    assert [each.run(ONE)["total"][0] for each in (copy, copy, network)] == [12, 13, 12]
    copy.reset()
    assert copy.run(ONE)["total"][0] == 11


def test_a_deep_graph_inside_a_branch_is_pickled_without_recursion():
    x = y = variable([2])
    for _ in range(sys.getrecursionlimit()):
        y = add(y, 1)
    branch = build.add(layers.If(graph_of(x, y), graph_of(x, x)), variable([], BOOL), variable([2]))
    copy = pickle.loads(pickle.dumps(graph_for(branch)))
    assert [len(graph.nodes) for graph in copy.nodes[0].layer.graphs] == [sys.getrecursionlimit(), 0]


@pytest.fixture
def path(tmp_path):
    armnn.save(counter(), tmp_path / "counter.armnn")
    return tmp_path / "counter.armnn"


def test_a_pickle_runs_in_another_process_without_the_file(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    graph = armnn.load(path.name, lambda declared: {"x": (2,)}, outputs=["total"])
    network = armnn.compile(graph)
    del graph
    gc.collect()
    monkeypatch.chdir(path.parent.parent)
    content = pickle.dumps(network)
    path.unlink()
    script = "import pickle, sys, numpy; print(pickle.load(sys.stdin.buffer).run({'x': numpy.ones(2, 'f')}))"
    printed = subprocess.run([sys.executable, "-c", script], input=content, capture_output=True, check=True).stdout
    assert printed.strip() == b"{'total': array([11., 11.], dtype=float32)}"


@pytest.fixture
def external(tmp_path):
    """A model that adds weights of 1 to its input, with those in a file of their own."""

    def written(size):
        model = parsed(f"g (float[{size}] x) => (y) {{ y = Add(x, w) }}", w=np.ones(size, np.float32))
        onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="model.data", size_threshold=0)
        return tmp_path / "model.onnx", {"x": np.ones(size, np.float32)}

    return written


@pytest.mark.parametrize("size", [4, memory.MAX_KEPT_BYTES // 2], ids=["in memory", "on disk"])
def test_a_pickle_gives_what_the_network_gives_whatever_becomes_of_the_files(size, external):
    path, inputs = external(size)
    network = armnn.compile(armnn.load(path), ["CpuRef"])
    gc.collect()
    np.full(size, 5, np.float32).tofile(path.with_suffix(".data"))
    assert (copied(network).run(inputs)["y"] == 2).all()
    path.unlink()
    path.with_suffix(".data").unlink()
    assert (copied(copied(network)).run(inputs)["y"] == 2).all()


@pytest.mark.parametrize("has_room", [True, False])
def test_a_large_graph_stays_in_memory_only_if_no_disk_has_room(has_room, external, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    path, inputs = external(memory.MAX_KEPT_BYTES // 2)
    if not has_room:
        monkeypatch.setattr("tempfile.TemporaryFile", full)
    monkeypatch.setenv("ARMNN_CACHE", str(path / "no folder can be made here"))
    network = armnn.compile(armnn.load(path), ["CpuRef"])
    constants = [x.value for node in network._graph.nodes for x in node.inputs if x.value is not None]
    assert constants and all(storage.is_mapped(value) == has_room for value in constants)
    assert (copied(network).run(inputs)["y"] == 2).all()


def test_a_pickle_is_not_a_model(path):
    path.write_bytes(pickle.dumps(armnn.compile(counter(), ["CpuRef"])))
    with pytest.raises(armnn.Error, match="not a TfLite, ONNX or"):
        armnn.load(path)
