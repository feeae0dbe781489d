"""`save` and `obstacles` as their users meet them."""

import subprocess
import sys

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.graph import Origin
from armnn.core.layers import Activation, ActivationFunction, Builder
from armnn.schemas.reader import decode
from support.armnn_cases import graphs_of
from support.graphs import graph_of, variable
from support.random_graphs import random_graph


def chain(*steps):
    y = x = variable((2, 3))
    for index, layer in enumerate(steps):
        y = Builder(Origin(f"step{index}", ("SOURCE",))).add(layer, y)
    return graph_of(x, y)


ERF, GELU = layers.ElementwiseUnary(layers.UnaryOperation.ERF), Activation(ActivationFunction.GELU)


def stored_kinds(graph, path, target=None):
    armnn.save(graph, path, target)
    return [layer.layer[0].removesuffix("Layer") for layer in decode(path.read_bytes()).layers]


def test_the_same_graph_gives_the_same_bytes(tmp_path):
    for name in "ab":
        armnn.save(random_graph(3, np.int8, steps=30), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_target_lists_all_that_it_lacks_and_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.armnn"
    path.write_text("old")
    with pytest.raises(armnn.Error, match=r"no Erf \(at 'step0' and 1 more\); Activation: there is no Gelu"):
        armnn.save(chain(ERF, GELU, ERF), path, target="23.08")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_obstacles_name_the_layer_and_its_source():
    graph = chain(Activation.clamp(0), ERF, GELU)
    assert armnn.obstacles(graph, "24.11") == [
        armnn.Obstacle("step1", "ElementwiseUnary", ("SOURCE",), "there is no Erf")
    ]
    assert [obstacle.name for obstacle in armnn.obstacles(graph)] == ["step1", "step2"]


def test_unread_operators_are_refused_together(tmp_path):
    info = variable((2, 3)).info
    graph = chain(layers.StandIn("FIRST", (info,)), layers.StandIn("SECOND", (info,)))
    assert len(armnn.obstacles(graph)) == 2
    with pytest.raises(armnn.Error, match=r"cannot save FIRST: .*; SECOND: "):
        armnn.save(graph, tmp_path / "model.armnn")


@pytest.mark.parametrize("target", ["21.02", 20.08, ""])
def test_an_unknown_target_is_refused(target, tmp_path):
    with pytest.raises(armnn.Error, match=r"must be one of '20\.08', '23\.08', '24\.11'"):
        armnn.save(chain(), tmp_path / "model.armnn", target)


@pytest.mark.parametrize("place", ["missing/model.armnn", "."])
def test_a_place_that_cannot_be_written_is_named(place, tmp_path):
    with pytest.raises(armnn.Error, match=f"{tmp_path / place}: cannot be written"):
        armnn.save(chain(), tmp_path / place)
    assert not list(tmp_path.iterdir())


def test_saving_through_a_link_keeps_the_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "model.armnn")
    armnn.save(chain(), tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "model.armnn").is_file()


@pytest.mark.parametrize(
    ("case", "encoding", "target", "expected"),
    [
        ("Convolution", "int8", None, ["Constant", "Constant", "Convolution2d"]),
        ("Convolution", "int8", "20.08", ["Convolution2d"]),
        ("scalars", "float32", "23.08", ["Constant", "ElementwiseBinary"]),
        ("scalars", "float32", "20.08", ["Constant", "Addition"]),
        ("SiLu", "float32", None, ["Activation", "ElementwiseBinary"]),
        ("SiLu", "int8", None, ["StandIn"]),
        ("Softmax inner", "float32", "23.08", ["Softmax"]),
        ("Softmax inner", "float32", None, ["Transpose", "Softmax", "Transpose"]),
        ("Pad Reflect", "uint8", "23.08", ["Pad"]),
        ("Lstm results", "float32", None, ["UnidirectionalSequenceLstm"]),
        ("QLstm", "uint8", "20.08", ["QuantizedLstm"]),
        ("QLstm projected", "int8", "20.08", ["QLstm"]),
        ("Convolution3d", "int8", None, ["Constant", "Constant", "Convolution3d"]),
        ("Scatter Add", "float32", "24.11", ["Constant", "ScatterNd"]),
        ("constant output", "float64", None, ["Constant", "StandIn"]),
    ],
)
def test_layers_are_stored_as_the_target_has_them(case, encoding, target, expected, rng, tmp_path):
    stored = stored_kinds(graphs_of(case, rng, [encoding])[encoding], tmp_path / "model.armnn", target)
    assert [kind for kind in stored if kind not in ("Input", "Output", "Splitter")] == expected


def test_importing_the_package_loads_no_parser_and_no_writer():
    modules = subprocess.check_output([sys.executable, "-c", "import armnn, sys; print(*sys.modules)"], text=True)
    heavy = {"flatbuffers", "onnx", "tflite", "armnn.schemas", "armnn.serializer.lowering"}
    assert not {*heavy, *(f"armnn.parsers.{name}" for name in ("armnn", "onnx", "tflite"))} & set(modules.split())
