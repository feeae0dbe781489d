"""The limits hold, and docs/limits.md states them."""

import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import armnn
from armnn.core import graph as graphs
from armnn.core import layers
from armnn.core.layers import UnaryOperation
from armnn.parsers.limits import MAX_MEMORY
from support.armnn_cases import ENCODINGS, Maker, lstm
from support.armnn_files import reloaded
from support.graphs import build, graph_of, kinds, variable
from support.onnx_models import case, fed, saved, weights

ROOT = Path(__file__).parents[2]
STATED = re.findall(r"\| ([\d,]+) \| `([\w.]+)` \|", (ROOT / "docs/limits.md").read_text())


@pytest.mark.parametrize(("value", "constant"), STATED)
def test_the_page_gives_the_value_in_the_code(value, constant):
    assert value == f"{pkgutil.resolve_name(f'armnn.{constant}'):,}"


def test_the_page_has_every_limit_that_a_refusal_names():
    patterns = ("cli/**/*.py", "data/**/*.py", "core/*.py", "core/layers/*.py", "parsers/**/*.py", "schemas/*.py")
    code = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    assert set(re.findall(r"\{(MAX_\w+)", code)) <= {constant.rpartition(".")[2] for _, constant in STATED}


def chain(x, length):
    tensors = [x]
    for _ in range(length):
        tensors.append(build.unary(UnaryOperation.NEG, tensors[-1]))
    return tensors


def test_memory_counts_what_is_needed_at_one_time(tmp_path):
    tensors = chain(variable((MAX_MEMORY // 16,)), 9)
    assert len(reloaded(graph_of(tensors[0], [tensors[3], tensors[9]]), tmp_path).nodes) == 9
    with pytest.raises(armnn.Error, match=f"above the limit of {MAX_MEMORY}; use smaller input shapes"):
        reloaded(graph_of(tensors[0], [tensors[3], tensors[5], tensors[9]]), tmp_path)


def test_memory_inside_a_branch_counts(tmp_path):
    x = variable((1,))
    large = chain(build.add(layers.BroadcastTo((2**31 - 1,)), x), 1)[-1]
    branch, flag, y = graph_of(x, build.slice(large, {0: slice(1)})), variable((), bool), variable((1,))
    with pytest.raises(armnn.Error, match=f"above the limit of {MAX_MEMORY}"):
        reloaded(graph_of([flag, y], build.add(layers.If(branch, branch), flag, y)), tmp_path)


def test_a_recurrent_layer_counts_the_same_at_any_length(monkeypatch, rng, tmp_path):
    model, _ = case("GRU", fed(5000, 1, 2), weights(1, 3, 2), weights(1, 3, 1), hidden_size=1).build(rng)
    long_lstm = lstm(Maker(rng, ENCODINGS["float32"]), (5000,))
    monkeypatch.setattr(graphs, "MAX_LAYERS", 100)
    assert "Scan" in kinds(armnn.load(saved(model, tmp_path)))
    assert "Lstm" in kinds(reloaded(long_lstm, tmp_path))


def test_scans_inside_each_other_count_together():
    def scanning(body, steps):
        x = variable(())
        (stack,) = build.add_many(layers.Scan(body, 0, 1), build.broadcast_to(x, (steps,)))
        return graph_of(x, build.reduce(layers.ReduceOperation.SUM, stack, [0], keep_dims=False))

    x = variable(())
    inner = scanning(graph_of(x, chain(x, 1)[-1]), 2**14)
    with pytest.raises(armnn.Error, match=f"above the limit of {layers.MAX_SCANNED_LAYERS}"):
        scanning(inner, 2**14)
    with pytest.raises(armnn.Error, match="need a loop"):
        layers.expansion(scanning(inner, 100).nodes[1])


def test_a_parser_stops_spelling_out_at_the_limit(monkeypatch, rng, tmp_path):
    model, _ = case("GRU", fed(2, 1, 2), weights(1, 3, 2), weights(1, 3, 1), hidden_size=1).build(rng)
    monkeypatch.setattr(graphs, "MAX_LAYERS", 20)
    with pytest.raises(armnn.Error, match=r"GRU.*more than the limit of 20 layers"):
        armnn.load(saved(model, tmp_path))
    assert len(chain(variable((1,), np.float32), 200)) > graphs.MAX_LAYERS, "the count should end with the loading"
