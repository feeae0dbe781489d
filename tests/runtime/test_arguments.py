"""An argument of the wrong type gets an armnn.Error that says what to give."""

import io
from pathlib import Path

import numpy as np
import pytest

import armnn
from support.graphs import counter

MODEL = Path(__file__).parents[2] / "examples/shapes.onnx"
ONE = {"x": np.ones(2, np.float32)}
INFO = armnn.TensorInfo((2,), np.dtype(np.float32))


def assert_refused(message, function, *arguments, **options):
    with pytest.raises(armnn.Error, match=message) as caught:
        function(*arguments, **options)
    assert len(str(caught.value)) < 300 + len(str(MODEL))


@pytest.mark.parametrize("path", [MODEL.read_bytes(), io.BytesIO(), None, 3, counter()], ids=type)
def test_a_path(path):
    assert_refused("must be a file's name.* saved to a file first", armnn.load, path)
    assert_refused("must be a file's name", armnn.save, counter(), path)


def test_a_path_that_is_a_files_content():
    assert_refused("NUL character", armnn.load, MODEL.read_bytes().decode("latin-1"))


@pytest.mark.parametrize("graph", ["model.onnx", MODEL, None], ids=type)
def test_a_graph(graph, tmp_path):
    for function in (armnn.optimize, armnn.check, armnn.compile, armnn.obstacles):
        assert_refused(r"armnn\.load\(path\)", function, graph)
    assert_refused(r"armnn\.load\(path\)", armnn.compare, graph, ONE)
    assert_refused(r"armnn\.load\(path\)", armnn.save, graph, tmp_path / "model.armnn")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_shapes": (1, 1, 32, 32)}, r"dictionary of shapes for the inputs \['picture'\]"),
        ({"input_shapes": lambda declared: [1]}, "dictionary of shapes"),
        ({"input_shapes": {"picture": 4}}, "list of sizes"),
        ({"input_shapes": {"picture": "1,1,32,32"}}, "whole numbers"),
        ({"outputs": 0}, "list of tensors' names"),
        ({"outputs": [0]}, "outputs holds 0"),
        ({"subgraph": [0]}, "signature's name"),
    ],
)
def test_options_of_load(options, message):
    assert_refused(message, armnn.load, MODEL, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": 2}, "list of names"),
        ({"backends": [None]}, "backends holds None"),
        ({"threads": "2"}, "whole number"),
        ({"cpu": 8.2}, "cpu is 8.2, but must be a name"),
        ({"device": 0}, "device is 0"),
        ({"fast_math": "false"}, "True or False"),
    ],
)
def test_options_of_compile(options, message):
    assert_refused(message, armnn.compile, counter(), **options)


def test_comparing():
    assert_refused("must be a number", armnn.compare, counter(), ONE, tolerance="1")
    assert_refused("list of names", armnn.compare, counter(), ONE, reference=1)
    assert_refused("must be a TensorInfo", armnn.difference, [1], [1], np.float32)
    assert_refused("must be a number", armnn.difference, [1], [1], INFO, "1")
    for values in (ONE, [[1], [1, 2]], "text"):
        assert_refused("array of numbers", armnn.difference, values, values, INFO)


def test_a_target(tmp_path):
    assert_refused("must be one of", armnn.save, counter(), tmp_path / "model.armnn", 23.08)
