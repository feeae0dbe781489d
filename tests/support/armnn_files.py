"""Writing .armnn files by hand, taking graphs through them, and running them on the real Arm NN."""

import os
import subprocess

import numpy as np
import pytest

import armnn
from armnn.core.backends.reference import interpret
from armnn.core.graph import Node
from armnn.core.tensor import FLOAT16, FLOATS
from armnn.schemas.reader import decode
from armnn.schemas.writer import encode
from armnn.serializer.emitter import Stored
from armnn.serializer.releases import find_release
from armnn.serializer.tables import file_content
from support.graphs import assert_same, graph_of, random_array

REAL_RELEASES = ("20.08", "23.08")


def driver_of(release):
    """The program that runs files on that release of the real library. The test skips without it."""
    variable = f"ARMNN_ORACLE_{release.replace('.', '_')}"
    return os.environ.get(variable) or pytest.skip(f"set {variable} to a driver of Arm NN (see docs/format.md)")


class Refused(Exception):
    """Arm NN would not load or run the file."""


def run_on_arm_nn(path, graph, arguments, folder, release="20.08"):
    """The outputs of the file, whose ends are those of this graph."""
    bindings = []
    for index, (name, array) in enumerate(zip(graph.inputs, arguments, strict=False)):
        array.tofile(folder / f"in{index}")
        bindings.append(f"in:{name}={folder}/in{index}")
    bindings += [f"out:{name}={folder}/out{index}" for index, name in enumerate(graph.outputs)]
    result = subprocess.run([driver_of(release), "run", path, *bindings], capture_output=True, timeout=60)
    if result.returncode:
        raise Refused(f"status {result.returncode}: {(result.stdout + result.stderr).decode(errors='replace')}")
    outputs = enumerate(graph.outputs.values())
    return [np.fromfile(folder / f"out{index}", tensor.info.dtype).reshape(tensor.shape) for index, tensor in outputs]


def assert_agree(graph, actual, expected, steps=1):
    """Arm NN computes quantized layers in floats and rounds halves away from zero, so it may be a step off."""
    for tensor, ours, theirs in zip(graph.outputs.values(), actual, expected, strict=True):
        if tensor.info.quantization:
            np.testing.assert_allclose(ours.astype(int), theirs.astype(int), atol=steps, rtol=0)
        else:
            assert_same(ours, theirs, 2e-3 if ours.dtype == FLOAT16 else 1e-5)


def assert_same_bytes(first, second, arguments):
    """Layer by layer on CpuRef, so that no optimization hides a difference or makes one."""
    assert [(name, tensor.info) for ends in (first.inputs, first.outputs) for name, tensor in ends.items()] == [
        (name, tensor.info) for ends in (second.inputs, second.outputs) for name, tensor in ends.items()
    ]
    for one, other in zip(interpret(first, arguments), interpret(second, arguments), strict=True):
        np.testing.assert_array_equal(*(a.astype(float) if a.dtype in FLOATS else a for a in (one, other)), strict=True)


def random_arguments(graph, rng):
    """Plain integers are 0 or 1, and so valid as indices."""

    def sample(info):
        if info.is_plain_integer:
            return rng.integers(0, 2, info.shape, info.dtype)
        return rng.normal(size=info.shape).astype(info.dtype) if info.dtype.kind == "c" else random_array(rng, info)

    return [sample(tensor.info) for tensor in graph.arguments]


def reloaded(graph, folder, target=None):
    armnn.save(graph, folder / "model.armnn", target)
    return armnn.load(folder / "model.armnn")


def one_layer_file(folder, table, inputs, outputs, descriptor=None, release="20.08", **fields):
    """A file of exactly this layer, as Arm NN would write it. `outputs` are tensors that give the declared infos."""
    fields |= {} if descriptor is None else {"descriptor": descriptor}
    node = Node(Stored(table, fields, tuple(tensor.info for tensor in outputs)), inputs)
    # Arm NN 20.08 takes the description of network output i from slot i of its producer.
    graph = graph_of([tensor for tensor in inputs if tensor.value is None], node.outputs)
    root = decode(bytes(file_content(graph, find_release(release))))
    return written(folder, {**root, "additions": None})


def written(folder, root):
    (folder / "model.armnn").write_bytes(encoded(root))
    return folder / "model.armnn"


def encoded(root):
    """A file of these tables. Arm NN takes even an empty vector of scales for per-axis quantization."""

    def cleaned(value):
        if isinstance(value, dict):
            return {k: cleaned(v) for k, v in value.items() if k not in _OMITTED_IF_EMPTY or len(v)}
        return type(value)(map(cleaned, value)) if isinstance(value, tuple | list) else value

    return encode(cleaned(root))


_OMITTED_IF_EMPTY = ("quantizationScales", "dimensionSpecificity")


def tables_of(graph, folder, target=None):
    """The root table of this graph's file, to be changed and then `written`."""
    armnn.save(graph, folder / "model.armnn", target)
    return decode((folder / "model.armnn").read_bytes())


def base_of(root, index):
    base = root["layers"][index].layer[1].base
    return base.get("base", base)
