import itertools

import pytest

import armnn
from support.tflite_models import assert_runs_agree, litert_runs, network_runs, packed


@pytest.fixture
def load(tmp_path):
    """Loads a file's bytes, a model or a subgraph."""
    numbers = itertools.count()

    def loaded(model, *arguments, **options):
        path = tmp_path / f"model_{next(numbers)}.tflite"
        path.write_bytes(packed(model))
        return armnn.load(path, *arguments, **options)

    return loaded


@pytest.fixture
def agrees(load, tmp_path):
    """Holds a model to LiteRT over several runs: on CpuRef, with generated code, and after a .armnn round trip."""

    def checked(model, runs, shapes=None, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES", **closeness):
        graph, expected = load(model, shapes), litert_runs(packed(model), runs, kernels=kernels)
        armnn.save(graph, tmp_path / "saved.armnn")
        assert_runs_agree(network_runs(graph, runs, "CpuRef"), expected, **closeness)
        assert_runs_agree(network_runs(graph, runs, "CpuAcc"), expected, **closeness)
        assert_runs_agree(network_runs(armnn.load(tmp_path / "saved.armnn"), runs, "CpuRef"), expected, **closeness)
        return graph

    return checked


@pytest.fixture
def floats(rng):
    return lambda *shape: rng.normal(size=shape).astype("float32")
