"""From layers to launches of kernels. Each module lowers one family, and registers itself on import."""

from . import depthwise, elementwise, indexing, matrices, movement, pooling, products, reduction, resize  # noqa: F401
from .plan import LOWERINGS, Plan, lower

__all__ = ["LOWERINGS", "Plan", "lower"]
