"""Sizes that a shape signature leaves open, or that the data decides. One compiled variant serves many."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.open_sizes import assert_one_variant_serves, free_sizes, variants_for_growth
from support.tflite_cases import CASES
from support.tflite_models import Subgraph, litert_runs, packed, tensor

STATEFUL = "LSTM|RNN|SVDF"
"""Their state keeps the batch of the first run."""

PADDED_BY_REMAINDER = {"CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "Convolution2DTransposeBias"}
"""In these cases the stride is longer than the window, so whether there is padding goes by the size."""

FIRST_CASES = {case.kind: case for case in reversed(CASES) if not re.search(STATEFUL, case.kind)}


def with_open_axes(content, sizes):
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    for stored in (graph.tensors[index] for index in graph.inputs):
        stored.shapeSignature = [-1 if size in sizes else size for size in stored.shape]
    return packed(model)


def test_each_operator_takes_other_sizes_without_compiling_again(tmp_path, rng):
    path = tmp_path / "model.tflite"
    variants = {}
    for kind, case in FIRST_CASES.items():
        print(kind)
        content, (arrays, *_) = case.built((*case.needs, *case.types)[0], rng)
        path.write_bytes(content)
        feeds = dict(zip(armnn.load(path).inputs, arrays, strict=True))
        if free := free_sizes(path, feeds, rng):
            path.write_bytes(with_open_axes(content, free))
            variants[kind] = variants_for_growth(path, feeds, free, rng, "CpuRef", 1e-5)
    assert len(variants) > 100
    assert {kind for kind, count in variants.items() if count > 1} <= PADDED_BY_REMAINDER


@pytest.fixture(params=["CpuRef", "CpuAcc"])
def serves(request, tmp_path):
    def checked(graph, runs, most=1):
        content = packed(graph)
        (path := tmp_path / "model.tflite").write_bytes(content)
        names = list(armnn.load(path).inputs)
        feeds = [dict(zip(names, arrays, strict=True)) for arrays in runs]
        return assert_one_variant_serves(
            path, feeds, lambda each: litert_runs(content, [list(each.values())])[0], request.param, most
        )

    return checked


def integers(*shape):
    return tensor(shape, np.int32)


def rows_of(width, dtype=np.float32):
    """With LiteRT's usual size of 1 on the open axis, for which `compile` makes a variant of its own."""
    return tensor((1, width), dtype, shapeSignature=[-1, width])


def test_where(serves, rng):
    graph = Subgraph([x := rows_of(3, bool)])
    graph.add("WHERE", x, into=tensor((1, 2), np.int64))
    serves(graph, [[rng.permutation(3 * rows).reshape(-1, 3) < count] for rows, count in ((4, 5), (2, 0), (9, 1))])


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_unique(dtype, serves, rng):
    graph = Subgraph([x := tensor((1,), dtype, shapeSignature=[-1])])
    graph.add("UNIQUE", x, into=[tensor((1,), dtype), integers(1)], options=schema.UniqueOptionsT(idxOutType=2))
    serves(graph, [[rng.integers(-kinds, 0, size).astype(dtype)] for size, kinds in ((9, 4), (3, 1), (40, 30))])


def test_arithmetic_on_a_shape_needs_no_measuring(serves, floats):
    """As a converter writes x.reshape(2 * rows, -1) + arange(2 * rows)[:, None] + ones((2 * rows, 3))."""
    graph = Subgraph([x := rows_of(6)])
    shape = graph.add("SHAPE", x, into=integers(2), options=schema.ShapeOptionsT(outType=2))
    rows = graph.add("STRIDED_SLICE", shape, [0], [1], [1], options=schema.StridedSliceOptionsT(shrinkAxisMask=1))
    twice = graph.add("ADD", rows, rows)
    wanted = graph.add("PACK", twice, 3, into=integers(2), options=schema.PackOptionsT(valuesCount=2))
    steps = graph.add("CAST", graph.add("RANGE", 0, twice, 1), into=tensor())
    y = graph.add("ADD", graph.add("RESHAPE", x, wanted), graph.add("EXPAND_DIMS", steps, 1))
    graph.add("ADD", y, graph.add("FILL", wanted, 1.0, into=tensor()))
    network = serves(graph, [[floats(rows, 6)] for rows in (4, 2, 9, 33)], most=2)
    assert network._variants._provenance.example is None


OPERANDS = {
    "RANGE": (lambda x, n: (0, n, 2), (), [5, 0, 1, 40]),
    "TOPK_V2": (lambda x, n: (x, n), (), [3, 1, 6]),
    "SLICE": (lambda x, n: (x, [1, 0], n), (2,), [[2, 3], [1, 0], [3, 6]]),
    "STRIDED_SLICE": (lambda x, n: (x, n, [4, 6], [1, 2]), (2,), [[2, 3], [0, 0], [3, 5]]),
    "RESHAPE": (lambda x, n: (x, n), (2,), [[3, 8], [1, 24], [12, 2]]),
    "TILE": (lambda x, n: (x, n), (2,), [[2, 3], [1, 1], [3, 1]]),
    "PAD": (lambda x, n: (x, n), (2, 2), [[[1, 2], [3, 4]], [[0, 0], [0, 0]], [[0, 1], [7, 0]]]),
    "FILL": (lambda x, n: (n, 2.5), (2,), [[2, 3], [0, 1], [1, 9]]),
    "BROADCAST_TO": (lambda x, n: (x, n), (3,), [[2, 4, 6], [1, 4, 6], [5, 4, 6]]),
    "ONE_HOT": (lambda x, n: ([0, 2], n, 1.0, 0.0), (), [3, 1, 8]),
    "SEGMENT_SUM": (lambda x, n: (x, n), (4,), [[0, 0, 1, 2], [0, 0, 0, 0], [0, 1, 2, 3]]),
}
"""The operands, of which `n` comes at run time, and its shape and values."""

OPTIONS = {"STRIDED_SLICE": schema.StridedSliceOptionsT(), "ONE_HOT": schema.OneHotOptionsT(axis=-1)}


@pytest.mark.parametrize("kind", OPERANDS)
def test_operand_that_comes_at_run_time(kind, serves, floats):
    operands, shape, values = OPERANDS[kind]
    graph = Subgraph([tensor((4, 6)), integers(*shape)])
    into = {"RANGE": integers(), "TOPK_V2": [tensor(), integers()]}.get(kind, tensor())
    graph.add(kind, *operands(*graph.inputs), into=into, options=OPTIONS.get(kind))
    serves(graph, [[floats(4, 6), np.array(value, np.int32)] for value in values])
