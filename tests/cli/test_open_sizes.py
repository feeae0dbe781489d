"""The commands on models whose sizes vary, and with --carry."""

import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import armnn
from armnn import data
from armnn.core.runtime.variants import Variants
from support.commands import armnn_check, armnn_convert, armnn_run, array_file, file_of, outputs_of
from support.onnx_models import parsed
from support.tflite_models import applying, model_of, packed

SCALE = "scale (float[batch,tokens] x, float[batch,tokens] mask) => (y) { y = Mul(x, mask) }"
POSITIVE = "positive (float[1,n] x) => (y) { above = Relu(x) y = NonZero(above) }"
LEVEL = """level (float[1,samples] x, float[1,1] state, int64 sr) => (y, stateN) {
    peak = ReduceMax<axes = [1]>(x) stateN = Add(peak, state) rate = Cast<to = 1>(sr) y = Mul(stateN, rate) }"""
COLOURS = """colours (float[1,3,height,width] x) => (y) {
    means = GlobalAveragePool(x) row = Flatten(means) y = Softmax(row) }"""
BRIGHT = """bright (float[1,3,height,width] x) => (boxes, scores) {
    means = ReduceMean<axes = [0, 2, 3], keepdims = 0>(x) is_bright = Greater(means, half)
    places = NonZero(is_bright) kept = Squeeze(places, zero)
    boxes = Gather(corners, kept) scores = Gather(means, kept) }"""
CORNERS = np.float32([[0, 0, 0.25, 0.25], [0.25, 0.25, 0.5, 0.5], [0.5, 0.5, 1, 1]])


def model(text, **constants):
    onnx.save(parsed(text, 17, **constants), "model.onnx")
    return "model.onnx"


def picture(colour, size, path="picture.png"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path


def recording(samples, rate=16000):
    with wave.open("sound.wav", "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((np.array(samples) * 2**15).astype(np.int16).tobytes())
    return "sound.wav"


@pytest.fixture
def compilations(monkeypatch):
    made, compiled = [], Variants._compiled
    monkeypatch.setattr(Variants, "_compiled", lambda *arguments: made.append(None) or compiled(*arguments))
    monkeypatch.setenv("ARMNN_CACHE", str(Path("cache").absolute()))
    return made


def test_a_folder_of_many_sizes_compiles_once(compilations):
    Path("rows").mkdir()
    for length in (2, 5, 9, 40):
        array_file(np.arange(length, dtype="f"), f"rows/{length:02}.npy")
    lines = armnn_run(model(SCALE), "rows", "mask=2", "-c", "CpuAcc").stdout.splitlines()
    outputs = [json.loads(line)["outputs"][0] for line in lines]
    assert [(y["shape"], y["max"]) for y in outputs] == [([1, n], 2 * n - 2) for n in (2, 5, 9, 40)]
    assert len(compilations) == 1


def test_a_later_command_parses_nothing_for_another_size(compilations):
    armnn_run(model(SCALE), array_file(np.ones((1, 4), "f")), "mask=1", "-c", "CpuAcc")
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from armnn.cli.run import main; main()"
    arguments = ["model.onnx", array_file(np.ones((1, 7), "f")), "mask=1", "-c", "CpuAcc"]
    said = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True).stdout
    assert "y: float32[1, 7]" in said and not {"onnx", "armnn.core.optimizer"} & set(said.split())


def test_compiling_for_a_run_is_not_timed_as_inference(compilations):
    answer = armnn_run.json(model(SCALE), array_file(np.ones((1, 4), "f")), "mask=1", "-c", "CpuAcc")
    assert compilations and answer["milliseconds"]["compile"] > 0 < answer["milliseconds"]["first_inference"]
    network = armnn.compile(armnn.load("model.onnx"))
    network.run(dict.fromkeys(("x", "mask"), np.ones((2, 3), "f")))
    once = network.seconds_compiling
    network.run(dict.fromkeys(("x", "mask"), np.ones((3, 9), "f")))
    assert network.seconds_compiling == once > 0


def test_a_size_that_no_file_tells_must_be_given():
    assert armnn_run.refusal(model(SCALE)).endswith("as in --shape x=1,SIZE")
    assert outputs_of("model.onnx", "--shape", "x=2,5")["y"].shape == (2, 5)


def test_a_tflite_model_resizes_pictures_to_its_usual_size_and_takes_arrays_of_any():
    subgraph = applying("ABS", (1, 8, 8, 3))
    subgraph.inputs[0].shapeSignature = [-1, -1, -1, 3]
    path = file_of(packed(model_of(subgraph)), "model.tflite")
    sources = [picture("red", (5, 6)), "--pixels", "0..1"], [array_file(np.ones((2, 4, 5, 3), "f"))], []
    shapes = [armnn_run.json(path, *source)["outputs"][0]["shape"] for source in sources]
    assert shapes == [[1, 8, 8, 3], [2, 4, 5, 3], [1, 8, 8, 3]]


def test_check_names_the_open_sizes():
    text = armnn_check(model(SCALE), "--report", "page.html").stdout
    assert "y: float32[1, tokens]" in text and "batch (shown as 1), tokens" in text
    assert "float32[1, tokens]" in Path("page.html").read_text()
    answer = armnn_check.json("model.onnx")
    assert answer["inputs"][0] == {"name": "x", "shape": ["batch", "tokens"], "dtype": "float32"}
    assert answer["outputs"][0]["shape"] == answer["layers"][0]["outputs"][0]["shape"] == [1, "tokens"]


def test_convert_draws_open_sizes_and_asks_for_them_to_save():
    armnn_convert(model(SCALE), "model.dot")
    assert "float32[1, tokens]" in Path("model.dot").read_text()
    assert armnn_convert.refusal("model.onnx", "model.armnn").endswith("as in --shape x=1,SIZE")


@pytest.mark.parametrize("values", [[-1, -1, -1], [3, -1, 2]])
def test_the_ways_to_look_into_a_run_take_sizes_that_depend_on_data(values):
    arguments = model(POSITIVE), array_file(np.float32([values])), "-c", "CpuAcc"
    np.testing.assert_array_equal(outputs_of(*arguments)["y"], np.nonzero(np.array([values]) > 0))
    answer = armnn_run.json(*arguments, "-A", "-B", "CpuRef", "-C", "out.npz", "--profile", "--report", "page.html")
    assert [found["passed"] for found in answer["comparisons"]] == [True] * 3 and answer["profile"]
    other = array_file(np.float32([[1, 1, 1]]), "other.npy")
    assert "other values for 'y'" in armnn_run("model.onnx", other, "-C", "out.npz", status=3).stderr
    assert "--outputs" in armnn_run.refusal(*arguments, "-p")


def test_execute_network_s_flags_take_open_sizes():
    files = file_of("1 2", "a.txt"), file_of("3 4 5", "b.txt")
    text = "negate (float[1,n] x) => (y) { y = Neg(x) }"
    said = armnn_run("-m", model(text), "-d", ",".join(files), "-I", 2, "-p", "-v").stdout
    assert "x, [1,?], Float32" in said and '"shape": [1, 2]' in said and "y: -3.000000 -4.000000 -5.000000" in said


def test_pictures_of_many_sizes_are_scored():
    for name, size in (("red", (9, 7)), ("green", (20, 31)), ("blue", (5, 5))):
        picture(name, size, f"pictures/{name}/1.png")
    labels = file_of("red\ngreen\nblue\n")
    options = "--labels", labels, "--pixels", "0..1", "--truth", "folders", "--against", "model.onnx"
    answer = armnn_run.json(model(COLOURS), "pictures", *options)
    assert answer["score"]["top1"] == answer["against"]["agreement"]["top1"] == 1


@pytest.mark.parametrize(("colour", "rows"), [("black", []), ("lime", [1]), ("magenta", [0, 2]), ("white", [0, 1, 2])])
def test_any_number_of_boxes_is_shown_and_drawn(colour, rows):
    detector = model(BRIGHT, half=0.5, zero=[0], corners=CORNERS)
    answer = armnn_run.json(detector, picture(colour, (30, 20)), "--pixels", "0..1", "--draw", "out.png")
    found = answer["outputs"][1]["detections"]
    assert [box["right"] for box in found] == CORNERS[rows, 2].tolist() and Image.open("out.png").size == (30, 20)


def test_an_annotated_graph_stays_open():
    settings = data.Settings(pixels="0..1", labels=["red", "green", "blue"])
    graph = data.annotate(armnn.load(model(COLOURS)), settings)
    network, preparer, explainer = armnn.compile(graph, ["CpuRef"]), data.Preparer(graph), data.Explainer(graph)
    for name, size in (("red", (4, 6)), ("blue", (11, 3))):
        inputs = preparer.prepare(picture(name, size))
        assert inputs["x"].shape == (1, 3, *size[::-1])
        assert explainer.explain(inputs, network.run(inputs)).classes[0].label == name


def test_outputs_whose_shapes_differ_are_saved_window_by_window():
    saved = outputs_of(model(POSITIVE), recording([0.5, 0.5, -0.5, 0.5]), "--window", 2)
    assert {name: array.shape for name, array in saved.items()} == {"y/0": (2, 2), "y/1": (2, 1)}


def test_a_state_is_carried_from_window_to_window_and_the_rate_is_the_sound_s():
    arguments = model(LEVEL), recording([0.5, 0, 0, 0.25, 0.125, 0]), "--window", 2, "--carry", "stateN=state"
    assert outputs_of(*arguments)["y"].ravel().tolist() == [8000, 12000, 14000]
    armnn_convert("model.onnx", "model.armnn", "--carry", "stateN=state", "--shape", "x=1,2")
    assert outputs_of("model.armnn", *arguments[1:4])["y"].ravel().tolist() == [8000, 12000, 14000]
    assert [x["name"] for x in armnn_check.json("model.onnx", *arguments[4:])["inputs"]] == ["x", "sr"]
    assert "as in state=0" in armnn_run.refusal(*arguments[:2], *arguments[4:], "-A")
    recording([0.5, 0.5], 44100)
    assert armnn_run.refusal(*arguments).endswith("as in sr=16000")


@pytest.mark.parametrize(
    ("pairs", "status", "words"),
    [("stateN", 2, "OUTPUT=INPUT"), ("y=x,y=state", 2, "both"), ("state=stateN", 1, "'stateN' cannot be carried to")],
)
def test_a_wrong_carry_is_refused(pairs, status, words):
    assert words in armnn_check(model(LEVEL), "--carry", pairs, status=status).stderr
