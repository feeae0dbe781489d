"""The structure of a TfLite file as plain values, with every index checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite

from ...core.errors import FormatError
from ...core.tensor import UINT8, Array
from .schema import field_at, listed, names_of, reading

SCHEMA_VERSION = 3
ABSENT = -1
"""The index of an optional input that is left out."""

_BUILTIN_CODE_SLOT = 3


@dataclass(frozen=True, slots=True)
class StoredTensor:
    """`shape` is what the converter saw: it holds for constants, but not for anything that depends on an input."""

    name: str
    type: int
    shape: tuple[int, ...]
    scales: Array
    zero_points: Array
    axis: int
    data: Array | None
    is_variable: bool
    has_details: bool
    """Whether it is quantized in some other way than by `scales` and `zero_points`."""
    table: Any


@dataclass(frozen=True, slots=True)
class StoredOperator:
    kind: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    table: Any


@dataclass(frozen=True, slots=True)
class Subgraph:
    tensors: list[StoredTensor]
    operators: list[StoredOperator]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Signature:
    """A subgraph, with names for the indices of its ends."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class Model:
    """Reads each subgraph when it is first asked for."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._subgraphs: dict[int, Subgraph] = {}
        # Tables may share their vectors, so a small file could otherwise unfold into an endless one.
        self._allowance = 16 * len(content)
        with reading():
            self._root = tflite.Model.GetRootAs(content)
            if (version := self._root.Version()) != SCHEMA_VERSION:
                raise FormatError(f"the schema version is {version}, but only {SCHEMA_VERSION} exists")
            self._kinds = [self._kind(code) for code in self._tables(self._root, "OperatorCodes")]
            self._buffers = [self._buffer(buffer) for buffer in self._tables(self._root, "Buffers")]
            self.subgraph_count: int = self._root.SubgraphsLength()

    @property
    def has_resources(self) -> bool:
        return "VAR_HANDLE" in self._kinds

    def subgraph(self, index: int) -> Subgraph:
        if index not in self._subgraphs:
            _check_indices("subgraph", [index], self.subgraph_count)
            with reading():
                self._subgraphs[index] = self._subgraph(self._root.Subgraphs(index))
        return self._subgraphs[index]

    def signatures(self) -> dict[str, Signature]:
        with reading():
            tables = self._tables(self._root, "SignatureDefs")
            return {self._text(table.SignatureKey()): self._signature(table) for table in tables}

    def metadata(self, name: str) -> bytes | None:
        with reading():
            entries = {self._text(table.Name()): table.Buffer() for table in self._tables(self._root, "Metadata")}
            data = self._buffers[entries[name]] if name in entries else None
            return None if data is None else data.tobytes()

    def stored_after(self, offset: int, size: int) -> Array | None:
        """Bytes that follow the flatbuffer, which cannot itself pass 2 GB. Offsets 0 and 1 mean that there are none."""
        if offset > 1 and offset + size > len(self.content):
            raise FormatError(f"the file is cut short: it has {len(self.content)} bytes, but needs {offset + size}")
        return np.frombuffer(self.content, UINT8, size, offset) if offset > 1 and size else None

    def _buffer(self, table: Any) -> Array | None:
        data = table.DataAsNumpy()
        return data if isinstance(data, np.ndarray) and data.size else self.stored_after(table.Offset(), table.Size())

    def _kind(self, table: Any) -> str:
        # The first field has only 8 bits. Old files lack the second, and new ones put a placeholder in the first.
        # The package's BuiltinCode() has a rule of its own, which misreads a file that sets only the second.
        code = max(table.DeprecatedBuiltinCode(), field_at(table, _BUILTIN_CODE_SLOT))
        if code == tflite.BuiltinOperator.CUSTOM:
            return self._text(table.CustomCode())
        return names_of(tflite.BuiltinOperator).get(code, f"builtin operator {code}")

    def _subgraph(self, table: Any) -> Subgraph:
        tensors = [self._tensor(tensor) for tensor in self._tables(table, "Tensors")]
        operators = [self._operator(operator, len(tensors)) for operator in self._tables(table, "Operators")]
        inputs, outputs = self._integers(table.InputsAsNumpy()), self._integers(table.OutputsAsNumpy())
        _check_indices("tensor", inputs + outputs, len(tensors))
        return Subgraph(tensors, operators, inputs, outputs)

    def _tensor(self, table: Any) -> StoredTensor:
        scales, zero_points, axis = np.zeros(0), np.zeros(0), 0
        if (quantization := table.Quantization()) and quantization.ScaleLength():
            scales, zero_points = quantization.ScaleAsNumpy(), np.ravel(quantization.ZeroPointAsNumpy())
            axis = quantization.QuantizedDimension()
            self._spend(scales.size + zero_points.size)
        if buffer := table.Buffer():
            _check_indices("buffer", [buffer], len(self._buffers))
        name, shape = self._text(table.Name()), self._integers(table.ShapeAsNumpy())
        data = self._buffers[buffer] if buffer else None
        flags = table.IsVariable(), bool(quantization and quantization.DetailsType())
        return StoredTensor(name, table.Type(), shape, scales, zero_points, axis, data, *flags, table)

    def _operator(self, table: Any, tensor_count: int) -> StoredOperator:
        code, inputs, outputs = table.OpcodeIndex(), table.InputsAsNumpy(), table.OutputsAsNumpy()
        inputs, outputs = self._integers(inputs), self._integers(outputs)
        _check_indices("operator code", [code], len(self._kinds))
        _check_indices("tensor", [*outputs, *(index for index in inputs if index != ABSENT)], tensor_count)
        return StoredOperator(self._kinds[code], inputs, outputs, table)

    def _signature(self, table: Any) -> Signature:
        inputs, outputs = (
            {self._text(end.Name()): end.TensorIndex() for end in self._tables(table, side)}
            for side in ("Inputs", "Outputs")
        )
        count = len(self.subgraph(table.SubgraphIndex()).tensors)
        _check_indices("tensor", [*inputs.values(), *outputs.values()], count)
        return Signature(table.SubgraphIndex(), inputs, outputs)

    def _tables(self, table: Any, field: str) -> list[Any]:
        count = getattr(table, f"{field}Length")()
        self._spend(32 * count)
        return list(map(getattr(table, field), range(count)))

    def _integers(self, vector: Any) -> tuple[int, ...]:
        self._spend(np.size(vector))
        return listed(vector)

    def _text(self, text: bytes | None) -> str:
        self._spend(len(text or b""))
        return (text or b"").decode(errors="replace")

    def _spend(self, amount: int) -> None:
        self._allowance -= amount
        if self._allowance < 0:
            raise FormatError("the file is damaged: its tables describe far more than it holds")


def _check_indices(role: str, indices: list[int] | tuple[int, ...], count: int) -> None:
    for index in indices:
        if not 0 <= index < count:
            raise FormatError(f"the file is damaged: it refers to {role} {index}, but has only {count}")
