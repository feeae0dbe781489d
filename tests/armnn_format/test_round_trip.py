"""What is saved comes back with the same results, byte for byte."""

import inspect
from dataclasses import dataclass

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.graph import Graph, Node, Origin, State, Tensor
from armnn.core.layer import Layer
from armnn.core.layers import BinaryOperation, Builder
from armnn.core.layers.control import MAX_NESTING
from armnn.core.tensor import STORAGE_TYPES
from support.armnn_cases import CASES, graphs_of
from support.armnn_files import assert_same_bytes, random_arguments, reloaded
from support.graphs import build, constant, graph_of, kinds, quantized, random_constant, run, variable
from support.random_graphs import random_graph

FAMILIES = {
    "BlockCoded",
    "Layer",
    "Composite",
    "ControlFlow",
    "Convolution",
    "Elementwise",
    "Pooling",
    "Sliding",
    "Weighted",
}
NEVER_RUN = {"Merge", "Switch", "StandIn"}


def test_every_layer_has_a_case(rng):
    exported = {name for name, kind in inspect.getmembers(layers) if inspect.isclass(kind) and issubclass(kind, Layer)}
    graphs = [graph for case in CASES for graph in graphs_of(case, rng, ["float32", "int8", "bool"]).values()]
    missing = exported - FAMILIES - NEVER_RUN - {kind for graph in graphs for kind in kinds(graph)}
    assert not missing, "add a case for each to tests/support/armnn_cases.py"


@pytest.mark.parametrize("case", CASES)
def test_a_layer_comes_back_in_every_type(case, rng, tmp_path):
    graphs = graphs_of(case, rng)
    assert graphs
    for graph in graphs.values():
        assert_same_bytes(graph, reloaded(graph, tmp_path), random_arguments(graph, rng))


@pytest.mark.parametrize("case", CASES)
def test_a_target_takes_a_layer_unless_it_has_obstacles(case, rng, tmp_path):
    for graph in graphs_of(case, rng, ["float32", "int8", "int32"]).values():
        for target in ("20.08", "24.11"):
            if armnn.obstacles(graph, target):
                with pytest.raises(armnn.Error, match=f"Arm NN {target} cannot run"):
                    armnn.save(graph, tmp_path / "refused.armnn", target)
            else:
                assert_same_bytes(graph, reloaded(graph, tmp_path, target), random_arguments(graph, rng))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8])
@pytest.mark.parametrize("seed", range(15))
def test_random_graphs_come_back(seed, dtype, rng, tmp_path):
    graph = random_graph(seed, dtype)
    assert_same_bytes(graph, reloaded(graph, tmp_path), random_arguments(graph, rng))


def test_merge_and_switch_come_back(tmp_path):
    x, predicate = variable((2,)), variable((1,), bool)
    graph = graph_of([x, predicate], build.add(layers.Merge(), *build.add_many(layers.Switch(), x, predicate)))
    assert kinds(reloaded(graph, tmp_path, "20.08")) == ["Switch", "Merge"]


@pytest.mark.parametrize(
    "encoding",
    [
        *STORAGE_TYPES,
        quantized(np.uint8, [0.5, 0.25], [3, 200], axis=0),
        quantized(np.int8, [0.5, 0.0], axis=0),
        quantized(np.int16, 0.5, -7),
        quantized(np.uint16, 0.5, 40000),
        quantized(np.int32, 1),
        quantized(np.int32, 0.5, 3),
        quantized(np.int64, 0.5, 2**40),
        quantized(np.uint8, 1),
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(), (2,), (2, 0), (2, 1, 1, 2, 1, 1, 1, 3)])
def test_every_tensor_comes_back(encoding, shape, rng, tmp_path):
    is_per_axis = getattr(encoding, "quantization", None) and encoding.quantization.axis is not None
    x = variable(shape or (2,) * bool(is_per_axis), encoding)
    fixed = Tensor(x.info, value=np.asarray(*random_arguments(graph_of(x, x), rng)))
    graph = graph_of(x, [x, fixed])
    assert_same_bytes(graph, reloaded(graph, tmp_path), random_arguments(graph, rng))


def test_state_carries_over_from_run_to_run(tmp_path):
    x, total, unchanged = variable((2,)), variable((2,)), variable((), np.int64)
    new = build.binary(BinaryOperation.ADD, total, x)
    states = [State(total, np.float32([10, 20]), new), State(unchanged, np.array(7), unchanged)]
    graph = Graph({"x": x}, {"sum": new, "seven": unchanged}, states)
    network = armnn.compile(reloaded(graph, tmp_path), backends=["CpuRef"])
    runs = [network.run({"x": np.float32([1, 2])}) for _ in range(2)]
    assert [(run["sum"].tolist(), run["seven"]) for run in runs] == [([11, 22], 7), ([12, 24], 7)]
    assert [obstacle.type for obstacle in armnn.obstacles(graph)] == ["State", "State"]


def test_names_and_origins_come_back(tmp_path):
    x = variable((2,))
    origins = [Origin("größe\n<b>", ("ADD", "RELU")), Origin("", ()), Origin("own", ("Erf",))]
    y = x
    for origin, operation in zip(origins, ("ABS", "NEG", "ERF"), strict=True):
        y = Builder(origin).unary(layers.UnaryOperation[operation], y)
    graph = reloaded(Graph({"in:0": x}, {"日本": y}), tmp_path)
    assert [node.origin for node in graph.nodes] == origins
    assert (list(graph.inputs), list(graph.outputs)) == (["in:0"], ["日本"])


def test_metadata_comes_back_even_for_a_target(tmp_path):
    x, sound = variable((1, 3)), variable((4,))
    metadata = armnn.Metadata({"x": ("cat", "", "größe")}, {"x": ((127.5,), (1.0, 2.0, 4.0))}, {"sound": 16000})
    graph = armnn.optimize(Graph({"x": x, "sound": sound}, {"x": x, "echo": sound}, metadata=metadata))
    for target in (None, *armnn.RELEASES):
        assert reloaded(graph, tmp_path, target).metadata == metadata


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
@pytest.mark.parametrize("encoding", ["float32", "float16", "int32"])
def test_fill_still_gives_fifteen_nines(encoding, backend, rng, tmp_path):
    (graph,) = graphs_of("Fill", rng, [encoding]).values()
    (nines,) = run(loaded := reloaded(graph, tmp_path, "24.11"), [], backend)
    assert kinds(loaded) == ["Fill"]
    np.testing.assert_array_equal(nines, np.full((1, 1, 5, 3), 9, encoding), strict=True)


def test_quantized_weights_stay_quantized_without_a_target(rng, tmp_path):
    x, weights = variable((1, 64)), random_constant(rng, (32, 64), quantized(np.int8, 0.01))
    graph = graph_of(x, build.add(layers.FullyConnected(), x, build.add(layers.Dequantize(), weights)))
    assert kinds(reloaded(graph, tmp_path)) == ["Dequantize", "FullyConnected"]
    assert kinds(reloaded(graph, tmp_path, "24.11")) == ["FullyConnected"]


def test_the_deepest_nesting_comes_back(tmp_path):
    condition, x = variable((), bool), variable((1,))
    graph = graph_of([condition, x], x)
    for _ in range(MAX_NESTING):
        condition, x = variable((), bool), variable((1,))
        other = graph_of([variable((), bool), variable((1,))], constant([5]))
        graph = graph_of([condition, x], build.add(layers.If(graph, other), condition, condition, x))
    assert_same_bytes(graph, reloaded(graph, tmp_path), [np.array(True), np.float32([3])])


def test_a_long_chain_comes_back(tmp_path):
    y = x = variable((1,))
    for _ in range(1500):
        y = build.unary(layers.UnaryOperation.NEG, y)
    assert len(reloaded(graph_of(x, y), tmp_path).nodes) == 1500


def test_a_layer_that_could_not_be_read_back_is_refused(tmp_path):
    @dataclass(frozen=True)
    class Softmax(Layer):
        def infer(self, x):
            return x

    x = variable((1,))
    with pytest.raises(armnn.Error, match="Softmax is not a layer of armnn-tools"):
        armnn.save(graph_of(x, Node(Softmax(), [x]).output), tmp_path / "model.armnn")
