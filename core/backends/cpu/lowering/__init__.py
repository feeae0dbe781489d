"""From layers to launches of kernels. Each module lowers one family, and registers itself on import."""

from . import elementwise, indexing, matrices, movement, products, reduction, resize, windows  # noqa: F401
from .plan import LOWERINGS, Plan, lower

__all__ = ["LOWERINGS", "Plan", "lower"]
