"""An export allocates nothing while it runs, so each size that depends on the data needs a bound."""

from collections.abc import Iterable
from dataclasses import replace

from ....errors import UnsupportedError
from ....graph import Graph
from ....measures import with_symbols
from ....sizes import Guard, Relation, Symbol, bounds, substituted, symbols_in
from ....sizes.expressions import terms_of

MAX_CAPACITY = 2**28
"""In bytes, of a tensor whose size depends on the data."""
WAY_OUT = "make it a constant in the model, or end the model before it with --outputs"


def with_capacities(graph: Graph) -> Graph:
    """With each symbol's limits as narrow as the guards make them."""
    if not graph.measures:
        return graph
    narrow: dict[int, Symbol] = {}

    def value_of(symbol: Symbol) -> int:
        return narrow.get(symbol.index, symbol).size

    for guard in sorted(graph.guards, key=lambda guard: max(symbols_in(guard.size))):
        if symbols_in(size := substituted(guard.size, value_of)):
            symbol = _narrowed(Guard(size, guard.relation))
            narrow[symbol.index] = symbol
    graph = with_symbols(graph, value_of)
    for node in graph.nodes:
        for tensor in node.outputs:
            if tensor.info.is_open and bounds(tensor.info.nbytes)[1] > MAX_CAPACITY:
                raise UnsupportedError(
                    f"an export needs room for the largest {tensor.info} that {node} could give, but nothing keeps "
                    f"that under {MAX_CAPACITY:,} bytes; see what decides {names_in([tensor.info.size])}, and {WAY_OUT}"
                )
    return graph


def refuse_pinned(guards: Iterable[Guard]) -> None:
    """In this process, such code is compiled again for each value. An export would serve only a guessed one."""
    for guard in guards:
        if guard.relation is Relation.ZERO and len(symbols_in(guard.size)) == 1:
            raise UnsupportedError(
                f"an export has one code for all runs, but a layer needs its own for each {names_in([guard.size])}; "
                "end the model before that with --outputs"
            )


def names_in(sizes: Iterable[int]) -> str:
    return ", ".join(dict.fromkeys(repr(symbol.name) for size in sizes for symbol in symbols_in(size).values()))


def _narrowed(guard: Guard) -> Symbol:
    """Its last symbol. Only a guard that is linear in that tells anything."""
    symbols = symbols_in(guard.size)
    last = symbols[max(symbols)]
    factor = next((factor for atoms, factor in terms_of(guard.size) if atoms == (last,)), 0)
    rest = guard.size - factor * last.size
    if guard.relation is Relation.NOT_ZERO or last.index in symbols_in(rest):
        return last
    low, high = last.low, last.high
    for sign in (1, -1) if guard.relation is Relation.ZERO else (1,):
        most = bounds(sign * rest)[1]
        if sign * factor > 0:
            low = max(low, -(most // abs(factor)))
        else:
            high = min(high, most // abs(factor))
    return replace(last, low=low, high=high)
