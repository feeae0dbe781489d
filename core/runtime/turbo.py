"""Decides which float32 layers run in a narrower type."""

from collections.abc import Sequence
from functools import partial

from ..backends.protocol import Backend
from ..graph import Graph, Node
from ..optimizer.precision import to_bfloat16, to_float16
from ..tensor import BFLOAT16, FLOAT16, DType


def reduce_precision(graph: Graph, backends: Sequence[Backend], turbo: DType | None) -> Graph:
    """Narrows layers to the type of the turbo mode or, without one, to the type that fast math finds to pay."""
    available = [backend for backend in backends if not backend.why_unavailable()]
    for dtype, narrowed in ((BFLOAT16, to_bfloat16), (FLOAT16, to_float16)):
        if willing := [backend for backend in available if _is_wanted(dtype, backend, turbo)]:
            graph = narrowed(graph, partial(_stays_on_backend, available, willing))
    return graph


def _is_wanted(dtype: DType, backend: Backend, turbo: DType | None) -> bool:
    wanted = backend.fast_float() if turbo is None and backend.options.fast_math else turbo
    return wanted is not None and wanted == dtype


def _stays_on_backend(available: list[Backend], willing: list[Backend], wide: Node, narrow: Node) -> bool:
    """A layer that would fall back to a later backend when narrowed is faster as it is."""
    for backend in available:
        if not backend.rules.reasons(narrow):
            return backend in willing
        if not backend.rules.reasons(wide):
            break
    return False
