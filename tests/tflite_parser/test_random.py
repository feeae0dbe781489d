"""With a seed, the random operators give LiteRT's own numbers."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support.tflite_models import Subgraph, constant, network_runs, tensor

SEEDED = schema.RandomOptionsT(-(2**40) - 7, 2**35 + 11)


@pytest.mark.parametrize("kind", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
@pytest.mark.parametrize("shape", [[3, 6], [8]])
def test_noise(kind, shape, agrees, floats):
    graph = Subgraph([x := tensor(shape)])
    noise = graph.add(kind, shape, options=SEEDED, into=tensor())
    graph.add("ADD", x, noise, options=schema.AddOptionsT())
    agrees(graph, [[floats(*shape)]] * 3)


@pytest.mark.parametrize(("classes", "dtype"), [(1, np.int32), (11, np.int64)])
def test_multinomial(classes, dtype, load, agrees, floats):
    graph = Subgraph([x := tensor((3, classes))])
    graph.add("MULTINOMIAL", x, constant(25), options=SEEDED, into=tensor((), dtype))
    logits = floats(3, classes) * 2
    logits[0, 1::2] = -np.inf
    agrees(graph, [[logits]] * 3)


def test_operators_without_a_seed_draw_numbers_of_their_own(load):
    graph = Subgraph()
    draws = [graph.add("RANDOM_UNIFORM", [4], options=schema.RandomOptionsT(), into=tensor()) for _ in range(2)]
    assert len(np.unique(network_runs(load(graph.giving(*draws)), [[], []], "CpuRef"))) == 16
