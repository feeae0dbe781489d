"""Keeps the models of dropped interpreters from piling up.

A graph's nodes and tensors refer to each other, so only Python's collector frees them, and with them the file that
their constants lie in. It goes by the number of objects and not by their size, and would let several models wait.
"""

import gc

MAX_GARBAGE_BYTES = 2**22
"""To compile this many bytes of weights takes much longer than to collect."""

_since_collection = 0


def note_garbage(size: int) -> None:
    """Of about this many bytes that a graph is going to hold."""
    global _since_collection
    _since_collection += size
    if _since_collection >= MAX_GARBAGE_BYTES:
        _since_collection = 0
        gc.collect()
