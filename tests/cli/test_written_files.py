"""No command replaces a file that it reads, or gives a file the name of another format."""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import armnn
from support.commands import armnn_check, armnn_convert, armnn_run, array_file, file_of, perceptron

COMMANDS = {"run": armnn_run, "check": armnn_check, "convert": armnn_convert}


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def users_files():
    model = onnx.load(perceptron([4, 2], "e.onnx"))
    onnx.save(model, "e.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    armnn.save(armnn.load("e.onnx"), "m.armnn")
    shutil.copy("m.armnn", "m.dot")
    np.savez("in.npz", x=np.ones((1, 4), np.float32))
    file_of("1 2 3 4", "in.txt")
    file_of("y: 1 2", "golden.txt")
    file_of("cat\ndog", "labels.txt")
    Path("soft.armnn").symlink_to("weights")
    os.link("in.npz", "hard.npz")
    Path("folder").mkdir()
    array_file(np.ones((1, 4), np.float32), "folder/a.npy")
    shutil.copy("in.npz", "folder/a.npy.npz")


@pytest.mark.parametrize(
    "line",
    [
        "convert e.onnx weights",
        "convert e.onnx soft.armnn",
        "convert m.armnn folder/../m.armnn",
        "check e.onnx --report weights",
        "run e.onnx in.npz --save-outputs in.npz",
        "run e.onnx x=in.npz --save-outputs hard.npz",
        "run e.onnx --save-outputs weights",
        "run e.onnx --trace weights",
        "run e.onnx --report weights",
        "run e.onnx --draw weights",
        "run e.onnx --labels labels.txt -w labels.txt",
        "run e.onnx in.npz -B CpuRef --reproducer in.armnn",
        "run -m e.onnx -d in.txt -w in.txt",
        "run -m e.onnx -C golden.txt -w golden.txt",
        "run -m m.dot -v",
        "run e.onnx folder --save-outputs folder",
    ],
)
def test_a_file_that_is_read_is_not_replaced(line):
    before = contents()
    name, *arguments = line.split()
    assert "the command reads this file" in COMMANDS[name].refusal(*arguments)
    assert contents() == before


def test_a_picture_is_not_drawn_over():
    shutil.copy(Path(__file__).parents[2] / "examples/triangle.png", "photo.png")
    assert "reads this file" in armnn_run.refusal("e.onnx", "photo.png", "--draw", "photo.png")


def test_two_results_do_not_share_a_file():
    assert "two results" in armnn_run.refusal("e.onnx", "--save-outputs", "out", "--trace", "./out")


@pytest.mark.parametrize(
    "line",
    [
        "convert e.onnx e.onnx.data",
        "convert e.onnx e.RKNN",
        "convert e.onnx e.tflite",
        "check e.onnx --report e.pdf",
        "run e.onnx --save-outputs out.npy",
        "run e.onnx --draw out.gif",
        "run e.onnx --trace out.html",
    ],
)
def test_a_name_of_another_format_is_refused(line):
    name, *arguments = line.split()
    assert f"would not be a {Path(arguments[-1]).suffix.lower()} file" in COMMANDS[name].refusal(*arguments, status=2)


@pytest.mark.parametrize("name", ["out", "net_0.25_224", "OUT.ARMNN"])
def test_other_names_get_an_armnn_file_and_keep_their_mode(name):
    Path(name).touch(0o600)
    armnn_convert("e.onnx", name)
    assert list(armnn.load(name).outputs) == ["y"] and Path(name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["e.onnx", "other.tflite", "weights", "soft.armnn"])
def test_save_spares_the_source(name):
    before = contents()
    with pytest.raises(armnn.Error, match=f"^{name}: "):
        armnn.save(armnn.optimize(armnn.load("e.onnx")), name)
    assert contents() == before
