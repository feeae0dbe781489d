"""A damaged file gets one clear error, never a traceback."""

import struct

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.schemas.reader import Malformed, decode
from armnn.schemas.writer import encode
from support.armnn_files import base_of, tables_of, written
from support.graphs import build, constant, graph_of, variable


@pytest.fixture
def root(tmp_path):
    """An input, a constant, their sum, an own layer and the output."""
    x = variable((2, 3))
    total = build.binary(layers.BinaryOperation.ADD, x, constant(np.ones((2, 3))))
    return tables_of(graph_of(x, build.add(layers.TopK(1, 1), total)), tmp_path)


def table(root, index):
    return root.layers[index].layer[1]


def own(**fields):
    return lambda root: table(root, 3).own.update(fields)


def connect(index, slot=0):
    return lambda r: base_of(r, 2).inputSlots[0].connection.update(sourceLayerIndex=index, outputSlotIndex=slot)


DAMAGE = {
    "is in a cycle": connect(3),
    "output 0 of layer 99, which does not exist": connect(99),
    "output 1 of layer 0, which does not exist": connect(0, 1),
    "a connection is missing": lambda root: base_of(root, 2).inputSlots[0].update(connection=None),
    "takes 24 bytes, but has 20": lambda root: table(root, 1).input.data[1].update(data=np.zeros(5, np.int32)),
    "takes 24 bytes, but has 6": lambda root: table(root, 1).input.update(data=("ByteData", {"data": [0] * 6})),
    "takes 2 inputs, but has 1": lambda root: base_of(root, 2).update(inputSlots=base_of(root, 2).inputSlots[:1]),
    r"but the file says float32\[3, 2\]": lambda r: base_of(r, 2).outputSlots[0].tensorInfo.update(dimensions=(3, 2)),
    "index 0 is that of another layer": lambda root: base_of(root, 1).update(index=0),
    "output 7 is listed twice, or has no Output layer": lambda root: root.update(outputIds=(7,)),
    "is not among the model's inputs": lambda root: root.update(inputIds=()),
    "has no output": lambda root: root.update(outputIds=()),
    "format version 2, .* upgrade": lambda root: root.additions.update(formatVersion=2),
    "cannot be normalized": lambda root: table(root, 0).base.update(metadata={"mean": [1], "std": [0]}),
    "no layer 'Builder'": own(kind="Builder"),
    "not JSON": own(parameters="[" * 100_000),
    "are not those of TopK": own(parameters='{"k":1,"axis":1,"sorted":true}'),
    "1.5 is not a value of int": own(parameters='{"k":1.5,"axis":1}'),
    "'object' is not a storage type": own(parameters='{"k":1,"axis":1,"dtype":"object"}'),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named(message, root, tmp_path):
    DAMAGE[message](root)
    with pytest.raises(armnn.Error, match=rf"model\.armnn: .*{message}"):
        armnn.load(written(tmp_path, root))


def test_a_file_cut_anywhere_is_refused(root, tmp_path):
    path = written(tmp_path, root)
    content = path.read_bytes().rstrip(b"\0")
    for size in range(8, len(content), 3):
        path.write_bytes(content[:size])
        with pytest.raises(armnn.Error, match="damaged or cut short"):
            armnn.load(path)


def test_a_small_file_cannot_decode_to_a_huge_one():
    """All of its many layers are one table, with a long name."""
    count, named = 1000, {"layer": ("FloorLayer", {"base": {"layerName": "n" * 10_000}})}
    content = encode({"layers": [named] + [{}] * count})
    first = content.index(struct.pack("<I", count + 1)) + 4
    (offset,) = struct.unpack_from("<I", content, first)
    struct.pack_into(f"<{count}I", content, first + 4, *(offset - 4 * (i + 1) for i in range(count)))
    with pytest.raises(Malformed, match="overlap"):
        decode(bytes(content))
