"""Finds which subgraph of the file a context stands for, which also proves that its structures are those we know.

No pointer is trusted here: the system reads through each one for us, and says no where we would crash.
"""

import ctypes
import os
from collections.abc import Iterable
from contextlib import suppress
from ctypes import c_int, c_void_p, sizeof
from typing import Self, TypeVar

from ..parsers.tflite.model import Model, StoredTensor, Subgraph
from .context import Context
from .structures import TfLiteContext, TfLiteNode, TfLiteTensor

Native = TypeVar("Native", bound=ctypes.Structure | c_int)

MAX_OWNER_BYTES = 2**12
"""A context is a member of the C++ object that its `impl_` points to, and lies at most this far into it."""

_PIECE_BYTES = 512
"""What every pipe holds."""


def subgraph_of(context: Context, model: Model, candidates: Iterable[int]) -> int | None:
    """The first of these subgraphs whose tensors and operators the context has."""
    with _Probe() as reader:
        for index in candidates:
            with suppress(OSError):
                if _is_same(reader, context, model.subgraph(index)):
                    return index
    return None


class _Probe:
    """Copies memory through a pipe, which raises an OSError for an address that is not mapped."""

    def __enter__(self) -> Self:
        self._exit, self._entrance = os.pipe()
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._exit)
        os.close(self._entrance)

    def read(self, address: int | None, size: int) -> bytes:
        content = bytearray()
        while len(content) < size:
            piece = (ctypes.c_char * min(size - len(content), _PIECE_BYTES)).from_address((address or 0) + len(content))
            content += os.read(self._exit, os.write(self._entrance, piece))
        return bytes(content)

    def copy(self, kind: type[Native], address: int | None) -> Native:
        return kind.from_buffer_copy(self.read(address, sizeof(kind)))  # type: ignore[return-value]

    def integers(self, address: int | None) -> tuple[int, ...]:
        """The values of a TfLiteIntArray."""
        count = self.copy(c_int, address).value
        return tuple(memoryview(self.read((address or 0) + sizeof(c_int), count * sizeof(c_int))).cast("i"))


def _is_same(reader: _Probe, context: Context, subgraph: Subgraph) -> bool:
    native = reader.copy(TfLiteContext, context.address)
    if not 0 <= context.address - (native.impl_ or 0) < MAX_OWNER_BYTES or native.tensors_size < len(subgraph.tensors):
        return False
    first = ctypes.cast(native.tensors, c_void_p).value or 0
    tensors = (reader.copy(TfLiteTensor, first + index * sizeof(TfLiteTensor)) for index in range(native.tensors_size))
    if not all(_is_same_tensor(reader, *pair) for pair in zip(subgraph.tensors, tensors, strict=False)):
        return False
    # Only a context whose data are where we expect them has its functions called. Later nodes are other delegates'.
    positions = [node for node in reader.integers(context.execution_plan()) if node < len(subgraph.operators)]
    nodes = ((subgraph.operators[position], reader.copy(TfLiteNode, context.node(position))) for position in positions)
    return all(reader.integers(node.outputs) == operator.outputs for operator, node in nodes)


def _is_same_tensor(reader: _Probe, stored: StoredTensor, tensor: TfLiteTensor) -> bool:
    name = stored.table.name.tobytes() + b"\0"
    if reader.read(tensor.name, len(name)) != name or tensor.is_variable != stored.is_variable:
        return False
    shape = reader.integers(tensor.dims)
    if stored.data is None:
        return True
    start = stored.data[:_PIECE_BYTES].tobytes()
    return shape == stored.shape and tensor.bytes == stored.data.size and reader.read(tensor.data, len(start)) == start
