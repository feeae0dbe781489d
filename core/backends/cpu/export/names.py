"""What an export and its functions are called."""

import re
from pathlib import Path

from ....errors import UnsupportedError

_TAKEN = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default
    delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch
    template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile
    wchar_t while xor xor_eq linux main pthread sem std unix""".split()  # noqa: SIM905 (a list would take 100 lines)
)
"""The keywords of C and C++, and the names that would clash with a program's own or with the thread library's."""


def header_of(path: Path) -> Path:
    """net.h for net.o, net.a, libnet.a and libnet.so."""
    stem = path.stem if path.suffix.lower() == ".o" else path.stem.removeprefix("lib")
    return path.with_name(f"{stem or path.stem}.h")


def prefix_of(path: Path) -> str:
    """The start of every name in the header."""
    prefix = re.sub(r"[^A-Za-z0-9]+", "_", header_of(path).stem)
    if not prefix[0].isalpha() or prefix in _TAKEN:
        raise UnsupportedError(
            f"{path}: the functions are named after the file, and C cannot have a type called {prefix!r}; "
            f"choose a name such as net{path.suffix}"
        )
    return prefix
