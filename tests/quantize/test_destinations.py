"""A quantized graph goes wherever a graph goes."""

import numpy as np
import pytest

import armnn
from support.armnn_files import REAL_RELEASES, run_on_arm_nn
from support.float_models import (
    activation,
    classifier,
    convolution,
    dense,
    loss,
    model,
    real_outputs,
    relu,
    samples_for,
)
from support.graphs import run, variable


@pytest.mark.parametrize("scheme", ["int8", "int16x8"])
def test_cpuacc_gives_the_same_as_cpuref(rng, scheme):
    graph = classifier(rng)
    samples = samples_for(graph, rng, 12)
    quantized = armnn.quantize(graph, samples, scheme)
    np.testing.assert_array_equal(*(real_outputs(quantized, samples, backend) for backend in ("CpuAcc", "CpuRef")))


@pytest.mark.parametrize("target", [None, *armnn.RELEASES])
def test_int8_needs_nothing_that_arm_nn_lacks(rng, target, tmp_path):
    x = variable([1, 8, 8, 3])
    graph = model(x, dense(rng, activation("SILU", convolution(rng, relu(convolution(rng, x, 8, 3)), 8)), 5))
    samples = samples_for(graph, rng, 12)
    quantized = armnn.quantize(graph, samples)
    assert armnn.obstacles(quantized, target) == []
    armnn.save(quantized, tmp_path / "int8.armnn", target=target)
    np.testing.assert_array_equal(*(real_outputs(g, samples) for g in (armnn.load(tmp_path / "int8.armnn"), quantized)))


@pytest.mark.parametrize("release", REAL_RELEASES)
def test_the_real_arm_nn_runs_int8(rng, release, tmp_path):
    graph = classifier(rng)
    graph = model(graph.inputs["x"], dense(rng, activation("SILU", graph.outputs["y"]), 12))
    samples = samples_for(graph, rng, 12)
    quantized = armnn.quantize(graph, samples)
    armnn.save(quantized, tmp_path / "int8.armnn", target=release)
    (theirs,) = run_on_arm_nn(tmp_path / "int8.armnn", quantized, [samples[0]["x"]], tmp_path, release)
    (ours,) = run(quantized, samples[0], "CpuRef")
    np.testing.assert_allclose(theirs, ours, atol=0.03 * np.ptp(ours))


@pytest.mark.parametrize(("scheme", "bits", "most_loss"), [("weights8", 8, 0.015), ("weights4", 4.25, 0.16)])
def test_weights_are_stored_at_their_own_size(rng, scheme, bits, most_loss, tmp_path):
    x = variable([1, 4, 4, 128])
    graph = model(x, dense(rng, relu(convolution(rng, x, 256, 3)), 256))
    armnn.save(armnn.quantize(graph, None, scheme), tmp_path / "small.armnn")
    weights = 256 * (9 * 128 + 256)
    assert 0 < (tmp_path / "small.armnn").stat().st_size - weights * bits / 8 < 16_000
    assert 0 < loss(armnn.load(tmp_path / "small.armnn"), graph, samples_for(graph, rng, 2)) < most_loss
