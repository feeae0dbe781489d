"""The schema, its generated tables, and other programs' readers of it."""

import importlib.util
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import armnn
from armnn.core.tensor import INT64
from armnn.schemas.generate import FOLDER, generate
from armnn.schemas.generated import TABLES, UNIONS
from armnn.schemas.reader import decode
from armnn.schemas.writer import encode
from support.armnn_cases import CASES, graphs_of


def test_the_generated_tables_are_fresh():
    expected = generate((FOLDER / "armnn.fbs").read_text())
    assert (FOLDER / "generated.py").read_text() == expected, "run python -m armnn.schemas.generate"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A file of each case, with its graph."""
    folder, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    graphs = [next(iter(graphs_of(case, rng, ["int8", "float32", "bool"]).values()), None) for case in CASES]
    graphs = {folder / f"{index}.armnn": graph for index, graph in enumerate(graphs) if graph}
    for path, graph in graphs.items():
        armnn.save(graph, path)
    return graphs


def assert_matches(ours, theirs):
    """flatc gives a union's tag as a field of its own, and floats to six decimals."""
    if isinstance(ours, dict):
        for name, value in ours.items():
            if f"{name}_type" in theirs and value:
                assert value[0] == theirs[f"{name}_type"]
                value = value[1]
            if name in theirs:
                assert_matches(value, theirs[name])
            else:
                assert value in (None, (), "")
    elif isinstance(ours, tuple | np.ndarray):
        for pair in zip(ours, theirs, strict=True):
            assert_matches(*pair)
    else:
        assert ours == (pytest.approx(theirs, abs=1e-6) if isinstance(ours, float) else theirs)


@pytest.mark.skipif(not shutil.which("flatc"), reason="flatc is not installed")
def test_flatc_reads_the_same_values_and_defaults(files, tmp_path):
    empty = [(name, {"descriptor": {}} if "descriptor" in TABLES[name] else {}) for name in UNIONS["Layer"]]
    (tmp_path / "defaults.armnn").write_bytes(encode({"layers": [{"layer": layer} for layer in empty]}))
    paths = [*files, tmp_path / "defaults.armnn"]
    options = ["--json", "--strict-json", "--defaults-json", "-o", tmp_path]
    subprocess.run(["flatc", *options, FOLDER / "armnn.fbs", "--", *paths], check=True, capture_output=True)
    for path in paths:
        text = (tmp_path / f"{path.stem}.json").read_text().replace(" inf", " Infinity").replace("-inf", "-Infinity")
        assert_matches(decode(path.read_bytes()), json.loads(text))


@pytest.mark.skipif(not (shutil.which("node") and importlib.util.find_spec("netron")), reason="needs Node and netron")
def test_netron_opens_our_files(files):
    def has_int64(graph):
        return any(t.info.dtype == INT64 for node in graph.nodes for t in (*node.inputs, *node.outputs))

    wanted = {path: graph for path, graph in files.items() if not has_int64(graph)}
    folder = Path(importlib.util.find_spec("netron").origin).parent
    lines = subprocess.check_output(["node", Path(__file__).parent / "netron.mjs", folder, *wanted]).splitlines()
    assert list(map(json.loads, lines)) == [[list(graph.inputs), list(graph.outputs)] for graph in wanted.values()]
