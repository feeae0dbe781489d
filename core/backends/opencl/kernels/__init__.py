"""One general kernel for each family of layers. Each module registers its own on import."""

from ..site import KERNELS
from . import elementwise, indexing, movement, products, reduction, windows  # noqa: F401

__all__ = ["KERNELS"]
