"""What armnn.quantize makes, on TOSA's reference model."""

import pytest

import armnn
from support.float_models import classifier, loss, samples_for
from support.tosa_checks import needs_tosa

pytestmark = needs_tosa


@pytest.mark.parametrize(("scheme", "ends"), [("int8", "float"), ("int8", "int8"), ("int16x8", "float")])
def test_it_runs_and_can_be_saved(rng, scheme, ends, tmp_path):
    graph = classifier(rng)
    quantized = armnn.quantize(graph, samples_for(graph, rng), scheme, ends=ends)
    assert loss(quantized, graph, samples_for(graph, rng, 2), "TosaRef") < 0.04
    armnn.save(quantized, tmp_path / "model.tosa")
    assert b"TOSA" in (tmp_path / "model.tosa").read_bytes()[:8]
