"""One subgraph of a running interpreter, through its TfLiteContext."""

import ctypes
import os
from collections.abc import Sequence
from ctypes import c_int, c_void_p

import numpy as np

from ..core.errors import Error
from ..core.tensor import Array, Shape, TensorInfo
from .structures import OK, TfLiteContext, TfLiteRegistration

_malloc = ctypes.CFUNCTYPE(c_void_p, ctypes.c_size_t)(("malloc", ctypes.CDLL("ucrtbase" if os.name == "nt" else None)))
# An array of ctypes would do, but makes a new class for each size.
_memory_at = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_ssize_t, c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_WRITABLE = 0x200


def integers_at(address: int) -> tuple[int, ...]:
    """The values of a TfLiteIntArray, which follow their count."""
    return tuple((c_int * c_int.from_address(address).value).from_address(address + ctypes.sizeof(c_int)))


def _int_array(values: Sequence[int]) -> ctypes.Array[c_int]:
    return (c_int * (1 + len(values)))(len(values), *values)


class Context:
    def __init__(self, address: int) -> None:
        self.address = address
        self._native = TfLiteContext.from_address(address)

    def execution_plan(self) -> int:
        """The address of the list of the nodes that run."""
        plan = c_void_p()
        _check(self._native.GetExecutionPlan(self.address, plan), "list its operators")
        return plan.value or 0

    def node(self, index: int) -> int:
        """The address of a TfLiteNode."""
        node = c_void_p()
        _check(self._native.GetNodeAndRegistration(self.address, index, node, c_void_p()), f"find operator {index}")
        return node.value or 0

    def replace(self, nodes: Sequence[int], registration: TfLiteRegistration, delegate: int) -> None:
        """LiteRT groups the nodes into as few partitions as their order allows, and makes one node of each."""
        replace = self._native.ReplaceNodeSubsetsWithDelegateKernels
        _check(replace(self.address, registration, _int_array(nodes), delegate), "hand over its operators")

    def shape(self, index: int) -> Shape:
        return integers_at(self._native.tensors[index].dims)

    def resize(self, index: int, shape: Shape) -> None:
        sizes = _int_array(shape)
        owned = _malloc(ctypes.sizeof(sizes))  # LiteRT keeps it, and frees it.
        if not owned:
            raise MemoryError
        ctypes.memmove(owned, sizes, ctypes.sizeof(sizes))
        status = self._native.ResizeTensor(self.address, self._native.tensors[index], owned)
        _check(status, f"give tensor {index} the shape {list(shape)}")

    def places(self, indices: Sequence[int]) -> list[int | None]:
        """Where the values of these tensors are now. LiteRT moves them without notice."""
        tensors = self._native.tensors
        return [tensors[index].data for index in indices]

    def array(self, index: int, info: TensorInfo) -> Array:
        """A view of a tensor's own memory."""
        tensor = self._native.tensors[index]
        if not info.size:
            return np.empty(info.shape, info.dtype)
        if not tensor.data or tensor.data % info.dtype.alignment or tensor.bytes != info.nbytes:
            raise Error(f"tensor {index} is {info}, but LiteRT gives it {tensor.bytes} bytes at {tensor.data or 0:#x}")
        return np.ndarray(info.shape, info.dtype, _memory_at(tensor.data, info.nbytes, _WRITABLE))

    def report_error(self, message: str) -> None:
        """It becomes the text of LiteRT's RuntimeError, by way of printf."""
        self._native.ReportError(self.address, f"{message}\n".replace("%", "%%").encode(errors="replace"))


def _check(status: int, action: str) -> None:
    if status != OK:
        raise Error(f"LiteRT failed to {action}")
