"""Gives back the copies of the weights that folding and packing leave behind."""

import ctypes
import gc
import sys

from ..graph import Graph

LARGE_WEIGHTS = 2**25
"""From this many bytes on, a spare copy is worth the hundredths of a second that it takes to release it."""


def has_large_weights(graph: Graph) -> bool:
    constants = {tensor for node in graph.nodes for tensor in node.inputs if tensor.value is not None}
    return sum(tensor.info.nbytes for tensor in constants) >= LARGE_WEIGHTS


def release_dropped_graphs() -> None:
    """Nodes and tensors refer to each other, so only the collector frees them. Then glibc still keeps the pages."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
