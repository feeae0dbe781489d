"""armnn-convert writes only what it has checked."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import armnn
from armnn.cli import convert
from support.commands import armnn_convert, files, onnx_file, outputs_of, perceptron, with_unknown_operators


def input_shape(path):
    return armnn.load(path).inputs["x"].info.shape


@pytest.mark.parametrize("target", [None, *armnn.RELEASES])
def test_the_file_gives_the_sources_outputs(target):
    model = perceptron([4, 8, 2])
    result = armnn_convert.json(model, "out.armnn", *(["--target", target] if target else []))
    assert files() == ["model.onnx", "out.armnn"]
    assert result["output"]["bytes"] == Path("out.armnn").stat().st_size
    assert result["proof"]["runs"] == 2 and result["upstream"]["supported"]
    np.testing.assert_allclose(outputs_of("out.armnn")["y"], outputs_of(model)["y"], atol=1e-6)


def test_it_optimizes_unless_told_not_to():
    nodes = [make_node("Transpose", [a], [b]) for a, b in ("xa", "ab")] + [make_node("Tanh", ["b"], ["y"])]
    model = onnx_file(nodes, {"x": [2, 3]})
    text = armnn_convert(model, "out.armnn").stdout
    assert "model.onnx: 3 layers" in text and "out.armnn: 1 layer," in text
    assert "out.armnn: 3 layers" in armnn_convert(model, "out.armnn", "--no-optimize").stdout


@pytest.mark.parametrize(
    ("operator", "output", "dtype"),
    [("Abs", "y", np.float32), ("Sqrt", "y", np.float32), ("Abs", "y", np.int8), ("Neg", "z", np.float32)],
)
def test_a_wrong_conversion_replaces_nothing(monkeypatch, operator, output, dtype):
    wrong = armnn.load(onnx_file([make_node(operator, ["x"], [output])], {"x": [32]}, [output], dtype=dtype))
    monkeypatch.setattr(convert, "optimize", lambda graph: wrong)
    model = onnx_file([make_node("Neg", ["x"], ["y"])], {"x": [32]}, dtype=dtype)
    Path("out.armnn").write_text("precious")
    assert "nothing was written" in armnn_convert.refusal(model, "out.armnn", status=3)
    assert Path("out.armnn").read_text() == "precious" and files() == ["model.onnx", "out.armnn"]


def test_a_model_that_refuses_random_inputs_is_written_only_unchecked():
    nodes = [make_node("Add", ["x", "far"], ["index"]), make_node("Gather", ["table", "index"], ["y"])]
    model = onnx_file(nodes, {"x": [4]}, constants={"far": np.int32(9), "table": np.int32([1, 2])}, dtype=np.int32)
    assert "--no-verify" in armnn_convert.refusal(model, "out.armnn")
    assert armnn_convert.json(model, "out.armnn", "--no-verify")["proof"] is None


def test_what_upstream_lacks_is_reported_or_with_a_target_refused():
    model = onnx_file([make_node("Atan", ["x"], ["y"], "angle")], {"x": [4]})
    assert "'angle'" in armnn_convert.refusal(model, "out.armnn", "--target", "24.11")
    assert files() == ["model.onnx"]
    text = armnn_convert(model, "out.armnn").stdout
    assert "cannot run it" in text and "Atan at 'angle'" in text


def test_refusals_leave_no_file():
    assert "Twiddle" in armnn_convert.refusal(with_unknown_operators(), "out.armnn")
    model = perceptron([4, 2])
    assert "nowhere/out.armnn: cannot be written" in armnn_convert.refusal(model, "nowhere/out.armnn")
    assert "not a file" in armnn_convert.refusal(model, ".")
    assert ".tflite" in armnn_convert.refusal(model, "out.tflite", status=2)
    assert "the file to write" in armnn_convert.refusal(model, status=2)
    assert files() == ["model.onnx"]


def test_a_file_can_be_rewritten_for_another_release():
    armnn_convert(perceptron([4, 2]), "newest.armnn")
    newest = Path("newest.armnn").read_bytes()
    armnn_convert("newest.armnn", "out.armnn", "--target", "20.08")
    assert Path("out.armnn").read_bytes() != newest


@pytest.mark.parametrize("form", ["protobuf", "textproto"])
def test_armnn_converters_command_line(form):
    onnx.save(onnx.load(perceptron([4, 2])), "source", format=form)
    kind = "onnx-binary" if form == "protobuf" else "onnx-text"
    armnn_convert("-f", kind, "-m", "source", "-i", "x", "-s", "3,4", "-o", "y", "-p", "out.armnn")
    assert input_shape("out.armnn") == (3, 4)


@pytest.mark.parametrize(("name", "shape"), [("input", "3,4"), ("x", "3,5")])
def test_names_and_shapes_that_armnn_converter_ignored_are_ignored_with_a_note(name, shape):
    result = armnn_convert("-m", perceptron([4, 2]), "-i", name, "-s", shape, "-o", "anything", "-p", "out.armnn")
    assert "-s is ignored" in result.stderr and input_shape("out.armnn") == (1, 4)


def test_tosa():
    pytest.importorskip("tosa_tools")
    assert armnn_convert.json(perceptron([4, 2]), "out.tosa")["output"]["bytes"] == Path("out.tosa").stat().st_size
    assert Path("out.tosa").read_bytes()[4:8] == b"TOSA"


def test_tosa_is_written_whole_or_not_at_all():
    armnn_convert.refusal(with_unknown_operators(), "out.tosa")
    assert files() == ["model.onnx"]
    assert "no release" in armnn_convert.refusal(perceptron([4, 2]), "out.tosa", "--target", "20.08", status=2)


def test_a_drawing_has_every_layer_and_edge_and_keeps_names_as_text():
    nodes = [make_node("Tanh", ["x"], ["a"], 'say "hi" \\N &lt;'), make_node("Sub", ["x", "a"], ["y"], "minus")]
    armnn_convert(onnx_file(nodes, {"x": [2]}), "graph.DOT")
    text = Path("graph.DOT").read_text()
    assert r'"Activation\nsay \"hi\" \\N &amp;lt;"' in text
    edges = {line.split("[")[0].strip() for line in text.splitlines() if "->" in line}
    assert edges == {"input0 -> layer0", "input0 -> layer1", "layer0 -> layer1", "layer1 -> output0"}
