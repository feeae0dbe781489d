"""LLVM's object file, with the constants put in. LLVM would take them as text, at many times their size."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from llvmlite import ir

from ....tensor import Array
from ..layout import ALIGNMENT, aligned

_SECTION = ".rodata.constants"
_IS_LOADED = 2


class Constants:
    """The read-only data. In the module they are an empty section, and each is an offset from its `symbol`."""

    def __init__(self, module: Any) -> None:
        empty = ir.Constant(ir.ArrayType(ir.IntType(8), 0), None)
        self.symbol = ir.GlobalVariable(module, empty.type, "constants")
        self.symbol.initializer = empty
        self.symbol.global_constant = True
        self.symbol.linkage = "private"
        self.symbol.align = ALIGNMENT
        self.symbol.section = _SECTION
        self._arrays: list[Array] = []

    def add(self, array: Array) -> int:
        """Gives its offset."""
        self._arrays.append(array)
        return self.nbytes - aligned(array.nbytes) - ALIGNMENT

    @property
    def nbytes(self) -> int:
        """With the room that kernels may read beyond the last."""
        return sum(aligned(array.nbytes) for array in self._arrays) + ALIGNMENT

    def write(self, file: BinaryIO) -> None:
        for array in self._arrays:
            file.write(array.ravel().view("u1").data)
            file.write(bytes(-array.nbytes % ALIGNMENT))
        file.write(bytes(ALIGNMENT))


@dataclass(frozen=True)
class _Section:
    name: str
    flags: int
    size: int
    extent_at: int
    """Where its header says its offset in the file, and then its size."""


@dataclass(frozen=True)
class ObjectFile:
    code: bytes
    """As LLVM wrote it."""
    constants: Constants
    symbols: tuple[str, ...]
    """Those that it gives to other objects."""

    @property
    def nbytes(self) -> int:
        return aligned(len(self.code)) + self.constants.nbytes

    @property
    def loaded_bytes(self) -> int:
        """What it adds to a program."""
        return sum(section.size for section in self._sections() if section.flags & _IS_LOADED) + self.constants.nbytes

    def write(self, file: BinaryIO) -> None:
        head = bytearray(self.code.ljust(aligned(len(self.code)), b"\0"))
        (empty,) = (section for section in self._sections() if section.name == _SECTION)
        struct.pack_into(f"<2{self._word}", head, empty.extent_at, len(head), self.constants.nbytes)
        file.write(head)
        self.constants.write(file)

    @property
    def _word(self) -> str:
        """The format of an address or a size, by the file's class."""
        return "Q" if self.code[4] == 2 else "I"

    def _sections(self) -> Iterator[_Section]:
        word = self._word
        *_, table, _, _, _, _, pitch, count, names_index = struct.unpack_from(f"<16sHHI3{word}I6H", self.code)
        starts = range(table, table + count * pitch, pitch)
        headers = [struct.unpack_from(f"<II4{word}", self.code, start) for start in starts]
        names = self.code[headers[names_index][4] :]
        for start, (name, _, flags, _, _, size) in zip(starts, headers, strict=True):
            text = names[name : names.index(0, name)].decode()
            yield _Section(text, flags, size, start + struct.calcsize(f"<II2{word}"))
