"""Float32 between the layers of a model in narrow floats."""

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.graph import Graph, State
from armnn.core.tensor import BFLOAT16, BOOL, FLOAT16
from support.graphs import build, constant, graph_of, variable
from support.rewrites import activation, add, div, graph_for, mul, sub, weights


def types(graph, **options):
    return [f"{layer.type} {layer.outputs[0].dtype}" for layer in armnn.check(graph, ["CpuRef"], **options).layers]


def embedder(dtype):
    rows = build.add(layers.Gather(0), weights([50, 4], dtype), variable([3], "i4"))
    return graph_for(activation("TANH", build.add(layers.FullyConnected(), rows, weights([2, 4], dtype))))


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16], ids=str)
def test_only_the_rows_that_are_read_are_widened(dtype):
    expected = [f"Gather {dtype}", "Cast float32", "FullyConnected float32", "Activation float32", f"Cast {dtype}"]
    assert types(embedder(dtype)) == expected


def test_the_turbo_mode_runs_a_float16_model_with_no_conversion():
    expected = ["Gather float16", "FullyConnected float16", "Activation float16"]
    assert types(embedder(FLOAT16), fp16_turbo_mode=True) == expected


def test_optimizing_for_a_file_keeps_float16():
    assert {node.output.info.dtype for node in armnn.optimize(embedder(FLOAT16)).nodes} == {FLOAT16}


def test_an_output_is_rounded_but_not_for_its_other_readers():
    x = variable([1], FLOAT16)
    square = mul(x, x)
    outputs = armnn.compile(graph_for(square, div(square, x)), ["CpuRef"]).run({"0": np.array([300], FLOAT16)})
    assert [(y.dtype, y.item()) for y in outputs.values()] == [(FLOAT16, np.inf), (FLOAT16, 300)]


def test_layers_inside_a_branch_are_widened():
    x = variable([1], FLOAT16)
    branch = graph_of(x, build.add(layers.Gather(0), div(mul(x, x), x), constant([0], "i4")))
    graph = graph_for(build.add(layers.If(branch, graph_of(x, x)), variable([], BOOL), variable([1], FLOAT16)))
    assert armnn.compile(graph, ["CpuRef"]).run({"0": np.True_, "1": np.array([300], FLOAT16)})["0"].item() == 300


def test_state_keeps_its_type():
    x, total = variable([1], FLOAT16), variable([1], FLOAT16)
    update = add(total, x)
    graph = Graph(
        {"x": x}, {"y": sub(update, constant([4096], FLOAT16))}, [State(total, np.array([4096], FLOAT16), update)]
    )
    network = armnn.compile(graph, ["CpuRef"])
    # 4,097 reaches the output, but the state cannot hold it.
    assert [network.run({"x": np.ones(1, FLOAT16)})["y"].item() for _ in range(2)] == [1, 1]
