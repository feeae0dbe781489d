"""From layers to launches of kernels. Each module lowers one family, and registers itself on import."""

from . import (  # noqa: F401
    attention,
    coded,
    control,
    counting,
    depthwise,
    elementwise,
    indexing,
    matrices,
    movement,
    pooling,
    products,
    reduction,
    resize,
    suppression,
)
from .plan import LOWERINGS, Lowerer, lower

__all__ = ["LOWERINGS", "Lowerer", "lower"]
