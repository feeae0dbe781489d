"""What armnn-run says of a run."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from onnx.helper import make_node

from armnn.cli.running.times import Times
from armnn.core.backends.protocol import Options
from support.commands import (
    Distant,
    accumulator,
    armnn_run,
    array_file,
    echo,
    encoded_echo,
    file_of,
    onnx_file,
    outputs_of,
    perceptron,
    with_unknown_operators,
)
from support.graphs import quantized
from support.tflite_models import applying, packed, with_metadata, with_signatures

SCORES = np.float32([[0.1, 0.7, 0.2]])


def labelled(content, scores=SCORES):
    Path("labels.txt").write_bytes(content)
    return echo(scores.shape), array_file(scores), "--labels", "labels.txt"


def test_the_top_class_comes_first():
    result = armnn_run(*labelled(b"cat\ndog\neel\n"))
    assert [line.split()[:2] for line in result.stdout.splitlines()[:3]] == [
        ["dog", "70.0%"],
        ["eel", "20.0%"],
        ["cat", "10.0%"],
    ]
    assert "inference" in result.stdout and not result.stderr


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfcat\r\ndog\r\neel",
        b"cat\rdog\reel\r",
        b"\n cat \n\ndog\t\n\neel\n\n\n",
        b"background\ncat\ndog\neel\n",
        b"Class name\ncat\ndog\neel\n",
        b"# From the zoo\ncat\ndog\neel\n",
        b"2 eel\n0 cat\n1 dog\n",
        b"id,label\n0,cat\n1,dog\n2,eel\n",
        b"3 eel\n1 cat\n2 dog\n",
        b"1. cat\n2. dog\n3. eel\n",
        b"name,id\neel,2\ncat,0\ndog,1\n",
        b"eel\t3\ncat\t1\ndog\t2\n",
        b"eel 2\ncat 0\ndog 1\n",
        b"Our animals\nnumber;animal\n1;cat\n3;dog\n4;eel\n",
        b"0 background\n2 dog\n1 cat\n3 eel\n",
        b'["cat", "dog", "eel"]',
        b"{0: 'cat',\n 2: 'eel',\n 1: 'dog'}",
        b'{"eel": 2, "cat": 0, "dog": 1}',
        b'{"id2label": {"0": "cat", "1": "dog", "2": "eel"}}',
    ],
)
def test_labels_as_people_save_them(content):
    (top,) = armnn_run.json(*labelled(content))["outputs"][0]["top"]
    assert [(score["class"], score["label"]) for score in top] == [(1, "dog"), (2, "eel"), (0, "cat")]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (b"0 stars\n1 star\n2 stars", ["0 stars", "1 star", "2 stars"]),
        (b"type 2\ntype 1\ntype 3", ["type 2", "type 1", "type 3"]),
        (b"10 km\n20 miles\n30 feet", ["10 km", "20 miles", "30 feet"]),
        (b"2\n0\n1", ["2", "0", "1"]),
        (b"2 dog\n1 cat", [None, "cat", "dog"]),
    ],
)
def test_numbers_that_are_part_of_the_names_stay(content, names):
    (top,) = armnn_run.json(*labelled(content))["outputs"][0]["top"]
    assert [score["label"] for score in sorted(top, key=lambda score: score["class"])] == names


@pytest.mark.parametrize(
    ("last", "name", "is_ranked"),
    [("Identity", "y", True), ("LogSoftmax", "y", True), ("Identity", "embeds", False), ("Tanh", "y", False)],
)
def test_a_row_of_features_has_no_classes(last, name, is_ranked):
    nodes = [make_node("Gemm", ["x", "w", "b"], ["sums"]), make_node(last, ["sums"], [name])]
    constants = {"w": np.eye(16, dtype=np.float32), "b": np.ones(16, np.float32)}
    model = onnx_file(nodes, {"x": [1, 16]}, [name], constants)
    assert bool(armnn_run.json(model)["outputs"][0]["top"]) == is_ranked
    assert armnn_run.json(model, "--decode", "classes")["outputs"][0]["top"]
    assert not armnn_run.json(model, "--decode", "none")["outputs"][0]["top"]


@pytest.mark.parametrize(
    "text", ["index,mid,display_name\n1,/m/7,dog\n0,/m/8,cat\n2,/m/9,eel", ",name,id\n0,eel,3.0\n1,cat,1.0\n2,dog,2.0"]
)
def test_a_heading_chooses_the_columns_of_labels(text):
    (top,) = armnn_run.json(*labelled(b"")[:-1], file_of(text, "labels.csv"))["outputs"][0]["top"]
    assert [score["label"] for score in top] == ["dog", "eel", "cat"]


@pytest.mark.parametrize(("own", "best"), [("0 cat\n1 dog\n2 eel", "dog"), ("2 cents\n1 euro\n3 pence", "1 euro")])
def test_a_models_own_labels_keep_their_order(own, best):
    model = file_of(with_metadata(applying("ABS", (1, 3)), own), "model.tflite")
    assert armnn_run.json(model, array_file(SCORES))["outputs"][0]["top"][0][0]["label"] == best


def test_labels_from_a_spreadsheet():
    labels = file_of('"id","label",\n"0","cat",\n,,\n"1","dog, hound",\n"2","eel",\n', "labels.csv")
    (top,) = armnn_run.json(*labelled(b"")[:-1], labels)["outputs"][0]["top"]
    assert [score["label"] for score in top] == ["dog, hound", "eel", "cat"]


@pytest.mark.parametrize("classes", [1000, 1001])
@pytest.mark.parametrize("background", [b"", b"background\n"])
def test_imagenet_with_and_without_its_background_class(classes, background):
    names = background + b"".join(b"thing%d\n" % index for index in range(1000))
    assert armnn_run(*labelled(names, np.arange(classes, dtype=np.float32)[None])).stdout.startswith("thing999 ")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"cat\ndog\n", "2 labels, but the model has 3"),
        (b"cat\ndog\neel\nfox\n", "4 labels, but the model has 3"),
        ("cat\ndog\neel\n".encode("utf-16"), "UTF-8"),
        (b"0,cat\n1,dog\n1,eel\n", "the number 1 is given to more than one name"),
        (b"", "empty"),
    ],
)
def test_labels_that_might_name_the_wrong_class_are_refused(content, words):
    assert words in armnn_run.refusal(*labelled(content))


def test_json_describes_a_quantized_batch_in_real_values():
    model = encoded_echo([2, 3], quantized(np.uint8, 1 / 256))
    result = armnn_run.json(model, array_file(np.uint8([[0, 192, 64], [128, 64, 64]])), "--top", 1, "-I", 3)
    (output,) = result["outputs"]
    assert output["top"] == [[{"class": 1, "label": None, "score": 0.75}], [{"class": 0, "label": None, "score": 0.5}]]
    assert (output["shape"], output["dtype"], output["min"], output["max"]) == ([2, 3], "uint8", 0, 0.75)
    assert result["iterations"]["count"] == 3
    assert result["iterations"]["min"] <= result["milliseconds"]["inference"] <= result["iterations"]["max"]


def test_other_outputs_show_their_range_and_what_is_not_finite():
    arguments = echo([3, 4]), array_file(np.float32([np.nan, np.inf, *range(-2, 8)]).reshape(3, 4))
    assert "from -2 to 7, 2 NaN or infinite" in armnn_run(*arguments).stdout
    (output,) = armnn_run.json(*arguments)["outputs"]
    assert (output["min"], output["max"], output["not_finite"], output["top"]) == (-2, 7, 2, None)
    assert "empty" in armnn_run(echo([0, 3])).stdout


def test_it_says_which_backend_ran_what(more_backends):
    arguments = perceptron([4, 16, 2]), "-c", "picky", "-c", "CpuRef"
    assert re.search("CpuRef ran 1 layer, on NumPy .*: FullyConnected", armnn_run(*arguments).stdout)
    assert armnn_run.json(*arguments)["backends"] == {"Picky": 3, "CpuRef": 1}


def test_outputs_cuts_the_model():
    saved = outputs_of(perceptron([4, 6, 2]), "--outputs", "hidden1,sum0")
    assert list(saved) == ["hidden1", "sum0"]
    np.testing.assert_allclose(saved["hidden1"], np.tanh(saved["sum0"]), atol=1e-6)


def test_timing_a_recurrent_model_does_not_change_its_answer():
    assert outputs_of(accumulator(), "x=2", "-I", 5)["y"] == [3]


def test_turbo_modes_reach_the_network():
    model = perceptron([16, 16, 4])
    exact = outputs_of(model)["y"]
    for flag in ("--fp16-turbo-mode", "--bf16-turbo-mode"):
        assert 0 < np.abs(outputs_of(model, flag)["y"] - exact).max() < 0.1


def test_names_from_the_model_stay_text():
    names = ["file", "a/b:0", "[red]\x1b[2J"]
    model = onnx_file([make_node("Neg", ["x"], [name]) for name in names], {"x": [2]}, names)
    assert list(outputs_of(model)) == names
    assert r"[red]\x1b[2J" in armnn_run(model).stdout


@pytest.mark.parametrize("content", [b"", b"hello", b"\x08\x07\x12\xff", b"\x1c\0\0\0TFL3"])
def test_a_file_that_is_no_model(content):
    Path("model.onnx").write_bytes(content)
    assert armnn_run.refusal("model.onnx").startswith("armnn-run: model.onnx: ")


def test_exit_statuses(more_backends):
    assert "No such file" in armnn_run.refusal("missing.onnx")
    line = armnn_run.refusal(with_unknown_operators())
    assert "Frobnicate" in line and "Twiddle" in line
    model = perceptron([4, 16])
    assert "the width is 16" in armnn_run.refusal(model, "-c", "Picky", status=3)
    assert "CpuRef" in armnn_run.refusal(model, "-c", "Npu", status=2)
    for wrong in (["--shape", "x=1,-4"], ["-I", "0"], ["--what"], ["-c", ","]):
        assert wrong[0] in armnn_run.refusal(model, *wrong, status=2)
    assert "cannot be written" in armnn_run.refusal(model, "--save-outputs", "nowhere/out.npz")
    assert "reads this file" in armnn_run.refusal(model, "-w", model)


def test_latency_leaves_the_first_run_apart():
    times = Times(SimpleNamespace(load_time=1, compile_time=2), [500, *range(100, 0, -1)])
    assert times.percentiles() == {"min": 1, "p50": 50, "p90": 90, "p99": 99, "max": 100}
    assert times.as_json()["milliseconds"] == {"load": 1, "compile": 2, "first_inference": 500, "inference": 50}
    assert re.search(r"first inference .*\nLatency +min .* p99 .*of 9 more", armnn_run(echo([1]), "-I", 10).stdout)


def test_a_time_limit():
    armnn_run(echo([1]), "-r", 1e9)
    assert "above the limit of 1e-09 ms" in armnn_run(echo([1]), "-r", 1e-9, status=3).stderr


def test_backend_options_reach_the_backend(more_backends, monkeypatch):
    model, seen = perceptron([4, 4]), []
    monkeypatch.setattr(Distant, "describe", lambda self: seen.append(self.options) or "a far device")
    options = "-c", "Absent,Distant", "--device", "far", "--cpu", "any", "--threads", 3, "--enable-fast-math"
    result = armnn_run(model, *options)
    assert seen[-1] == Options(threads=3, cpu="any", device="far", fast_math=True)
    assert "Distant ran every layer (2), on a far device" in result.stdout and "install absent-driver" in result.stderr
    assert armnn_run.json(model, *options)["devices"] == {"Distant": "a far device"}
    assert "z80" in armnn_run.refusal(model, "-c", "CpuAcc", "--cpu", "z80")


def test_a_signature_is_chosen_by_name_or_number():
    Path("model.tflite").write_bytes(packed(with_signatures(encode=applying("TANH"), decode=applying("EXP", (4,)))))
    assert outputs_of("model.tflite", "x0=0", "--signature", "decode")["y0"].tolist() == [1] * 4
    assert outputs_of("model.tflite", "x=0", "-x", 1)["y"].tolist() == [1] * 4
    assert "'encode', 'decode'" in armnn_run.refusal("model.tflite", "--signature", "other")
