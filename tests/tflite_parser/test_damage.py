"""A damaged file is refused with an Error, or is still a valid model."""

from contextlib import suppress

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armnn
from support.graphs import quantized
from support.tflite_cases import CASES
from support.tflite_models import applying, constant, model_of, packed


def adding():
    return model_of(applying("ADD", (2, 3), constant([1.0, 2, 3], name="bias"), options=schema.AddOptionsT()))


PARTS = {
    "model": lambda model: model,
    "subgraph": lambda model: model.subgraphs[0],
    "operator": lambda model: model.subgraphs[0].operators[0],
    "input": lambda model: model.subgraphs[0].tensors[0],
    "constant": lambda model: model.subgraphs[0].tensors[1],
    "output": lambda model: model.subgraphs[0].tensors[2],
}


@pytest.mark.parametrize(
    ("part", "field", "value", "message"),
    [
        ("model", "version", 2, "schema version is 2"),
        ("model", "subgraphs", [], "holds no subgraph"),
        ("subgraph", "outputs", [3], "refers to tensor 3, but has only 3"),
        ("subgraph", "outputs", [], "has no output"),
        ("subgraph", "operators", [], "'y': it is read before it is computed"),
        ("operator", "opcodeIndex", 1, "refers to operator code 1"),
        ("operator", "inputs", [0, -2], "refers to tensor -2"),
        ("operator", "inputs", [0], r"operator 0 \(ADD 'y'\): input 1 is missing"),
        ("operator", "inputs", [0, 2], "read before it is computed"),
        ("input", "shape", [2, -3], "input 'x'"),
        ("input", "shape", [2**16, 2**16], "input 'x'.*above the limit"),
        ("input", "shape", [1] * 9, "rank 9 is above the limit of 8"),
        ("constant", "buffer", 7, "refers to buffer 7"),
        ("constant", "shape", [2, 3], "'bias'.* has 3 of its 6 values"),
        ("output", "type", schema.TensorType.INT32, "must be float32, not int32"),
    ],
)
def test_fault_is_named(load, part, field, value, message):
    setattr(PARTS[part](model := adding()), field, value)
    with pytest.raises(armnn.Error, match=rf"model_0\.tflite: .*{message}"):
        load(model)


@pytest.mark.parametrize("scale", [-1, np.nan, np.inf])
def test_impossible_scale_is_refused(load, scale):
    graph = applying("ADD", (2, 3), operand := constant([1], quantized(np.int8, 1)))
    operand.quantization.scale = [scale]
    with pytest.raises(armnn.Error, match=f"scale must be positive and finite, not {scale}"):
        load(graph)


def test_file_cut_anywhere_is_refused(load):
    content = packed(adding())
    for size in range(len(content.rstrip(b"\0"))):
        with pytest.raises(armnn.Error):
            load(content[:size])


def test_changed_bytes_never_raise_anything_else(load, rng):
    loaded = 0
    for case in CASES:
        content = bytearray(case.built(case.needs[-1], rng)[0])
        content[rng.integers(8, len(content))] = rng.choice([0, 1, 2, 7, 127, 128, 255])
        with suppress(armnn.Error):
            armnn.check(load(bytes(content)), ["CpuRef"])
            loaded += 1
    assert 0 < loaded < len(CASES)


def test_a_strided_slice_with_every_ellipsis_is_refused(load):
    bounds = [constant([1, 1]) for _ in range(3)]
    with pytest.raises(armnn.Error, match="one ellipsis"):
        load(applying("STRIDED_SLICE", (2, 3), *bounds, options=schema.StridedSliceOptionsT(ellipsisMask=-1)))
