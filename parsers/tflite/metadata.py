"""What a model says of its inputs and outputs: a flatbuffer of its own, and label files in a zip after the model.

The `tflite` package lacks this schema (metadata_schema.fbs in TfLite Support), so its fields are read by slot.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from flatbuffers.number_types import Float32Flags, Uint8Flags, Uint32Flags
from flatbuffers.table import Table

from ...core.errors import FormatError
from ...core.metadata import Metadata
from .model import Model
from .schema import reading

MAX_LABEL_BYTES = 2**24
"""For all the label files together."""

_MAX_ENTRIES = 256

_MODEL_SUBGRAPHS = 3
_SUBGRAPH_INPUTS, _SUBGRAPH_OUTPUTS = 2, 3
_TENSOR_CONTENT, _TENSOR_PROCESS_UNITS, _TENSOR_FILES = 3, 4, 6
_FILE_NAME, _FILE_TYPE = 0, 2

_NORMALIZATION_OPTIONS, _AUDIO_PROPERTIES = 1, 4
_LABEL_FILE_TYPES = (2, 3)
"""TENSOR_AXIS_LABELS and TENSOR_VALUE_LABELS."""


def metadata_of(model: Model, index: int, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> Metadata:
    """For these tensors of a subgraph. A model runs without its metadata, so any that is damaged is left out."""
    with suppress(FormatError), reading():
        if stored := model.metadata("TFLITE_METADATA"):
            root, subgraph = Table(stored, int.from_bytes(stored[:4], "little")), model.subgraph(index)
            described = _tables(root, _MODEL_SUBGRAPHS)[index]
            starts = dict(_by_name(inputs, subgraph.inputs, _tables(described, _SUBGRAPH_INPUTS)))
            ends = _by_name(outputs, subgraph.outputs, _tables(described, _SUBGRAPH_OUTPUTS))
            return Metadata(
                _labels(model.content, {name: file for name, table in ends if (file := _label_file(table))}),
                {name: pair for name, table in starts.items() if (pair := _normalization(table))},
                {name: rate for name, table in starts.items() if (rate := _sample_rate(table))},
            )
    return Metadata()


def _by_name(names: Mapping[str, int], indices: tuple[int, ...], tables: list[Table]) -> Iterator[tuple[str, Table]]:
    by_index = dict(zip(indices, tables, strict=False))
    return islice(((name, by_index[index]) for name, index in names.items() if index in by_index), _MAX_ENTRIES)


def _normalization(tensor: Table) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    for unit in _tables(tensor, _TENSOR_PROCESS_UNITS):
        if options := _member(unit, _NORMALIZATION_OPTIONS):
            return _floats(options, 0), _floats(options, 1)
    return None


def _sample_rate(tensor: Table) -> int:
    content = _table(tensor, _TENSOR_CONTENT)
    audio = content and _member(content, _AUDIO_PROPERTIES)
    return _number(audio, 0, Uint32Flags) if audio else 0


def _label_file(tensor: Table) -> str | None:
    """The first is the default; any others are translations."""
    for file in _tables(tensor, _TENSOR_FILES):
        if _number(file, _FILE_TYPE, Uint8Flags) in _LABEL_FILE_TYPES and (offset := _offset(file, _FILE_NAME)):
            return bytes(file.String(file.Pos + offset)).decode()
    return None


def _labels(content: bytes, files: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """Line n names class n, even if it is empty."""
    if not files:
        return {}
    import zipfile

    # The decompressors raise many kinds of exception. Tools that rewrite a model often drop the zip altogether.
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.getinfo(file) for name, file in files.items()}
        is_plain = all(m.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members.values())
        if is_plain and sum(member.file_size for member in members.values()) <= MAX_LABEL_BYTES:
            return {name: _lines(archive.open(member).read(member.file_size)) for name, member in members.items()}
    return {}


def _lines(text: bytes) -> tuple[str, ...]:
    return tuple(line.decode("utf-8-sig", "replace").strip() for line in text.rstrip().splitlines())


def _offset(table: Table, slot: int) -> int:
    return int(table.Offset(4 + 2 * slot))


def _number(table: Table, slot: int, flags: Any) -> int:
    return int(table.GetSlot(4 + 2 * slot, 0, flags))


def _floats(table: Table, slot: int) -> tuple[float, ...]:
    offset = _offset(table, slot)
    return tuple(table.GetVectorAsNumpy(Float32Flags, offset)[:_MAX_ENTRIES].tolist()) if offset else ()


def _table(table: Table, slot: int) -> Table | None:
    return Table(table.Bytes, table.Indirect(table.Pos + offset)) if (offset := _offset(table, slot)) else None


def _tables(table: Table, slot: int) -> list[Table]:
    offset = _offset(table, slot)
    places = range(min(table.VectorLen(offset), _MAX_ENTRIES) if offset else 0)
    return [Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * place)) for place in places]


def _member(table: Table, number: int) -> Table | None:
    """The value of the union that opens a table, if it is this member."""
    return _table(table, 1) if _number(table, 0, Uint8Flags) == number else None
