"""Our files on Arm NN 20.08, and its files here."""

import contextlib

import numpy as np
import pytest

import armnn
from armnn.core.backends.reference import interpret
from support.armnn_cases import CASES, graphs_of
from support.armnn_files import Refused, assert_agree, needs_arm_nn, random_arguments, run_on_arm_nn
from support.graphs import assert_same, run

NO_KERNEL = {("QLstm", "uint8"), ("constant output", "bool")}
"""Its reference backend lacks these, though the format has them."""


def compare(case, graph, path, rng):
    arguments = random_arguments(graph, rng)
    if case in ("Sqrt", "Rsqrt"):  # It aborts on quantizing NaN.
        arguments = [
            np.maximum(x, tensor.info.zero_point + 1) for x, tensor in zip(arguments, graph.arguments, strict=True)
        ]
    theirs = run_on_arm_nn(path, graph, arguments, path.parent)
    ours = interpret(graph, arguments)
    if "QLstm" in case:
        # It rounds each partial sum to 16 bits, which shows in the 16-bit cell state: here within 0.001.
        np.testing.assert_allclose(ours[2], theirs[2], atol=16, rtol=0)
        theirs[2] = ours[2]
    assert_agree(graph, ours, theirs)


@needs_arm_nn
@pytest.mark.parametrize("case", CASES)
def test_it_runs_what_is_written_for_it(case, rng, tmp_path):
    graphs = graphs_of(case, rng, ["float32", "float16", "uint8", "int8", "int16", "int32", "bool"])
    written = {
        name: g for name, g in graphs.items() if (case, name) not in NO_KERNEL and not armnn.obstacles(g, "20.08")
    }
    if not written:
        pytest.skip("Arm NN 20.08 lacks this")
    for graph in written.values():
        armnn.save(graph, tmp_path / "model.armnn", "20.08")
        compare(case, graph, tmp_path / "model.armnn", rng)


@needs_arm_nn
def test_it_never_runs_a_file_without_a_target_to_a_wrong_result(rng, tmp_path):
    ran = 0
    for case in CASES:
        for graph in graphs_of(case, rng, ["float32"]).values():
            armnn.save(graph, tmp_path / "model.armnn")
            with contextlib.suppress(Refused):
                compare(case, graph, tmp_path / "model.armnn", rng)
                ran += 1
    assert ran > 50


def test_its_mock_model_gives_its_golden_output(models):
    graph = armnn.load(models / "armnn_mock_model_uint8.armnn")
    x = np.load(models / "inputs/armnn_mock_model_input.npy").reshape(1, 28, 28, 1)
    golden = np.load(models / "inputs/armnn_mock_model_golden_output.npy")
    assert_agree(graph, run(graph, [x], "CpuRef"), [golden])


@needs_arm_nn
def test_a_detector_of_2019_agrees(models, rng, tmp_path):
    path = models / "ssd_mobilenet_v3_small_float32.armnn"
    graph = armnn.load(path)
    arguments = random_arguments(graph, rng)
    (ours,), (theirs,) = run(graph, arguments, "CpuRef"), run_on_arm_nn(path, graph, arguments, tmp_path)
    assert theirs.any()
    assert_same(ours, theirs, 1e-4)
