"""Saved .tosa files, run by the stock tosa_reference_model as a user would."""

import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import armnn
from armnn.core.graph import Graph, Origin, State
from armnn.core.layers import BinaryOperation, Builder, StandIn, UnaryOperation
from support.commands import armnn_convert, perceptron
from support.graphs import assert_same, build, constant, graph_of, random_inputs, run, variable
from support.random_graphs import random_graph
from support.tosa_checks import needs_tosa, operations

pytestmark = needs_tosa


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_file(inputs, outputs):
    """Runs model.tosa on arrays by name, and returns the named outputs."""
    command = [Path(sysconfig.get_path("scripts")) / "tosa_reference_model", "--tosa_file", "model.tosa"]
    for index, array in enumerate(inputs.values()):
        np.save(f"ifm{index}.npy", array)
    for end, names in (("ifm", inputs), ("ofm", outputs)):
        files = (f"{end}{index}.npy" for index in range(len(names)))
        command += [f"--{end}_name", ",".join(names), f"--{end}_file", ",".join(files)]
    subprocess.run([*command, "--tosa_level", "EIGHTK"], check=True, timeout=120)
    return [np.load(f"ofm{index}.npy") for index in range(len(outputs))]


def test_armnn_convert_writes_tosa(rng):
    model = perceptron([4, 8, 3])
    armnn_convert(model, "model.tosa")
    inputs = random_inputs(armnn.load(model), rng)
    assert Path("model.tosa").read_bytes()[4:8] == b"TOSA"
    assert_same(*run_file(inputs, ["y"]), *run(armnn.load(model), inputs, "CpuRef"))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8])
def test_the_file_gives_what_the_backend_does(dtype, rng):
    graph = random_graph(5, dtype, only=["convolution", "depthwise", "arithmetic", "activation", "softmax"])
    armnn.save(graph, "model.tosa")
    inputs = random_inputs(graph, rng)
    for actual, expected in zip(run_file(inputs, graph.outputs), run(graph, inputs, "TosaRef"), strict=True):
        np.testing.assert_array_equal(actual.view(dtype), expected)


def test_a_quantized_classifier_needs_no_floats(models, rng):
    graph = armnn.load(models / "resnet8_cifar10_int8.tflite")
    assert not any(operation.is_float for operation in operations(armnn.optimize(graph).results))
    armnn.save(graph, "model.tosa")
    inputs = random_inputs(graph, rng)
    np.testing.assert_array_equal(run_file(inputs, graph.outputs), run(graph, inputs, "TosaRef"))


def test_ends_that_are_unused_repeated_or_constant():
    x, unused = variable([2]), variable([1])
    y = build.unary(UnaryOperation.NEG, x)
    outputs = {"x": x, "y": y, "same": y, "const_0": constant([7])}
    armnn.save(Graph({"x": x, "unused": unused}, outputs), "model.tosa")
    results = run_file({"x": np.array([1, 2], "f4"), "unused": np.zeros(1, "f4")}, ["x_1", "y", "same", "const_0"])
    assert [result.tolist() for result in results] == [[1, 2], [-1, -2], [-1, -2], [7]]


def test_state_becomes_an_input_and_an_output():
    x, total = variable([1]), variable([1])
    update = build.binary(BinaryOperation.ADD, x, total)
    armnn.save(Graph({"x": x}, {"y": total}, [State(total, np.zeros(1, "f4"), update)]), "model.tosa")
    results = run_file({"x": np.array([1], "f4"), "state0": np.array([5], "f4")}, ["y", "next_state0"])
    assert [result.tolist() for result in results] == [[5], [6]]


@pytest.mark.parametrize(("dtype", "version"), [(np.int32, (1, 0, False)), (np.int64, (1, 1, True))])
def test_only_int64_needs_the_draft(dtype, version):
    from tosa_tools import tosa_serializer

    x = variable([2], dtype)
    armnn.save(graph_of(x, build.unary(UnaryOperation.ABS, x)), "model.tosa")
    file = tosa_serializer.TosaSerializer()
    assert file.loadTosaFlatbuffer("model.tosa")
    written = file.getGraphTosaVersion()
    assert (written._major, written._minor, written._draft) == version


def test_every_layer_in_the_way_is_listed():
    x = variable([2])
    y = Builder(Origin("first")).unary(UnaryOperation.ATAN, x)
    y = Builder(Origin("second")).add(StandIn("Frobnicate", (y.info,)), y)
    with pytest.raises(armnn.Error, match=r"cannot save as TOSA .*Atan.*'first'.*Frobnicate.*'second'"):
        armnn.save(graph_of(x, y), "model.tosa")
    assert not list(Path().iterdir())


def test_an_end_that_tosa_cannot_hold_is_refused():
    x = variable([2], np.float64)
    with pytest.raises(armnn.Error, match=r"cannot save an input or output as TOSA: .* is float64"):
        armnn.save(graph_of(x, x), "model.tosa")


def test_a_target_is_refused():
    x = variable([2])
    with pytest.raises(armnn.Error, match=r"a \.tosa file has none"):
        armnn.save(graph_of(x, x), "model.tosa", target="20.08")
