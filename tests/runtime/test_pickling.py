import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.tensor import BOOL
from support.graphs import build, counter, graph_of, random_inputs, variable
from support.random_graphs import random_graph
from support.rewrites import add, graph_for, mul, weights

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


def test_a_changed_file_never_stands_in_for_the_model(path):
    graph = armnn.load(path)
    network = armnn.compile(graph, ["CpuRef"])
    armnn.save(graph_for(mul(variable([2]), weights([2]))), path)
    assert copied(network).run(ONE)["total"][0] == 11
    del graph
    gc.collect()
    with pytest.raises(armnn.Error, match=r"counter\.armnn: the file has changed"):
        pickle.dumps(network)


def test_a_pickle_is_not_a_model(path):
    path.write_bytes(pickle.dumps(armnn.compile(counter(), ["CpuRef"])))
    with pytest.raises(armnn.Error, match="not a TfLite, ONNX or"):
        armnn.load(path)
