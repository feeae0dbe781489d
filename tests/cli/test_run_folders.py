"""A folder runs as a stream."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

from support.commands import accumulator, armnn_run, array_file, echo, file_of, onnx_file, with_unknown_operators


@pytest.fixture(autouse=True)
def folder(in_an_empty_folder):
    Path("data/inner").mkdir(parents=True)


def lines(*arguments, status=0):
    return [json.loads(line) for line in armnn_run(*arguments, status=status).stdout.splitlines()]


def values(*arguments):
    return [line["outputs"][0]["values"] for line in lines(*arguments)]


def test_bad_files_are_reported_and_the_rest_go_on():
    for name, text in {"a.txt": "1 2 3", "b.txt": "1 2", "c.npy": "", ".hidden": "?", "inner/d.txt": "3 4"}.items():
        file_of(text, f"data/{name}")
    found = lines(echo([2]), "data", status=1)
    assert [line["file"] for line in found] == ["data/a.txt", "data/b.txt", "data/c.npy", "data/inner/d.txt"]
    assert "holds 3 values" in found[0]["error"] and "empty" in found[2]["error"]
    assert [line["outputs"][0]["values"] for line in found[1::2]] == [[1, 2], [3, 4]]
    assert armnn_run("model.onnx", "data", status=1).stderr.endswith("2 of 4 files in data could not be run\n")


def test_each_file_has_its_own_shape_and_fresh_state():
    file_of("1", "data/a.txt"), file_of("2 3", "data/b.txt")
    assert values(echo(["length"]), "data") == [[1], [2, 3]]
    file_of("2", "data/b.txt")
    assert values(accumulator(), "data") == [[2], [3]]


def test_other_inputs_stay_the_same_for_every_file():
    model = onnx_file([make_node("Sub", ["a", "b"], ["y"])], {"a": [1], "b": [1]})
    file_of("1", "data/a.txt"), file_of("2", "data/b.txt")
    assert values(model, file_of("10"), "data") == values(model, "b=data", "a=10") == [[9], [8]]


def test_outputs_are_saved_under_the_files_names():
    file_of("5", "data/inner/a.txt")
    armnn_run(echo([1]), "data", "--save-outputs", "out")
    with np.load("out/inner/a.txt.npz") as saved:
        assert saved["y"].tolist() == [5]


def test_memory_does_not_grow_with_the_files():
    size, model = 2**20, echo([2**18])
    for index in range(40):
        array_file(np.zeros(2**18, np.float32), f"data/{index}.npy")
    armnn_run(model, "data")
    tracemalloc.start()
    armnn_run(model, "data")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size < peak < 10 * size


def test_what_no_file_could_survive_is_said_once():
    assert "holds no file" in armnn_run.refusal(echo([1]), "data")
    file_of("1 2 3 4", "data/a.txt"), file_of("1 2 3 4", "data/b.txt")
    assert "one folder" in armnn_run.refusal("model.onnx", "data", "data/inner", status=2)
    assert "not a folder" in armnn_run.refusal("model.onnx", "data", "--profile", status=2)
    assert "Twiddle" in armnn_run.refusal(with_unknown_operators(), "data")


def test_linked_folders_run_and_a_circle_of_links_ends():
    Path("elsewhere").mkdir()
    file_of("1", "elsewhere/a.txt"), file_of("?", "elsewhere/Thumbs.db")
    Path("data/linked").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../data")
    assert [line["file"] for line in lines(echo([1]), "data")] == ["data/linked/a.txt"]


def test_a_missing_scaling_is_said_once():
    for name in "ab":
        Image.new("L", (4, 4)).save(f"data/{name}.png")
    assert "--pixels" in armnn_run.refusal(echo([1, 4, 4]), "data")
