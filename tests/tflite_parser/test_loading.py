"""Which part of a file is loaded, for which shapes, and what is said of the rest."""

import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.graphs import assert_same, kinds
from support.tflite_models import (
    Subgraph,
    applying,
    interpreter_of,
    model_of,
    network_runs,
    packed,
    tensor,
    with_signatures,
)

CODES = schema.BuiltinOperator


def test_the_schema_package_is_not_imported_whole(load):
    load(applying("GELU", options=schema.GeluOptionsT()))
    assert "tflite" not in sys.modules


@pytest.mark.parametrize(
    ("old", "new"), [(CODES.TANH, 0), (0, CODES.TANH), (CODES.TANH, CODES.TANH), (127, CODES.GELU)]
)
def test_operator_code_may_be_in_either_field(agrees, floats, old, new):
    model = model_of(applying("GELU", options=schema.GeluOptionsT()))
    model.operatorCodes = [schema.OperatorCodeT(old, builtinCode=new)]
    (node,) = agrees(model, [[floats(2, 3)]]).nodes
    assert node.origin.operators == ("GELU" if old == 127 else "TANH",)


def test_ends_keep_their_names_and_order(load, floats):
    graph = Subgraph([b := tensor((2,), name="b"), a := tensor((2,), name="a")])
    z, y = graph.add("NEG", a, into=tensor(name="z")), graph.add("ABS", b, into=tensor(name="y"))
    loaded = load(graph.giving(z, a, y))
    assert (list(loaded.inputs), list(loaded.outputs)) == (["b", "a"], ["z", "a", "y"])


def test_ends_without_a_name_of_their_own_stay_apart(agrees, floats):
    graph = Subgraph([tensor((2,), name="x"), tensor((2,), name="x"), tensor((2,), name="")])
    total = graph.add("ADD_N", *graph.inputs, into=tensor(name=""))
    agrees(graph.giving(total, total), [[floats(2), floats(2), floats(2)]])


@pytest.fixture
def two_signatures():
    return packed(with_signatures(encode=applying("TANH"), decode=applying("EXP", (4,))))


def test_signature_gives_its_own_names(load, floats, two_signatures):
    x = floats(4)
    expected = interpreter_of(two_signatures).get_signature_runner("decode")(x0=x)
    actual = armnn.compile(load(two_signatures, subgraph="decode")).run({"x0": x})
    assert list(actual) == list(expected) == ["y0"]
    assert_same(actual["y0"], expected["y0"])


@pytest.mark.parametrize(("wanted", "shape"), [(None, (2, 3)), (0, (2, 3)), (1, (4,)), ("1", (4,))])
def test_subgraph_is_chosen_by_number(load, two_signatures, wanted, shape):
    assert load(two_signatures, subgraph=wanted).inputs["x"].shape == shape


@pytest.mark.parametrize("wanted", ["encoder", 2, -1, pytest.param("9" * 5000, id="endless")])
def test_unknown_signature_lists_the_choices(load, two_signatures, wanted):
    with pytest.raises(armnn.Error, match=r"signatures are \['encode', 'decode'\], and the subgraphs 0 to 1"):
        load(two_signatures, subgraph=wanted)


def flattening_network(floats, **fields):
    """A convolution and a flattening by shape arithmetic, with the stored shapes of an 8x8 picture."""
    graph = Subgraph([x := tensor((1, 8, 8, 2), name="x", **fields)])
    options, into = schema.Conv2DOptionsT(0, 2, 2), tensor((1, 4, 4, 3), name="features")
    features = graph.add("CONV_2D", x, floats(3, 3, 3, 2), floats(3), options=options, into=into)
    shape = graph.add(
        "SHAPE", features, options=schema.ShapeOptionsT(schema.TensorType.INT32), into=tensor((4,), np.int32)
    )
    batch = graph.add("STRIDED_SLICE", shape, [0], [1], [1], options=schema.StridedSliceOptionsT(shrinkAxisMask=1))
    flat = graph.add("PACK", batch, -1, options=schema.PackOptionsT(2), into=tensor((2,), np.int32))
    graph.add("RESHAPE", features, flat, into=tensor((1, 48), name="flat"))
    return graph


@pytest.mark.parametrize("shape", [(1, 8, 8, 2), (3, 7, 11, 2)])
def test_model_is_resized_and_its_shape_arithmetic_folded(agrees, floats, shape):
    graph = agrees(flattening_network(floats), [[floats(*shape)]], {"x": shape})
    assert kinds(graph) == ["Convolution2d", "Reshape"]


def test_open_batch_is_one(load, floats):
    assert load(flattening_network(floats, shapeSignature=[-1, 8, 8, 2])).inputs["x"].shape == (1, 8, 8, 2)


def test_an_open_size_stays_open(load):
    graph = Subgraph([x := tensor((1, 1, 3), name="x", shapeSignature=[-1, -1, 3])])
    graph.add("TANH", x)
    network = armnn.compile(load(graph), ["CpuAcc"])
    assert network.inputs["x"].shape == (1, None, 3)
    for shape in [(1, 5, 3), (4, 9, 3), (2, 0, 3)]:
        (y,) = network.run({"x": np.ones(shape, np.float32)}).values()
        np.testing.assert_allclose(y, np.full(shape, np.tanh(1), np.float32), rtol=1e-6, strict=True)


def test_shape_that_does_not_fit_names_the_operator(load, floats):
    with pytest.raises(armnn.Error, match=r"operator 0 \(CONV_2D 'features'\).* 5 channels"):
        load(flattening_network(floats), {"x": (1, 8, 8, 5)})


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 1, 2, 1, 2, 1, 2, 3)])
def test_scalars_empty_tensors_and_high_ranks(agrees, floats, shape):
    agrees(applying("MUL", shape, 2.0, options=schema.MulOptionsT()), [[floats(*shape)]])


def test_cut_leaves_out_what_would_not_fit(load, floats):
    graph = flattening_network(floats)
    graph.add("RESHAPE", *graph.outputs, [48])
    cut = load(graph, {"x": (1, 4, 4, 2)}, outputs=["flat", "features"])
    assert [(name, x.shape) for name, x in cut.outputs.items()] == [("flat", (1, 12)), ("features", (1, 2, 2, 3))]


def test_cut_at_an_unknown_name_suggests_one(load, floats):
    with pytest.raises(armnn.Error, match=r"no tensor is named 'feature'; try \['features'\]"):
        load(flattening_network(floats), outputs=["feature"])


def test_cut_gets_round_an_unknown_operator(load):
    graph = applying("GREATER", (3,), 0.0, into=tensor((3,), bool, name="mask"))
    graph.add("Mystery", *graph.outputs, into=tensor((1, 1), np.int64))
    with pytest.raises(armnn.Error, match=r"Mystery: this operator is not supported.*--outputs"):
        armnn.compile(load(graph))
    ((mask,),) = network_runs(load(graph, outputs=["mask"]), [[np.float32([1, -1, 2])]], "CpuRef")
    assert mask.tolist() == [True, False, True]


def test_unknown_operators_come_in_one_message(load, tmp_path):
    graph = applying("Mystery", into=tensor((2, 3)))
    for kind in ("TANH", "FlexErf", "SKIP_GRAM", "NEG"):
        graph.add(kind, *graph.outputs, into=tensor((2, 3)))
    model = model_of(graph)
    model.operatorCodes[-1].builtinCode = 999
    loaded = load(model)
    assert [layer.backend for layer in armnn.check(loaded, ["CpuRef"]).layers] == [None, "CpuRef", None, None, None]
    for refused in (armnn.compile, lambda graph: armnn.save(graph, tmp_path / "model.armnn")):
        with pytest.raises(armnn.Error, match=r"(?s)Mystery.*FlexErf.*SKIP_GRAM.*builtin operator 999"):
            refused(loaded)


def test_shape_of_an_unknown_result_does_not_hide_it(load):
    graph = applying("Mystery", into=tensor((2, 3)))
    graph.add("SHAPE", *graph.outputs, into=tensor((2,), np.int32))
    with pytest.raises(armnn.Error, match="Mystery"):
        armnn.compile(load(graph))


def test_parameter_that_is_only_known_at_run_time_is_reported(load):
    graph = Subgraph([tensor((2, 3)), tensor((2,), np.int32)])
    graph.add("TRANSPOSE", *graph.inputs)
    with pytest.raises(armnn.Error, match="TRANSPOSE: its permutation is only known at run time"):
        armnn.compile(load(graph))
