"""Uses what a graph's guards say: a size that must equal a number, or follows from earlier ones, is replaced."""

from collections.abc import Iterable

from ..graph import Graph
from ..sizes import Guard, Relation, Size, Symbol, substituted, symbols_in

PROBES = (2, 3, 4, 6, 8, 16)
"""Multiples of an example. If a guard fails at all of these, it allows next to no other value."""


def settled(graph: Graph, guards: Iterable[Guard]) -> Graph:
    """The guards go on checking the symbols that are gone from it."""
    known: dict[int, int] = {}

    def value_of(symbol: Symbol) -> int:
        return known.get(symbol.index, symbol.size)

    for guard in list(guards):
        if guard.relation is Relation.ZERO and (solution := _solved(substituted(guard.size, value_of))):
            known[solution[0].index] = solution[1]
            known.update({index: substituted(value, value_of) for index, value in known.items()})
    return graph.with_sizes(value_of) if known else graph


def fixed(graph: Graph) -> Graph:
    """With each size as its example, which is then guarded."""
    return graph.with_sizes(lambda symbol: int(symbol.size))


def _solved(size: int) -> tuple[Symbol, int] | None:
    """The last symbol of an expression that is zero, and what it is equal to."""
    if not isinstance(size, Size):
        return None
    symbols = symbols_in(size)
    last = symbols[max(symbols)]
    for rest in (last.size - size, last.size + size):
        if last.index not in symbols_in(rest):
            return last, rest
    if len(symbols) == 1 and not any(_is_zero_at(size, (last.example or 1) * factor) for factor in PROBES):
        return last, int(last.size)
    return None


def _is_zero_at(size: Size, value: int) -> bool:
    try:
        return size.at(lambda symbol: value) == 0
    except ZeroDivisionError:
        return False
