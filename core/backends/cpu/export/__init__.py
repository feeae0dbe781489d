"""An Image as an object file and a C header, for a program that has no Python.

program.py     puts the object together, from the Image and the functions below
interface.py   the header's functions that need no C library, and context.py the memory that they keep
hosted.py      those that do: allocation and the text of an error, with threads.py and processor.py, the CPU's check
capacities.py  bounds the sizes that depend on the data, and measuring.py adds the kernels that find them
header.py      the header, with names.py for what things are called
elf.py         the object file, and libraries.py the same as a .a or a .so
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Footprint:
    """What an exported model takes on its device."""

    code_bytes: int
    """With the tables of its schedules."""
    weight_bytes: int
    working_bytes: int
    """For each context on one thread, with its recurrent state and without the caller's inputs and outputs."""
