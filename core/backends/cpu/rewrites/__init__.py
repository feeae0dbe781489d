"""Spells the layers that have no kernel of their own in layers that do, without changing a byte of any result."""

from . import elementwise, gathering, pooling, products, reductions, transposed

REWRITES = (
    *reductions.REWRITES,
    *pooling.REWRITES,
    *gathering.REWRITES,
    *elementwise.REWRITES,
    *products.REWRITES,
    *transposed.REWRITES,
)
