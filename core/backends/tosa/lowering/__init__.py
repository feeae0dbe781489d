"""From layers to TOSA operators: a family to a file, each of which registers its lowerings with the driver."""

from . import activations, binary, conversion, indexing, movement, pooling, reduction, resize, weighted  # noqa: F401
from .driver import LOWERINGS, lower

__all__ = ["LOWERINGS", "lower"]
