"""Our files on the real Arm NN 20.08 and 23.08, and its files here."""

import contextlib

import numpy as np
import pytest

import armnn
from armnn.core.backends.reference import interpret
from armnn.core.graph import Graph
from support.armnn_cases import CASES, graphs_of
from support.armnn_files import REAL_RELEASES, Refused, assert_agree, random_arguments, run_on_arm_nn
from support.graphs import assert_same, run
from support.random_graphs import random_graph

ONLY_ACCELERATED = ("QLstm", "uint8")
"""Arm NN runs QuantizedLstm on CpuAcc and GpuAcc, and the driver has only its CpuRef."""

on_each_release = pytest.mark.parametrize("release", REAL_RELEASES)


def compare(case, graph, path, rng, release):
    arguments = random_arguments(graph, rng)
    if case in ("Sqrt", "Rsqrt", "Log", "Power"):  # It aborts on quantizing NaN.
        arguments = [
            np.maximum(x, tensor.info.zero_point + 1) for x, tensor in zip(arguments, graph.arguments, strict=True)
        ]
    theirs = run_on_arm_nn(path, graph, arguments, path.parent, release)
    ours = interpret(graph, arguments)
    if "QLstm" in case:
        # It rounds each partial sum to 16 bits, which shows in the 16-bit cell state: here within 0.001.
        np.testing.assert_allclose(ours[2], theirs[2], atol=16, rtol=0)
        theirs[2] = ours[2]
    assert_agree(graph, ours, theirs)


@on_each_release
@pytest.mark.parametrize("case", CASES)
def test_it_runs_whatever_a_target_does_not_refuse(case, release, rng, tmp_path):
    path = tmp_path / "model.armnn"
    for encoding, graph in graphs_of(case, rng).items():
        if armnn.obstacles(graph, release):
            with pytest.raises(armnn.Error, match=f"Arm NN {release} cannot run"):
                armnn.save(graph, path, release)
        elif (case, encoding) != ONLY_ACCELERATED:
            armnn.save(graph, path, release)
            compare(case, graph, path, rng, release)


@on_each_release
@pytest.mark.parametrize(
    ("case", "encoding"),
    [
        ("FullyConnected by the other sign", "uint8"),
        ("FullyConnected per axis", "int8"),
        ("MatMul by the other sign", "int8"),
        ("LogSoftmax", "int8"),
        ("Lstm sequence", "float32"),
        ("transposed on two paths", "float32"),
    ],
)
def test_what_it_takes_only_in_another_form_is_not_refused(case, encoding, release, rng):
    assert armnn.obstacles(graphs_of(case, rng, [encoding])[encoding], release) == []


def test_a_cast_that_only_labels_its_input_is_not_refused(rng):
    assert armnn.obstacles(graphs_of("relabelled", rng, ["int8"])["int8"], "23.08") == []


@on_each_release
def test_it_never_runs_a_file_without_a_target_to_a_wrong_result(release, rng, tmp_path):
    ran = 0
    for case in CASES:
        for graph in graphs_of(case, rng, ["float32"]).values():
            armnn.save(graph, tmp_path / "model.armnn")
            with contextlib.suppress(Refused):
                compare(case, graph, tmp_path / "model.armnn", rng, release)
                ran += 1
    assert ran > 50


@on_each_release
def test_its_optimizer_keeps_the_results_of_whole_graphs(release, rng, tmp_path):
    path, ran = tmp_path / "model.armnn", 0
    for seed in range(60):
        whole = random_graph(seed, steps=6)
        read = {x for node in whole.nodes for x in node.inputs}  # Arm NN drops any other input.
        graph = Graph({name: x for name, x in whole.inputs.items() if x in read}, whole.outputs)
        if not armnn.obstacles(graph, release):
            armnn.save(graph, path, release)
            arguments = random_arguments(graph, rng)
            theirs = run_on_arm_nn(path, graph, arguments, tmp_path, release)
            for actual, expected in zip(theirs, interpret(graph, arguments), strict=True):
                assert_same(actual, expected, 1e-3)
            ran += 1
    assert ran > 15


def test_its_mock_model_gives_its_golden_output(models):
    graph = armnn.load(models / "armnn_mock_model_uint8.armnn")
    x = np.load(models / "inputs/armnn_mock_model_input.npy").reshape(1, 28, 28, 1)
    golden = np.load(models / "inputs/armnn_mock_model_golden_output.npy")
    assert_agree(graph, run(graph, [x], "CpuRef"), [golden])


def test_a_detector_of_2019_agrees(models, rng, tmp_path):
    path = models / "ssd_mobilenet_v3_small_float32.armnn"
    graph = armnn.load(path)
    arguments = random_arguments(graph, rng)
    (ours,), (theirs,) = run(graph, arguments, "CpuRef"), run_on_arm_nn(path, graph, arguments, tmp_path)
    assert theirs.any()
    assert_same(ours, theirs, 1e-4)
