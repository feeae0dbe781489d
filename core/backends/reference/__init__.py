"""CpuRef: NumPy that reads as the specification. Each module holds the kernels of the layer family of its name."""

from . import (  # noqa: F401
    control,
    elementwise,
    indexing,
    movement,
    pooling,
    reduction,
    resize,
    selection,
    spectral,
    suppression,
    weighted,
)
from .interpreter import evaluate, interpret

__all__ = ["evaluate", "interpret"]
