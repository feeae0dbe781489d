"""Open sizes: expressions that stand in for an `int` in a shape, so that one graph serves many shapes.

Each has an example value. Arithmetic gives expressions. A comparison is answered from the example, and recorded as a
guard: whatever is made meanwhile is right for all sizes that pass the guards. Turning one into an `int` records that
it equals its example. So code that knows nothing of open sizes is right, but serves fewer of them.

To choose between two ways that are both right, ask `same`, `surely_at_least` or `estimate`, which record nothing.
"""

from .evaluation import Evaluator, substituted
from .expressions import (
    TYPICAL_SIZE,
    Size,
    Symbol,
    bounds,
    common_factor,
    estimate,
    exact_quotient,
    example,
    is_open,
    same,
    surely_at_least,
    symbols_in,
    whole,
)
from .guards import Guard, Relation, guarding, record

__all__ = [
    "TYPICAL_SIZE",
    "Evaluator",
    "Guard",
    "Relation",
    "Size",
    "Symbol",
    "bounds",
    "common_factor",
    "estimate",
    "exact_quotient",
    "example",
    "guarding",
    "is_open",
    "record",
    "same",
    "substituted",
    "surely_at_least",
    "symbols_in",
    "whole",
]
