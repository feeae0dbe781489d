"""CpuRef: NumPy that reads as the specification. Each module holds the kernels of the layer family of its name."""

from . import elementwise, indexing, movement, pooling, reduction, resize, weighted  # noqa: F401
from .interpreter import evaluate, interpret

__all__ = ["evaluate", "interpret"]
