"""A damaged file gets one clear error, never a traceback."""

import json
import struct

import numpy as np
import pytest

import armnn
from armnn.core import layers
from armnn.core.backends.reference import interpret
from armnn.schemas.generated import ENUMS
from armnn.schemas.reader import Malformed, decode
from armnn.schemas.writer import encode
from support.armnn_cases import CASES, graphs_of
from support.armnn_files import base_of, random_arguments, tables_of, written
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


def loads_or_is_refused(path, rng):
    """Whether it loaded. What loads must also run, unless it has grown large."""
    try:
        graph = armnn.load(path)
        tensors = [*graph.arguments, *(tensor for node in graph.nodes for tensor in node.outputs)]
        if all(tensor.info.size < 10_000 for tensor in tensors):
            interpret(graph, random_arguments(graph, rng))
    except armnn.Error:
        return False
    return True


def fields_of(value):
    """Every (table, field) below a table."""
    if isinstance(value, dict):
        for name, field in value.items():
            yield value, name
            yield from fields_of(field)
    elif isinstance(value, tuple):
        for item in value:
            yield from fields_of(item)


def mutated(name, value, rng):
    def choose(*options):
        return options[rng.integers(len(options))]

    if name == "parameters" and value:
        fields = json.loads(value)
        return json.dumps(
            fields | {choose("new", *fields): choose(None, -1, 0, 2**40, 0.5, "x", [], [0], [[1, 2]], {})}
        )
    match value:
        case bool():
            return not value
        case int():
            return choose(0, 1, 2, 3, 5, value // 2, 2**31 - 1)
        case float():
            return choose(0.0, -1.0, 1e38, np.nan, np.inf)
        case str():
            return choose(*next((members for _, members in ENUMS.values() if value in members), ["", "Abs"]))
        case (int(), *_) if not isinstance(value[0], bool):
            return choose(value[1:], (*value, 1), value[::-1], (*value[:-1], choose(0, 1, 7, 2**31 - 1)))
        case (dict(), *_):
            return choose(value[1:], value[:-1], (*value, value[0]))
    return None if value is None or isinstance(value, dict) else value


def fuzz(case, rng, folder, rounds):
    """Changes a field or two, or a few bytes. Returns how many of the files loaded."""
    graphs, loaded = list(graphs_of(case, rng).values()), 0
    graph = graphs[rng.integers(len(graphs))]
    targets = [None, *(target for target in armnn.RELEASES[::2] if not armnn.obstacles(graph, target))]
    armnn.save(graph, path := folder / "model.armnn", targets[rng.integers(len(targets))])
    content = path.read_bytes()
    for _ in range(rounds):
        fields = list(fields_of(root := decode(content)))
        for owner, name in (fields[index] for index in rng.integers(len(fields), size=2)):
            owner[name] = mutated(name, owner[name], rng)
        try:
            written(folder, root)
        except ValueError:  # A name that is a member of two enumerations became one of the wrong enumeration.
            continue
        loaded += loads_or_is_refused(path, rng)
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(8, len(content), 2)] = rng.choice([0, 1, 2, 4, 8, 127, 255], 2)
        damaged.tofile(path)
        loaded += loads_or_is_refused(path, rng)
    return loaded


def test_mutated_files_load_or_are_refused(rng, tmp_path):
    loaded = sum(fuzz(case, rng, tmp_path, rounds=2) for case in CASES)
    assert 0.2 < loaded / (4 * len(CASES)) < 0.9, "the mutations should be neither all harmless nor all fatal"
