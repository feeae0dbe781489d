"""Follows a model's arithmetic on shapes through floats, as in floor(width * 0.5), wherever nothing is rounded."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..layers import BinaryOperation, UnaryOperation
from ..sizes import example, is_open

LARGEST_EXACT = 2**22
"""Float32 holds every whole number up to this, with two bits to spare for the quotient of two of them."""


@dataclass(frozen=True)
class Ratio:
    """An open size over a positive number.

    The float is exactly that if the number is a power of two. If not, it is the nearest float, which lies between the
    same two whole numbers.
    """

    top: int
    bottom: int = 1

    @property
    def is_exact(self) -> bool:
        return self.bottom.bit_count() == 1


def ratio_of(number: float) -> Ratio | None:
    return Ratio(*number.as_integer_ratio()) if math.isfinite(number) else None


def ratio(top: int, bottom: int = 1) -> Ratio | None:
    """None if float32 might not hold it. Otherwise a guard sees to it that it does."""
    if abs(example(top)) > LARGEST_EXACT or bottom > LARGEST_EXACT:
        return None
    return Ratio(top, bottom) if -LARGEST_EXACT <= top <= LARGEST_EXACT else None


def _sum(a: Ratio, b: Ratio) -> Ratio | None:
    bottom = max(a.bottom, b.bottom)
    return ratio(a.top * (bottom // a.bottom) + b.top * (bottom // b.bottom), bottom)


def _quotient(a: Ratio, b: Ratio) -> Ratio | None:
    return None if is_open(b.top) or b.top <= 0 else ratio(a.top * b.bottom, a.bottom * b.top)


def _of_exact(function: Callable[[Ratio, Ratio], Ratio | None]) -> Callable[[Ratio, Ratio], Ratio | None]:
    return lambda a, b: function(a, b) if a.is_exact and b.is_exact else None


FLOAT_FUNCTIONS: dict[object, Callable[..., Ratio | None]] = {
    BinaryOperation.ADD: _of_exact(_sum),
    BinaryOperation.SUB: _of_exact(lambda a, b: _sum(a, Ratio(-b.top, b.bottom))),
    BinaryOperation.MUL: _of_exact(lambda a, b: ratio(a.top * b.top, a.bottom * b.bottom)),
    BinaryOperation.DIV: _of_exact(_quotient),
    UnaryOperation.NEG: lambda a: Ratio(-a.top, a.bottom),
    UnaryOperation.FLOOR: lambda a: Ratio(a.top // a.bottom),
    UnaryOperation.CEIL: lambda a: Ratio(-(-a.top // a.bottom)),
}
