"""Shapes, cuts, stored weights, and the refusal of what cannot be read."""

import gc
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import armnn
from armnn.parsers.onnx import OPERATORS
from support.graphs import kinds
from support.onnx_models import (
    assert_matches,
    case,
    fed,
    initializer,
    model_of,
    parsed,
    run,
    saved,
    weights,
)

HEADS = """g (float[batch, length, 6] x, float[batch, length] mask) => (float[] y) {
    shape = Shape(x)   front = Slice(shape, zero, two)   target = Concat<axis = 0>(front, two, rest)
    split = Reshape(x, target)   wide = Unsqueeze(mask, axes)   [scaling] y = Mul(split, wide)
}"""
ADD = "g (float[4] x) => (float[4] y) { y = Add(x, w) }"
X = {"x": np.arange(4, dtype=np.float32)}


@pytest.fixture
def heads(tmp_path):
    return saved(parsed(HEADS, zero=[0], two=[2], rest=[-1], axes=[2, 3]), tmp_path)


def refusal(model, folder):
    with pytest.raises(armnn.Error) as caught:
        armnn.compile(armnn.load(saved(model, folder)), ["CpuRef"])
    return str(caught.value)


@pytest.mark.parametrize(("batch", "length"), [(1, 5), (3, 2)])
def test_open_shapes_are_specialised(batch, length, heads, rng, tmp_path, backend):
    feeds = {"x": fed(batch, length, 6).draw(rng), "mask": fed(batch, length).draw(rng)}
    assert_matches(heads, feeds, tmp_path, backend)


def test_named_sizes_carry_over_and_shape_arithmetic_leaves_no_layer(heads):
    graph = armnn.load(heads, {"x": (2, 7, 6)})
    assert graph.inputs["mask"].shape == (2, 7)
    assert set(kinds(graph)) == {"Reshape", "ElementwiseBinary"}


def test_an_open_length_is_shown_as_none_and_saving_asks_for_it(heads, tmp_path):
    graph = armnn.load(heads)
    assert (graph.inputs["x"].info.shape, graph.inputs["mask"].info.shape) == ((1, None, 6), (1, None))
    with pytest.raises(armnn.Error, match="--shape x=1,SIZE,6"):
        armnn.save(graph, tmp_path / "heads.armnn")


def test_layers_remember_their_operator(heads):
    origin = armnn.load(heads, {"x": (1, 2, 6)}).outputs["y"].producer.origin
    assert (origin.name, origin.operators) == ("scaling", ("Mul",))


def test_cut_gets_round_an_operator_that_is_refused(tmp_path):
    path = saved(parsed("g (float[4] x) => (int64[1, N] y) { inner = Neg(x)  y = local.Foo(inner) }"), tmp_path)
    assert "not supported" in refusal(path, tmp_path)
    np.testing.assert_array_equal(run(path, X, "CpuRef", outputs=["inner"])["inner"], -X["x"])
    with pytest.raises(armnn.Error, match=r"no tensor is named 'iner'.*inner"):
        armnn.load(path, outputs=["iner"])


def test_unsorted_nodes_stale_shapes_and_weights_among_the_inputs(tmp_path, backend):
    model = parsed("g (float[4] x, float[4] w) => (float[4] y) { y = Neg(a)  a = Add(x, w) }", w=[1.0] * 4)
    model.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.INT8, [9, 9]))
    np.testing.assert_array_equal(run(saved(model, tmp_path), X, backend)["y"], [-1, -2, -3, -4])


def test_long_chain_needs_no_recursion(tmp_path):
    nodes = [helper.make_node("Neg", [f"t{i}"], [f"t{i + 1}"]) for i in reversed(range(3000))]
    assert len(armnn.load(saved(model_of(nodes, {"t0": X["x"]}, ["t3000"]), tmp_path)).nodes) == 3000


def test_text_format(tmp_path):
    onnx.save(parsed(ADD, w=[1.0] * 4), path := tmp_path / "model.textproto")
    np.testing.assert_array_equal(run(path, X, "CpuRef")["y"], [1, 2, 3, 4])
    path.write_text(path.read_text()[:-30])
    assert "text form is malformed" in refusal(path, tmp_path)


def test_protobuf_is_released(heads):
    def count():
        gc.collect()
        return sum(isinstance(thing, onnx.ModelProto | onnx.NodeProto | TensorProto) for thing in gc.get_objects())

    before, graph = count(), armnn.load(heads, {"x": (1, 2, 6)})
    assert graph.nodes
    assert count() == before


@pytest.mark.parametrize(
    "code", ["FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE", "INT8", "UINT16", "INT64", "UINT64", "BOOL"]
)
def test_weights_in_typed_fields(code, tmp_path):
    model = parsed("g (float[4] x) => (float[4] y) { f = Cast<to = 1>(w)  y = Add(x, f) }")
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.DataType.Value(code), [4], [1, 0, 1, 1]))
    np.testing.assert_array_equal(run(saved(model, tmp_path), X, "CpuRef")["y"], [1, 1, 3, 4])


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
def test_sparse_weights(indices, tmp_path):
    model = parsed("g (float[2, 2] x) => (float[2, 2] y) { y = Add(x, w) }")
    sparse = helper.make_sparse_tensor(initializer("w", [5.0, 7.0]), initializer("", indices), [2, 2])
    model.graph.sparse_initializer.append(sparse)
    assert_matches(model, {"x": X["x"].reshape(2, 2)}, tmp_path, "CpuRef")


@pytest.mark.parametrize("is_one_file", [True, False])
def test_external_data(is_one_file, rng, tmp_path, backend):
    model, feeds = case("Gemm", fed(2, 4), weights(4, 3), weights(3)).build(rng)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=is_one_file, size_threshold=0)
    assert onnx.load(path, load_external_data=False).graph.initializer[0].external_data
    assert_matches(path, feeds, tmp_path, backend)


@pytest.mark.parametrize("outputs", [None, ["a"]])
def test_a_graph_lists_all_its_files_even_when_it_is_cut(outputs, tmp_path, monkeypatch):
    text = """g (float[4] x, bool c) => (float[] y) { a = Neg(x)   b = Add(a, w)   y = If(c) <
        then_branch = one () => (float[] t) { k = Constant<value = float[4] k {1, 2, 3, 4}>()   t = Add(b, k) },
        else_branch = other () => (float[] e) { e = Neg(b) }> }"""
    model = parsed(text, w=np.ones(4, np.float32))
    model.graph.node[2].attribute[0].g.node[0].attribute[0].t.CopyFrom(initializer("k", np.ones(4, np.float32)))
    apart = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, **apart)
    monkeypatch.chdir(tmp_path)
    graph = armnn.load("model.onnx", outputs=outputs)
    assert graph.files == armnn.optimize(graph).files == (tmp_path / "model.onnx", tmp_path / "w", tmp_path / "k")


def test_model_and_data_as_links_into_a_download_cache(rng, tmp_path):
    model, feeds = case("Add", fed(4), weights(4)).build(rng)
    for name in ("blobs", "snapshot"):
        (tmp_path / name).mkdir()
    onnx.save(model, tmp_path / "blobs/model", save_as_external_data=True, location="weights", size_threshold=0)
    expected = run(tmp_path / "blobs/model", feeds, "CpuRef")["y0"]
    for name in ("model", "weights"):
        (tmp_path / "snapshot" / name).symlink_to((tmp_path / "blobs" / name).rename(tmp_path / f"blobs/{name}-hash"))
    np.testing.assert_array_equal(run(tmp_path / "snapshot/model", feeds, "CpuRef")["y0"], expected)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "absent.bin"}, "missing"),
        ({"location": "inside.bin", "offset": "8", "length": "16"}, "cut short"),
        ({"location": "inside.bin", "offset": "8"}, "does not make float32"),
        ({"location": "inside.bin", "offset": "many"}, "does not make float32"),
    ],
)
def test_bad_external_data(entries, message, tmp_path):
    (folder := tmp_path / "model").mkdir()
    for path in (tmp_path / "outside.bin", folder / "inside.bin"):
        path.write_bytes(bytes(16))
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    model = parsed(ADD)
    tensor = model.graph.initializer.add(name="w", dims=[4], data_type=1, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    assert message in refusal(model, folder)


@pytest.mark.parametrize("refused", ["StringNormalizer(b)", "local.Foo(b)", "local.Find(b)"])
def test_the_advice_to_cut_names_what_the_refused_operator_reads(refused, tmp_path):
    text = f"""g (float[4] x) => (y) {{ a = Neg(x)   b = Relu(a)   i = {refused}   y = TfIdfVectorizer(i) }}
        <domain: "local", opset_import: ["" : 21]> Find (p) => (r) {{ q = Abs(p)   r = StringNormalizer(q) }}"""
    path = saved(parsed(text), tmp_path)
    assert re.findall(r"--outputs (\w+)", refusal(path, tmp_path)) == ["b"]
    assert armnn.check(armnn.load(path, outputs=["b"])).supported


def test_every_unknown_operator_is_in_one_message(tmp_path):
    text = """g (float[4] x) => (float[] y) {
        a = local.Foo(x)   b = Relu(a)   c = local.Bar(b)   d = StringNormalizer(x)   e = Neg(d)   f = Add(c, e)
        g = TfIdfVectorizer(x)   y = Concat<axis = 0>(f, g) }"""
    message = refusal(parsed(text), tmp_path)
    assert all(name in message for name in ("local.Foo", "local.Bar", "StringNormalizer", "TfIdfVectorizer"))
    assert not any(name in message for name in ("Relu", "Add", "Concat"))


def test_layers_after_an_unknown_operator_are_judged_if_its_shape_can_be_told(tmp_path):
    model = parsed("g (float[4] x) => (float[4] y) { a = Dropout(x, ratio, on)  y = Relu(a) }", ratio=0.5, on=True)
    assert kinds(armnn.load(saved(model, tmp_path))) == ["StandIn", "Activation"]


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (case("Relu", fed(4), novelty=1), "its attribute 'novelty' is not supported"),
        (case("Relu", fed(4), fed(4)), "its input 1 is not supported"),
        (case("Relu", fed(4), outputs=2), "only the first 1 of its outputs"),
        (case("Add", fed(2, 2), fed(2, 2), opset=6, broadcast=1, axis=1), "does not fit into [2, 2] from axis 1"),
        (case("Add", fed(4)), "input 1 is missing"),
        (case("Add", fed(4), fed(3)), "Add 'y0': the shapes [4] and [3] do not broadcast"),
        (case("Softmax", fed(4), axis=1.5), "the attribute 'axis' is of type FLOAT, but must be INT"),
        (case("Unsqueeze", fed(4), fed(2, dtype=np.int64)), "its axes must be constant or follow from shapes"),
        (case("Resize", fed(1, 1, 2, 2), None, [1.0] * 4, mode="area"), "its mode is 'area'"),
        (case("Cast", fed(4), to=TensorProto.STRING), "type STRING are not supported"),
        (case("com.microsoft.nchwc.ReorderInput", fed(1, 8, 2, 2)), "ORT_ENABLE_EXTENDED"),
        (case("Range", 0, 2**40, 1), "above the limit"),
        (case("Tile", [1.0], [2**30]), "above the limit"),
        (case("Resize", fed(1, 1, 2), None, None, [1, 1, 2**25], mode="linear"), "above the limit"),
        (case("BatchNormalization", fed(2, 3), *[weights(3)] * 4, training_mode=1), "training mode"),
        (
            case(
                "AveragePool",
                fed(1, 1, 6),
                kernel_shape=[2],
                dilations=[2],
                strides=[2],
                ceil_mode=1,
                count_include_pad=1,
            ),
            "engines disagree",
        ),
    ],
    ids=str,
)
def test_refusals_name_the_cause(example, message, rng, tmp_path):
    assert message in refusal(example.build(rng)[0], tmp_path)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, a)  a = Neg(y)", "cycle"),
        ("y = Neg(nowhere)", "'nowhere' is neither an input, a weight nor computed"),
        ("y = Neg(x)  y = Abs(x)", "'y' is computed twice"),
        ("y, y = Split<num_outputs = 2>(x)", "'y' is computed twice"),
        ("p = Constant<value = complex64[2] {1, 0, 1, 0}>()  y = Pad(x, p)", "pads must be real numbers"),
    ],
)
def test_malformed_graphs(body, message, tmp_path):
    assert message in refusal(parsed(f"g (float[4] x) => (float[4] y) {{ {body} }}"), tmp_path)


def test_listed_operators():
    assert {"Conv", "Mish", "com.microsoft.QLinearAdd"} <= set(OPERATORS)
    assert not {"StringNormalizer", "TfIdfVectorizer"} & set(OPERATORS)


def test_an_impossible_opset_is_refused(tmp_path):
    model = parsed("g (float[4] x) => (float[4] y) { y = Mish(x) }")
    model.opset_import[0].version = 2**40
    assert f"imports opset {2**40}" in refusal(model, tmp_path)


def test_an_attribute_whose_name_is_not_text_is_refused(tmp_path):
    model = parsed("g (float[4] x) => (float[1] y) { y = Constant<value = float[1] {1}>() }")
    model.ParseFromString(model.SerializeToString().replace(b"value", b"valu\xff"))
    assert "its value is missing" in refusal(model, tmp_path)
