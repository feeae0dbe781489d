"""armnn-convert --quantize, and the manual's page on it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import armnn
from support.commands import armnn_convert, armnn_run, file_of, files, onnx_file, perceptron
from support.float_models import with_one_hard_layer

ROOT = Path(__file__).parents[2]
INT8 = ("--quantize", "int8", "--calibrate", "samples")


def folder_of(arrays):
    Path("samples").mkdir()
    for number, array in enumerate(arrays):
        np.save(f"samples/{number}.npy", np.asarray(array, np.float32))


def test_the_manual_takes_a_float_model_to_a_scored_object_file():
    Path("examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/quantizing.md").read_text(encoding="utf-8"), re.DOTALL)
    said = []
    for command, *arguments in map(shlex.split, "".join(blocks).splitlines()):
        if command == "python":
            subprocess.run([sys.executable, *arguments], check=True)
        else:
            said.append({"armnn-convert": armnn_convert, "armnn-run": armnn_run}[command](*arguments).stdout)
    quantized, scored, _, closer = said
    assert re.search(r"Samples +60; calibrated on 50, and measured on 10 others", quantized)
    assert re.search(r"Loss +\d\.\d% of the spread of probabilities \(\d\d\.\d dB\)", quantized)
    assert float(re.search(r"Top-1 +([\d.]+)%", scored)[1]) > 97
    assert float(re.search(r"Agreement +the same top class in ([\d.]+)%", scored)[1]) > 97
    assert Path("net.o").read_bytes().startswith(b"\x7fELF") and "net_run" in Path("net.h").read_text()
    assert re.search(r"Loss +0\.\d+%", closer) and "so it is kept wider" in closer


def test_json(rng):
    folder_of(rng.normal(size=(30, 1, 6)) / 4)
    answer = armnn_convert.json(perceptron([6, 8, 4]), "out.armnn", *INT8, "--ends", "uint8")["quantization"]
    assert (answer["scheme"], answer["given"], answer["measured_on"], answer["narrow_share"]) == ("int8", 30, 5, 1)
    assert [(output["name"], 0 < output["loss"] < 0.1) for output in answer["outputs"]] == [("y", True)]
    assert {layer["name"] for layer in answer["layers"]} == {"dense0", "dense1"}
    assert armnn.load("out.armnn").inputs["x"].info.dtype == np.uint8


def test_one_file_may_hold_a_batch_of_samples_and_the_model_still_takes_one(rng):
    np.save("all.npy", rng.normal(size=(30, 6)).astype(np.float32) / 4)
    answer = armnn_convert.json(perceptron([6, 4]), "out.armnn", "--quantize", "int16x8", "--calibrate", "all.npy")
    assert answer["quantization"]["given"] == 30
    assert armnn.load("out.armnn").inputs["x"].shape == (1, 6)


def test_the_first_sample_fills_in_open_sizes(rng):
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    model = onnx_file([product], {"x": ["batch", "length", 4]}, constants={"w": np.eye(4, dtype=np.float32)})
    folder_of(rng.normal(size=(6, 2, 9, 4)))
    assert armnn_convert.json(model, "out.armnn", *INT8)["quantization"]["given"] == 12
    assert armnn.load("out.armnn").inputs["x"].shape == (1, 9, 4)


def test_weights_need_no_samples_and_stay_small():
    answer = armnn_convert.json(perceptron([256, 128]), "out.armnn", "--quantize", "weights8")
    assert answer["output"]["bytes"] < 0.3 * answer["source"]["bytes"]
    assert "made-up inputs" in armnn_convert("model.onnx", "out.armnn", "--quantize", "weights8").stdout


def test_the_options_for_pictures_are_used_and_stored(rng):
    Path("samples").mkdir()
    for number in range(8):
        Image.fromarray(rng.integers(0, 256, (4, 4), np.uint8)).resize((32, 32)).save(f"samples/{number}.png")
    file_of("Taken on Monday.", "samples/README.txt")
    options = ("--pixels", "-1..1", "--ends", "int8", "--allowed-loss", "100%")
    result = armnn_convert(ROOT / "examples/shapes.onnx", "out.armnn", *INT8, *options)
    assert re.fullmatch(r"note: left out 1 file that cannot be samples, such as .*README\.txt.*\n", result.stderr)
    graph = armnn.load("out.armnn")
    assert graph.metadata.normalization["picture"] == ((127.5,), (127.5,))
    assert abs(graph.inputs["picture"].info.zero_point) < 20


@pytest.mark.parametrize("allowed", ["8%", "8,0 %", "22dB"])
def test_a_useless_result_is_written_only_once_its_worst_layers_are_wider(rng, allowed):
    armnn.save(with_one_hard_layer(rng), "float.armnn")
    folder_of(rng.normal(size=(12, 128, 16)))
    assert "would be useless" in armnn_convert.refusal("float.armnn", "out.armnn", *INT8)
    assert files() == ["float.armnn", "samples"]
    said = armnn_convert("float.armnn", "out.armnn", *INT8, "--allowed-loss", allowed).stdout
    assert "int8 in 2 layers, with 2 more kept wider" in said


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([], "samples: this folder holds no file"),
        ([[[1, 2, 3]]] * 4, "all 4 samples are alike"),
        ([[[1, 2, 3]], [[1, np.nan, 3]]], "1.npy gives NaN or infinity for input 'x'"),
        ([[[1, 2]]] * 3, "3 of 3 files cannot be samples, such as"),
    ],
)
def test_samples_that_will_not_do(arrays, message):
    folder_of(arrays)
    assert message in armnn_convert.refusal(perceptron([3, 4]), "out.armnn", *INT8)
    assert files() == ["model.onnx", "samples"]


def test_a_quantized_model_is_refused(rng):
    folder_of(rng.normal(size=(12, 1, 6)) / 4)
    armnn_convert(perceptron([6, 4]), "once.armnn", *INT8)
    assert "once.armnn: the model is already quantized" in armnn_convert.refusal("once.armnn", "twice.armnn", *INT8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--quantize", "int8"], "add --calibrate FOLDER"),
        (["--calibrate", "samples"], "add --quantize"),
        (["--quantize", "weights4", "--allowed-loss", "5%"], "add --calibrate FOLDER"),
        ([*INT8, "--allowed-loss", "0.5"], "neither a percentage up to 100, such as 5%, nor decibels"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    assert message in armnn_convert.refusal(perceptron([3, 4]), "out.armnn", *options, status=2)
