"""Scripts that were written for ExecuteNetwork."""

import json
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import armnn
from support.commands import armnn_run, echo, encoded_echo, file_of, onnx_file, perceptron
from support.graphs import quantized


@pytest.fixture
def two_by_two():
    for name, text in {"a": "5 7", "b": "1 2", "c": "0.25 1e7"}.items():
        file_of(text, name)
    nodes = [make_node("Sub", ["p", "q"], ["less"]), make_node("Add", ["p", "q"], ["more"])]
    return onnx_file(nodes, {"p": [1, 2], "q": [1, 2]}, ["less", "more"])


def printed(*arguments, status=0):
    return re.sub(r"\d+\.\d\d ms", "# ms", armnn_run("-m", *arguments, status=status).stdout).splitlines()


def test_the_printed_format(two_by_two):
    assert printed(two_by_two, "--input-tensor-data=a,b") == [
        "Info: Parsing time: # ms",
        "Info: Optimization time: # ms",
        "===== Network Info =====",
        "Inputs in order:",
        "p, [1,2], Float32",
        "q, [1,2], Float32",
        "Outputs in order:",
        "less, [1,2], Float32",
        "more, [1,2], Float32",
        "",
        "less: 4.000000 5.000000 ",
        "more: 6.000000 9.000000 ",
        "Info: Inference time: # ms",
    ]


def test_quantized_tensors_and_zeros_by_default():
    model = encoded_echo([2], quantized(np.uint8, 0.5, 10))
    assert {"x, [2], QAsymmU8 Quantization Offset: 10 Quantization scale: 0.5", "y: 0 0 "} <= set(printed(model))
    assert "y: 13 6 " in printed(model, "-d", file_of("1.5 -2"), "-q")
    assert "y: -5.000000 -5.000000 " in printed(model, "-l")


def test_names_order_the_files(two_by_two):
    lines = printed(two_by_two, "-i", "q,p", "-d", "a,b", "-o", "more,less", "-w", "first,second.npy", "-N")
    assert Path("first").read_text() == "more, Float32 : 6 9 " and np.load("second.npy").tolist() == [[-4, -5]]
    assert lines[-2:] == ["", "Info: Inference time: # ms"]


@pytest.fixture
def detector(two_by_two):
    nodes = [
        make_node(kind, ["p", "q"], [name]) for kind, name in (("Sub", "scores"), ("Mul", "boxes"), ("Add", "Z:1"))
    ]
    return onnx_file(nodes, {"p": [1, 2], "q": [1, 2]}, ["scores", "boxes", "Z:1"]), "-d", "a,b"


def written():
    return [Path(name).read_text() for name in "123"]


def test_outputs_go_by_name_as_in_23_08(detector):
    lines = printed(*detector, "-w", "1,2,3", "-i", "p,q")
    assert written() == ["Z:1, Float32 : 6 9 ", "boxes, Float32 : 5 14 ", "scores, Float32 : 4 5 "]
    assert [line.split(",")[0] for line in lines[-8:-5]] == ["scores", "boxes", "Z:1"]
    assert [line.split(": ")[0] for line in lines[-4:-1]] == ["Z:1", "boxes", "scores"]
    assert printed(*detector, "-i", "q,p")[4:6] == ["q, [1,2], Float32", "p, [1,2], Float32"]


def test_outputs_keep_the_models_order_through_a_delegate_or_without_m(detector):
    printed(*detector, "-w", "1,2,3", "-T", "delegate")
    assert written() == ["4.000000 5.000000 ", "5.000000 14.000000 ", "6.000000 9.000000 "]
    armnn_run(*detector, "-w", "1,2,3")
    assert [text.split(",")[0] for text in written()] == ["scores", "boxes", "Z:1"]


def test_written_files_are_compared_by_name_or_else_in_the_same_order(detector):
    printed(*detector, "-w", "1,2,3")
    printed(*detector, "-w", "1.npy,2.npy,3.npy")
    for files in ("1,2,3", "3,1,2", "1.npy,2.npy,3.npy"):
        assert printed(*detector, "-C", files)[-3:] == ["Byte level root mean square error: 0"] * 3
    printed(*detector, "-C", "3.npy,2.npy,1.npy", status=3)


def test_unwanted_outputs_go_to_the_null_device(detector):
    printed(*detector, "-w", f"{os.devnull},2,{os.devnull}")
    assert Path("2").read_text().startswith("boxes")


@pytest.mark.parametrize(("value", "is_on"), [("true", True), ("T", True), ("1", True), ("false", False), ("0", False)])
def test_a_switch_may_have_a_value(value, is_on):
    lines = printed(echo([1]), f"--do-not-print-output={value}", "--fp16-turbo-mode=false", "-l", "true")
    assert ("y: 0.000000 " not in lines) == is_on


def test_a_switch_takes_no_other_value():
    assert "--fp16-turbo-mode" in armnn_run.refusal("-m", echo([1]), "--fp16-turbo-mode=no", status=2)


@pytest.mark.parametrize("option", [*([f"-{letter}", ""] for letter in "dwiosCBTb"), ["--input-tensor-data="]])
def test_an_empty_value_is_none(option):
    assert printed(echo([1]), *option) == printed("model.onnx")


def test_sets_of_files_are_used_in_rotation(two_by_two):
    lines = printed(two_by_two, "-d", "a,b,c,b", "-w", "l0,m0,l1,m1", "-I", 5)
    assert [line.split()[1] for line in lines if line.startswith("less:")] == (["4.000000", "-0.750000"] * 3)[:5]
    assert (Path("l0").read_text(), Path("m1").read_text()) == ("less, Float32 : 4 5 ", "more, Float32 : 1.25 1e+07 ")
    assert "2 sets of inputs" in armnn_run("-m", two_by_two, "-d", "a,b,c,b").stderr


def test_a_written_file_can_be_read_back_and_other_words_are_skipped():
    armnn_run(echo([2]), "-d", file_of("1.5 2"), "-w", "out.txt")
    assert "y: 1.500000 2.000000 " in printed("model.onnx", "-d", "out.txt")
    result = armnn_run("-m", "model.onnx", "-d", file_of("1\nand 2"))
    assert "y: 1.000000 2.000000 " in result.stdout and "'and'" in result.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-d a", "-d has 1 file, but needs one, or a whole multiple, for 2 inputs"),
        ("-w one", "-w has 1 file"),
        ("-i p -d a,b", "must name each"),
        ("-o other -w one", "the outputs are 'less', 'more'"),
        ("-d a,b,a,long", "holds 3 values"),
        ("-w model.onnx,other", "reads this file"),
    ],
)
def test_lists_that_do_not_fit(two_by_two, options, words):
    file_of("1 2 3", "long")
    assert words in armnn_run.refusal("-m", two_by_two, *options.split())


def test_shapes_pair_with_names():
    model = onnx_file([make_node("Add", ["p", "q"], ["y"])], {"p": ["n", 1], "q": [1, "m"]})
    assert "y, [3,4], Float32" in printed(model, "-i", "q,p", "-s", "1,4:3,1")


def test_comparisons_print_the_byte_level_error_and_can_fail(more_backends):
    model = encoded_echo([4], quantized(np.uint8, 1))
    assert printed(model, "-C", file_of("y: 0 0 0 0 "))[-1] == "Byte level root mean square error: 0"
    assert printed(model, "-C", file_of("y: 0 0 0 6 "), status=3)[-1] == "Byte level root mean square error: 3"
    assert not printed(perceptron([1, 2, 2]), "x=1", "-c", "Faulty", "-B", "CpuRef", status=3)[-1].endswith(" 0")


def test_the_profile_is_json_at_the_end():
    lines = printed(perceptron([4, 2]), "-e")
    run = json.loads("".join(lines[lines.index("{") :]))["ArmNN"]["inference_measurements_#1"]["Execute_#2"]
    assert run["CpuRefFullyConnected_Execute_#3"]["Wall clock time_#3"]["raw"][0] > 0


def test_intermediate_layers(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    nodes = [make_node("Neg", ["x"], ["a"], "../first"), make_node("Exp", ["a"], ["y"], "second")]
    lines = printed(onnx_file(nodes, {"x": [1, 2]}), "-d", file_of("0 2"), "-p", "-F")
    first, second = (json.loads(line) for line in lines if line.startswith("{"))
    place = {"layerGuid": 0, "layerName": "../first", "outputSlot": 0}
    assert first == {**place, "shape": [1, 2], "min": -2, "max": 0, "data": [[0, -2]]}
    assert [json.loads(p.read_text()) for p in sorted(Path("ArmNNIntermediateLayerOutputs").iterdir())] == [
        first,
        second,
    ]


def test_drawing_and_serializing(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    printed(perceptron([4, 2]), "-v")
    assert "FullyConnected" in Path("model.dot").read_text()
    assert printed("model.onnx", "--serialize-to-armnn") == []
    model, drawing = sorted(Path("ArmNNSerializeNetwork").iterdir())
    assert list(armnn.load(model).outputs) == ["y"] and drawing.name.endswith("_optimized_networkgraph.dot")


def test_a_temporary_folder_that_leads_elsewhere_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    Path("ArmNNSerializeNetwork").symlink_to(tmp_path)
    assert "not your own" in armnn_run.refusal("-m", echo([1]), "--serialize-to-armnn")


@pytest.mark.parametrize(
    "flag",
    ["-f onnx-binary", "-y float", "--infer-output-shape", "-P 4", "-R", "--tuning-level=2", "-a"],
)
def test_harmless_flags_get_a_line(flag):
    (note,) = armnn_run("-m", echo([1]), *flag.split()).stderr.splitlines()
    assert " is ignored: " in note


@pytest.mark.parametrize("flag", ["-T tflite", "-b plugins", "-g", "-j capture"])
def test_other_flags_are_refused(flag):
    assert "--" in armnn_run.refusal("-m", echo([1]), *flag.split(), status=2).partition("(see")[0]
