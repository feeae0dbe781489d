"""What varies between the files of different releases, apart from their layers."""

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.graph import Graph, Origin
from armnn.core.layers import BinaryOperation, Builder
from support.armnn_cases import graphs_of
from support.armnn_files import assert_same_bytes, base_of, random_arguments, tables_of, written
from support.graphs import constant, run, variable

X, Y = np.float32([[1, 2, 3]]), np.float32([[10, 20, 30]])


@pytest.fixture
def root(tmp_path):
    """Inputs x and y, then x - y, a constant, the product of the two, and its output."""
    x, y = variable((1, 3)), variable((1, 3))
    difference = Builder(Origin("difference")).binary(BinaryOperation.SUB, x, y)
    product = Builder(Origin("product")).add(layers.ElementwiseBinary(BinaryOperation.MUL), difference, constant([[2]]))
    return tables_of(Graph({"x": x, "y": y}, {"z": product}), tmp_path) | {"additions": None}


def result(path, **options):
    return run(armnn.load(path, **options), {"x": X, "y": Y}, "CpuRef")[0].tolist()


def test_layers_in_any_order_and_no_identifier(root, tmp_path):
    path = written(tmp_path, root | {"layers": root["layers"][::-1]})
    path.write_bytes(path.read_bytes().replace(b"ARMN", bytes(4)))
    assert result(path) == [[-18, -36, -54]]


def test_without_feature_versions_the_ids_are_layer_indices(root, tmp_path):
    path = written(tmp_path, root | {"featureVersions": None, "inputIds": (1, 0), "outputIds": (5,)})
    assert list(armnn.load(path).inputs) == ["y", "x"]
    assert result(path) == [[-18, -36, -54]]


def test_ends_without_a_name_of_their_own_get_one(root, tmp_path):
    for index, name in ((0, "same"), (1, "same"), (5, "")):
        base_of(root, index)["layerName"] = name
    graph = armnn.load(written(tmp_path, root))
    assert (list(graph.inputs), list(graph.outputs)) == (["same", "same_1"], ["output_0"])


def test_a_consumer_may_see_another_shape(root, tmp_path):
    column = base_of(root, 2).outputSlots[0].tensorInfo | {"dimensions": (3, 1)}
    base_of(root, 2).inputSlots[0].update(isOverridden=True, overriddenTensorInfo=column)
    for index in (2, 4):
        base_of(root, index).outputSlots[0].tensorInfo["dimensions"] = (3, 3)
    assert result(written(tmp_path, root)) == (2 * (X.T - Y)).tolist()


def test_open_shapes_are_inferred_or_given(root, tmp_path):
    base_of(root, 0).outputSlots[0].tensorInfo.update(dimensions=(0, 3), dimensionSpecificity=(False, True))
    for index in (2, 4):
        base_of(root, index).outputSlots[0].tensorInfo.update(dimensions=(), dimensionality=0)
    path = written(tmp_path, root)
    assert armnn.load(path).outputs["z"].shape == (1, 3)
    assert armnn.load(path, input_shapes={"x": (4, 3)}).outputs["z"].shape == (4, 3)
    with pytest.raises(armnn.Error, match=r"input 'y' is fixed at \[1, 3\]"):
        armnn.load(path, input_shapes={"y": (4, 3)})


def test_a_model_is_cut_at_a_named_layer(root, tmp_path):
    assert result(written(tmp_path, root), outputs=["difference"]) == [[-9, -18, -27]]


def test_inline_weights_in_the_new_depthwise_order(rng, tmp_path):
    """As from 21.08 to 22.02, whose files claim to have weights as inputs."""
    (graph,) = graphs_of("Depthwise per axis", rng, ["int8"]).values()
    root = tables_of(graph, tmp_path)
    _, weights, bias, depthwise, _ = (layer.layer[1] for layer in root.layers)
    depthwise.update(weights=weights.input, biases=bias.input)
    depthwise.base["inputSlots"] = depthwise.base.inputSlots[:1]
    assert_same_bytes(graph, armnn.load(written(tmp_path, root)), random_arguments(graph, rng))
