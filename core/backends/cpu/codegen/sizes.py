"""Open sizes in machine code. A run's sizes lie just before its bases, the first of them last."""

import functools
import operator
from typing import Any

from llvmlite import ir

from ....sizes.expressions import Atom, Quotient, Size, Symbol, bounds
from ....tensor import INT64
from .memory import Pointer
from .values import Value, literal


class SizeValues:
    """Works each size out once, at the start of the function, since no pass would move it out of a loop."""

    def __init__(self, builder: Any, bases: Any) -> None:
        self._body = builder
        self._start = ir.IRBuilder()
        self._start.target = builder.target
        self._start.position_before(builder.branch(block := builder.append_basic_block()))
        builder.position_at_end(block)
        self._bases = Pointer(self._start, bases, INT64, has_masks=False)
        self._known: dict[str, Value] = {}

    def __call__(self, size: int) -> Value:
        return Value(self._body, self._value(size).ir, INT64)

    def _value(self, size: int) -> Value:
        if not isinstance(size, Size):
            return Value(self._start, literal(size, INT64), INT64)
        if size.source not in self._known:
            terms = ([self._value(factor), *map(self._atom, atoms)] for atoms, factor in size.terms)
            products = (functools.reduce(operator.mul, factors) for factors in terms)
            self._known[size.source] = functools.reduce(operator.add, products)
        return self._known[size.source]

    def _atom(self, atom: Atom) -> Value:
        if atom.source not in self._known:
            self._known[atom.source] = self._given(atom) if isinstance(atom, Symbol) else self._quotient(atom)
        return self._known[atom.source]

    def _given(self, symbol: Symbol) -> Value:
        return (self._bases + (-1 - symbol.index)).load()

    def _quotient(self, quotient: Quotient) -> Value:
        dividend, divisor = self._value(quotient.dividend), self._value(quotient.divisor)
        if bounds(quotient.dividend)[0] >= 0:
            is_narrow = max(bounds(side)[1] for side in (quotient.dividend, quotient.divisor)) < 2**32
            return dividend // divisor if is_narrow else dividend / divisor
        return (dividend < 0).select(dividend - divisor + 1, dividend) / divisor
