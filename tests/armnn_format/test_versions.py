"""A file that a release wrote opens in every later one. If this fails, mend the reader and leave the file alone."""

from pathlib import Path

import numpy as np
import pytest

import armnn
from armnn.core.backends.reference import interpret
from armnn.schemas.conventions import FORMAT_VERSION
from support.graphs import assert_same


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_kept_file_still_gives_its_results(version):
    graph = armnn.load(Path(__file__).parent / f"version_{version}.armnn")
    results = interpret(graph, [np.zeros(3, np.float32), *(state.initial for state in graph.states)])[
        : len(graph.outputs)
    ]
    assert graph.metadata == armnn.Metadata(
        {"Sigmoid": ("no", "yes")}, {"unread": ((0.5,), (1.0, 2.0, 4.0))}, {"unread": 8000}
    )
    assert len(results) > 200
    for actual, expected in zip(results[::2], results[1::2], strict=True):
        assert_same(actual.ravel()[: expected.size], expected)
