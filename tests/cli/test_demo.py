"""The committed example model, and the script that trains it."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from distributed import Client, LocalCluster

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


def test_the_dask_example_keeps_the_order_of_its_samples(rng, monkeypatch):
    # Dask finds its own address by aiming a socket at a public one.
    monkeypatch.setattr("distributed.utils._get_ip", lambda *arguments, **family: "127.0.0.1")
    pictures, _ = script.draw_many(150, rng)
    classify = runpy.run_path(EXAMPLES / "classify_on_dask.py")["classify"]
    # Workers in this process start quickly, and over TCP they still get everything as pickles.
    local = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, **local, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster) as client,
    ):
        found = classify(client, EXAMPLES / "shapes.onnx", pictures.transpose(0, 3, 1, 2))
    assert found == probabilities(EXAMPLES / "shapes.onnx", pictures, "CpuRef").argmax(axis=1).tolist()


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
