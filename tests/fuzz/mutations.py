"""Damages a file: either its bytes, or a few fields of its structure, which gets further past the parser."""

import json
import struct
from functools import partial

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as tflite
from google.protobuf.message import DecodeError, Message

from armnn.schemas.generated import ENUMS
from armnn.schemas.reader import decode
from support.armnn_files import encoded

INTEGERS = (0, 1, 2, 3, 4, 5, 7, 9, 17, -1, -2, -5, 255, 1000, 2**16, 2**24, 2**31 - 1, -(2**31), 2**62, -(2**63))
FLOATS = (0.0, -0.0, -1.0, 0.5, 2.0, 1e-30, 1e-45, 1e9, 3e38, float("inf"), float("-inf"), float("nan"))
WORDS = (b"", b"-", b",", b"\n", b"\0", b"\xff\xfe", b'"', b"nan", b"1e999", b"9" * 30, b"-1", b"(", b"\xef\xbb\xbf")


def mutated(content, suffix, random):
    if suffix not in _FORMATS or random.random() < 0.5:
        return _with_other_bytes(content, random)
    read, write = _FORMATS[suffix]
    try:
        tree = read(content)
    except (struct.error, TypeError, ValueError, DecodeError):  # A collected model may be damaged where no one looks.
        return _with_other_bytes(content, random)
    places = list(_places(tree))
    texts = [value for value, _ in places if isinstance(value, str | bytes) and len(value) < 40]
    try:
        for value, put in random.choices(places, k=random.choice((1, 1, 2, 3))):
            put(_changed(value, texts, random))
        return bytes(write(tree))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):  # It does not fit its field.
        return mutated(content, suffix, random)


def _with_other_bytes(content, random):
    data = bytearray(content)
    for _ in range(random.choice((1, 1, 2, 4, 16))):
        # Headers matter most.
        at = random.randrange(min(len(data), random.choice((128, len(data), len(data)))) or 1)
        word = (random.choice(INTEGERS) % 2**32).to_bytes(4, random.choice(("little", "little", "big")))
        match random.randrange(12):
            case 0:
                del data[at:]
            case 1:
                data[at : at + random.randrange(8)] = random.choice(WORDS)
            case 2:
                source = random.randrange(len(data) or 1)
                data[at : at + 8] = data[source : source + 8]
            case 3 | 4 | 5:
                data[at & ~3 : (at & ~3) + 4] = word
            case _:
                data[at : at + 1] = [random.choice((word[0], random.randrange(256)))]
    return bytes(data)


def _changed(value, texts, random):
    match value:
        case bool():
            return not value
        case int() | np.integer():
            return random.choice((random.choice(INTEGERS), random.randrange(20), int(value) + random.choice((-1, 1))))
        case float() | np.floating():
            return random.choice(FLOATS)
        case str() if value.startswith("{"):
            fields = json.loads(value)
            inner, put = random.choice([*_places(fields)] or [(0, partial(fields.__setitem__, "new"))])
            put(_changed(inner, texts, random))
            return json.dumps(fields)
        case str() | bytes() if len(value) < 40 and random.random() < 0.8:
            return random.choice(next((names for _, names in ENUMS.values() if value in names), [value[:0], *texts]))
        case bytes():
            return _with_other_numbers(value, random)
        case np.ndarray() if value.size > 8 or value.dtype == np.uint8:
            return np.frombuffer(_with_other_numbers(value.tobytes(), random), value.dtype)
        case list() | tuple() | np.ndarray() if len(value):
            items, at = list(value), random.randrange(len(value))
            other = [_changed(items[at], texts, random)] if np.isscalar(items[at]) else []
            items[at : at + 1] = random.choice(([], [items[at]] * 2, other, other, other, other))
            return random.choice((*[items] * 8, items[::-1], []))
    return None


def _with_other_numbers(data, random):
    """Raw data is often shapes, axes and indices."""
    size = random.choice((4, 8))
    at = random.randrange(len(data) // size or 1) * size
    number = (random.choice(INTEGERS) % 256**size).to_bytes(size, "little")
    number = random.choice((number, number, np.float32(random.choice(FLOATS)).tobytes()))
    return (data[:at] + number + data[at + len(number) :])[: len(data)]


def _places(tree):
    """Every value in a tree of dictionaries, objects or protobuf messages, with the function that replaces it."""
    if isinstance(tree, Message):
        fields = [(field.name, value if _is_single(value) else list(value)) for field, value in tree.ListFields()]
        put = partial(_put_in_message, tree)
    elif hasattr(tree, "Pack") or isinstance(tree, dict):
        table = tree if isinstance(tree, dict) else vars(tree)
        fields, put = table.items(), table.__setitem__
    else:
        for item in tree if isinstance(tree, list | tuple) else ():
            yield from _places(item)
        return
    for name, value in fields:
        if value is not None:
            yield value, partial(put, name)
            yield from _places(value)


def _is_single(value):
    return np.isscalar(value) or isinstance(value, Message)


def _put_in_message(message, name, value):
    message.ClearField(name)
    if isinstance(value, list):
        getattr(message, name).extend(value)
    elif value is not None:
        setattr(message, name, value)


def _packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return builder.Output()


_FORMATS = {
    ".armnn": (decode, encoded),
    ".onnx": (onnx.ModelProto.FromString, onnx.ModelProto.SerializeToString),
    ".tflite": (tflite.ModelT.InitFromPackedBuf, _packed),
}
