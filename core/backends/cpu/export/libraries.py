"""An object file as a static library, which needs no toolchain, and as a shared one, which needs a linker."""

import shutil
import struct
import subprocess
import sys
from pathlib import Path
from typing import BinaryIO

from ....errors import UnsupportedError
from ..targets import Target, runnable_targets
from .elf import ObjectFile

_TOOLCHAINS = {"x86_64": "x86_64-linux-gnu", "aarch64": "aarch64-linux-gnu", "armv7": "arm-linux-gnueabihf"}
"""What Debian's cross compilers are called."""


def write_archive(file: BinaryIO, member: ObjectFile) -> None:
    """In the format of GNU ar, with the index of symbols that linkers ask for."""
    magic = b"!<arch>\n"
    names = b"".join(f"{symbol}\0".encode() for symbol in member.symbols)
    names += bytes(len(names) % 2)
    count = len(member.symbols)
    index_bytes = 4 * (1 + count) + len(names)
    before_member = magic + _heading("", index_bytes)
    member_at = len(before_member) + index_bytes
    file.write(before_member + struct.pack(f">{1 + count}I", count, *[member_at] * count) + names)
    file.write(_heading("model.o", member.nbytes))
    member.write(file)
    file.write(b"\n" * (member.nbytes % 2))


def _heading(name: str, size: int) -> bytes:
    """With no date or owner, so that the same model gives the same file."""
    return f"{name + '/':16}{0:<12}{0:<6}{0:<6}{644:<8}{size:<10}`\n".encode()


def find_linker(target: Target) -> str:
    """A C compiler for the target, which knows where its C library is."""
    toolchain = _TOOLCHAINS.get(target.architecture)
    if toolchain is None:
        raise UnsupportedError(f"{target.name} has no shared libraries; export a .o or a .a")
    is_native = sys.platform == "linux" and target.architecture == runnable_targets()[0].architecture
    candidates = [f"{toolchain}-gcc", toolchain.replace("-", "-none-", 1) + "-gcc", *["cc"] * is_native]
    if found := next(filter(None, map(shutil.which, candidates)), None):
        return found
    package = "gcc" if is_native else f"gcc-{toolchain.replace('_', '-')}"
    raise UnsupportedError(
        f"a shared library for {target.name} needs {candidates[0]} on the path (on Debian: apt install {package}); "
        "a .o or a .a needs no toolchain"
    )


def link_shared(linker: str, path: Path, member: ObjectFile) -> None:
    """Leaves the object beside `path`, which is a draft in a folder of its own."""
    source = path.with_name("model.o")
    with source.open("wb") as file:
        member.write(file)
    command = [linker, "-shared", "-Xlinker", f"-soname={path.name}", "-o", str(path), str(source), "-lpthread", "-lm"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UnsupportedError(f"{Path(linker).name} could not link it: {' '.join(done.stderr.split())}")
