"""Spells the layers that have no kernel of their own in layers that do."""

from ... import rewrites as shared
from . import detection, products, rows, uniform, windows

REWRITES = (
    *detection.REWRITES,
    *uniform.REWRITES,
    *rows.REWRITES,
    *products.REWRITES,
    *shared.REWRITES,
    *windows.REWRITES,
)
