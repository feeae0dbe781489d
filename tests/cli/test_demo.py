"""The committed example model, and the script that trains it."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import armnn
from support.commands import armnn_run

EXAMPLES = Path(__file__).parents[2] / "examples"
script = SimpleNamespace(**runpy.run_path(EXAMPLES / "train_shapes.py"))


def probabilities(model, pictures, backend):
    graph = armnn.load(model, {"picture": (len(pictures), 1, script.SIZE, script.SIZE)})
    return armnn.compile(graph, [backend]).run({"picture": pictures.transpose(0, 3, 1, 2)})["probabilities"]


def test_the_demo_names_the_triangle():
    result = armnn_run(
        EXAMPLES / "shapes.onnx", EXAMPLES / "triangle.png", "--labels", EXAMPLES / "shapes.txt", "-c", "CpuAcc"
    )
    assert result.stdout.startswith("triangle ")


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_the_committed_model_knows_freshly_drawn_pictures(backend, rng):
    pictures, classes = script.draw_many(300, rng)
    assert np.mean(probabilities(EXAMPLES / "shapes.onnx", pictures, backend).argmax(axis=1) == classes) > 0.97
    assert (EXAMPLES / "shapes.txt").read_text().split() == list(script.OUTLINES)


def test_a_little_training_learns_and_exports_what_it_learned(rng):
    pictures, classes = script.draw_many(script.BATCH, rng)
    parameters = script.initial_parameters(rng)

    def loss():
        return -np.log(script.forward(parameters, pictures)[0][np.arange(len(classes)), classes]).mean()

    before = loss()
    script.train(parameters, pictures, classes, rng)
    assert loss() < before
    onnx.save(script.as_onnx(parameters), "trained.onnx")
    expected = script.forward(parameters, pictures)[0]
    np.testing.assert_allclose(probabilities("trained.onnx", pictures, "CpuRef"), expected, atol=1e-5)
