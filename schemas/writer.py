"""Encodes a flatbuffer by the schema's tables, from values of the forms that the reader gives."""

from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import number_types

from .generated import ENUMS, SCALARS, STRUCTS, TABLES, UNIONS

_FLAGS = {
    "bool": number_types.BoolFlags,
    "byte": number_types.Int8Flags,
    "ubyte": number_types.Uint8Flags,
    "int": number_types.Int32Flags,
    "uint": number_types.Uint32Flags,
    "float": number_types.Float32Flags,
}


class TooLarge(Exception):
    """A flatbuffer's offsets reach only 2 GiB."""


def encode(graph: Mapping[str, Any]) -> bytearray:
    """The file with this root table. A field is written if it is given and not None, even when it is empty."""
    builder = flatbuffers.Builder()
    try:
        builder.Finish(_table(builder, "SerializedGraph", graph), b"ARMN")
    except flatbuffers.builder.BuilderSizeError as error:
        raise TooLarge from error
    content: bytearray = builder.Output()
    return content


def _table(builder: flatbuffers.Builder, name: str, table: Mapping[str, Any]) -> int:
    slots: list[tuple[int, str, Any]] = []
    for field, value in table.items():
        slot, kind, _ = TABLES[name][field]
        if value is None:
            continue
        if kind in UNIONS:
            slots.append((slot - 1, "ubyte", UNIONS[kind].index(value[0]) + 1))
            kind, value = value
        if kind in ENUMS:
            kind, value = ENUMS[kind][0], ENUMS[kind][1].index(value)
        slots.append((slot, kind, value if kind in SCALARS or kind in STRUCTS else _object(builder, kind, value)))
    builder.StartObject(max((slot for slot, _, _ in slots), default=-1) + 1)
    for slot, kind, value in slots:
        if kind in SCALARS:
            builder.Prepend(_FLAGS[kind], value)
        elif kind in STRUCTS:
            for field in reversed(STRUCTS[kind]):
                builder.PrependUint32(value[field])
        else:
            builder.PrependUOffsetTRelative(value)
        builder.Slot(slot)
    return int(builder.EndObject())


def _object(builder: flatbuffers.Builder, kind: str, value: Any) -> int:
    """Writes what a table refers to by offset: a table, a string or a vector."""
    if kind in TABLES:
        return _table(builder, kind, value)
    if kind == "string":
        return int(builder.CreateString(value, errors="replace"))
    element = kind[1:-1]
    if element in SCALARS:
        return int(builder.CreateNumpyVector(np.asarray(value, f"<{SCALARS[element]}")))
    offsets = [_object(builder, element, item) for item in value]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())
