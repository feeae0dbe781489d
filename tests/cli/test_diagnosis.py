"""--profile, and comparing with backends, saved outputs and peers."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import armnn
from support.commands import armnn_run, array_file, echo, encoded_echo, file_of, onnx_file, perceptron
from support.graphs import quantized
from support.tflite_models import applying, packed, with_signatures

pytestmark = pytest.mark.usefixtures("more_backends")


def comparison(*arguments, status=0):
    (found,) = armnn_run.json(*arguments, status=status)["comparisons"]
    assert found["passed"] == (status == 0)
    return found


def test_the_profile_has_each_kernel_with_its_backend_and_work():
    arguments = perceptron([4, 16, 2]), "-c", "Picky,CpuRef"
    kernels = armnn_run.json(*arguments, "--profile")["profile"]
    found = [(kernel["backend"], kernel["layers"], kernel["multiplies"]) for kernel in kernels]
    assert found == [
        ("CpuRef", ["dense0"], 64),
        ("Picky", ["tanh0"], 0),
        ("Picky", ["dense1"], 32),
        ("Picky", ["tanh1"], 0),
    ]
    rows = [line.split() for line in armnn_run(*arguments, "-e").stdout.splitlines() if "%" in line]
    assert len(rows) == 4 and sum(float(row[4][:-1]) for row in rows) == pytest.approx(100, abs=0.3)


def test_the_printed_profile_is_sorted_by_time_and_keeps_the_end_of_a_name():
    nodes = [make_node("Neg", ["x"], ["h"], "block/" * 30 + "minus"), make_node("MatMul", ["h", "h"], ["y"], "product")]
    text = armnn_run(onnx_file(nodes, {"x": [200, 200]}), "--profile").stdout
    shares = [float(share) for share in re.findall(r"([\d.]+)%", text)]
    assert len(shares) == 2 and shares == sorted(shares, reverse=True) and "block/minus" in text


def test_the_trace_holds_the_profile_of_the_generated_code():
    kernels = armnn_run.json(perceptron([4, 16, 2]), "-c", "CpuAcc", "--trace", "trace.json")["profile"]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["dur"] for event in events] == [kernel["milliseconds"] * 1000 for kernel in kernels]
    assert events[1]["ts"] == pytest.approx(events[0]["dur"]) and {event["ph"] for event in events} == {"X"}
    assert sum(event["args"]["multiplies"] for event in events) == 96


def test_a_right_backend_passes():
    found = comparison(perceptron([4, 4, 4]), "-c", "CpuAcc", "--compare-with", "CpuRef", "--reproducer", "bad.armnn")
    assert found["first_bad"] is None and found["layers"] and not Path("bad.armnn").exists()


def test_the_first_bad_layer_is_named_and_later_ones_only_inherit_its_error():
    arguments = perceptron([4, 4, 4, 4]), "-c", "Faulty", "-B", "CpuRef"
    found = comparison(*arguments, status=3)
    assert found["first_bad"] == "tanh1"
    assert [layer["own"]["error"] for layer in found["layers"]] == pytest.approx([0, 0, 0, 0.01, 0, 0], abs=1e-6)
    assert [layer["accumulated"]["error"] > 0 for layer in found["layers"]] == [False] * 3 + [True] * 3
    assert "'tanh1' (Tanh on Faulty)" in armnn_run(*arguments, status=3).stderr
    comparison(*arguments, "--tolerance", 0.02)


def test_layers_within_tolerance_do_not_excuse_a_wrong_output():
    nodes = [make_node("Tanh", ["x"], ["t"], "tanh1"), make_node("Sub", ["t", "near"], ["y"], "cancel")]
    model = onnx_file(nodes, {"x": [1]}, constants={"near": np.float32([0.76])})
    arguments = model, "x=1", "-c", "Faulty", "-B", "CpuRef", "--tolerance", 0.02
    found = comparison(*arguments, status=3)
    assert found["first_bad"] is None and found["outputs"]["y"]["error"] > 4
    result = armnn_run(*arguments, status=3)
    assert "grow beyond the tolerance at 'cancel'" in result.stderr and "within tolerance" not in result.stdout


def test_the_reproducer_fails_alone():
    result = armnn_run(perceptron([4, 4, 4]), "-c", "Faulty", "-B", "CpuRef", "--reproducer", "a b.armnn", status=3)
    _, _, *arguments = shlex.split(result.stdout.splitlines()[-1])
    assert len(armnn.load("a b.armnn").nodes) == 1 and comparison(*arguments, status=3)["first_bad"] == "tanh1"


def test_what_a_turbo_mode_costs():
    found = comparison(perceptron([16, 16, 4]), "-B", "CpuRef", "--bf16-turbo-mode")
    assert 1e-4 < found["outputs"]["y"]["error"] < 0.1


@pytest.mark.parametrize("saving", [("--save-outputs", "y.npz"), ("-w", "y.txt"), ("-w", "y.npy")])
@pytest.mark.parametrize("dequantizing", [(), ("-l",)])
def test_saved_outputs(saving, dequantizing):
    model = encoded_echo([1, 2], quantized(np.int8, 2, 1))
    armnn_run(model, file_of("3 9"), *saving, *dequantizing)
    assert comparison(model, file_of("3 9"), "-C", saving[1], *dequantizing)["outputs"]["y"]["error"] == 0
    found = comparison(model, file_of("3 14"), "-C", saving[1], *dequantizing, status=3)
    assert found["outputs"]["y"] == {"error": 5, "unit": "steps", "tolerance": 1, "passed": False}


def test_saved_outputs_that_cannot_be_compared():
    model = echo([2, 3], np.uint8)
    assert "holds 2 values" in armnn_run.refusal(model, "-C", file_of("1 2"))
    assert "[3, 2]" in armnn_run.refusal(model, "-C", array_file(np.zeros((3, 2), np.uint8)))
    assert "to 256 cannot be" in armnn_run.refusal(model, "-C", file_of("0 0 0 0 0 256"))
    assert "2 arrays" in armnn_run.refusal(model, "-C", "x.npy,x.npy")


def test_nan_on_one_side_fails():
    assert comparison(echo([1]), "x=nan", "-C", file_of("1"), status=3)["outputs"]["y"]["error"] is None


def test_onnx_runtime_as_the_peer():
    arguments = perceptron([4, 4, 4]), "-A", "--shape", "3,4"
    assert comparison(*arguments)["against"] == "ONNX Runtime"
    comparison(*arguments, "-c", "Faulty", status=3)
    comparison(*arguments, "-c", "Faulty", "--outputs", "sum1")


@pytest.mark.parametrize("options", ["", "--shape 5,3", "--outputs y", "--signature decode"])
def test_litert_as_the_peer(options):
    model = file_of(packed(with_signatures(encode=applying("TANH"), decode=applying("EXP", (4,)))), "model.tflite")
    assert comparison(model, "-A", *options.split())["against"] == "LiteRT"


@pytest.mark.parametrize(
    ("encoding", "ours", "kernel_sets", "verdict"),
    [
        (np.float32, 100, [101, 103], "every output is within tolerance"),
        (np.float32, 100, [110, 112], "has other values"),
        (np.float32, 100, [110, 150], "cannot judge"),
        (np.float32, 100, [110, np.inf], "cannot judge"),
        (np.float32, 100, [100, 150], "every output is within tolerance"),
        (np.float32, 10, [110, 150], "cannot judge"),
        (quantized(np.uint8, 1), 100, [104, 108], "every output is within tolerance"),
        (quantized(np.uint8, 1, 95), 100, [104, 108], "cannot judge"),
        (np.int32, 100, [7, 8], "cannot judge"),
    ],
)
def test_a_peer_that_disagrees_with_itself_excuses_little(encoding, ours, kernel_sets, verdict, monkeypatch):
    def peer_outputs(model, inputs):
        return "Peer", [{"y": np.array([value], inputs["x"].dtype)} for value in kernel_sets]

    monkeypatch.setattr("armnn.cli.diagnosis.comparison.peer_outputs", peer_outputs)
    arguments = encoded_echo([1], encoding), file_of(str(ours)), "-A"
    status = 0 if "within" in verdict else 3
    assert verdict in armnn_run(*arguments, status=status).stdout
    assert comparison(*arguments, status=status)["undecided"] == ["y"] * (verdict == "cannot judge")


def test_without_a_peer(monkeypatch):
    assert "-B CpuRef" in armnn_run.refusal(encoded_echo([1], np.float32), "-A")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in armnn_run.refusal(echo([1]), "-A")


@pytest.mark.parametrize("options", ["--reproducer x.armnn", "--tolerance 1", "-A --tolerance nan", "-B Npu"])
def test_options_that_would_do_nothing(options):
    assert options.split()[-2] in armnn_run.refusal(echo([1]), *options.split(), status=2)
