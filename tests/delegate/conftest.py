import numpy as np
import pytest

from armnn.parsers.tflite.operator import HANDLERS


@pytest.fixture
def floats(rng):
    return lambda *shape: rng.uniform(-2, 2, shape).astype(np.float32)


@pytest.fixture
def without_sin(monkeypatch):
    """Makes SIN an operator that only LiteRT knows."""
    monkeypatch.delitem(HANDLERS, "SIN")
