"""Models whose inputs are fixed, and whose other sizes depend on the data: what files and exports keep of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from .errors import UnsupportedError
from .graph import Graph, Tensor
from .provenance import provenance_of, refuse_open_arguments
from .sizes import Guard, Relation, Symbol, example, substituted, symbols_in

FAR = 2**20
"""A guard with more room than this only keeps a tensor within the limits."""


@dataclass(frozen=True)
class Measure:
    """A tensor whose elements become sizes, with the guards that can be checked from then on."""

    tensor: Tensor
    symbols: tuple[Symbol | None, ...]
    """For each element. None if nothing depends on it."""
    guards: tuple[Guard, ...]


def with_fixed_inputs(graph: Graph, purpose: str) -> Graph:
    """The graph that does the work, for a use that takes one shape for each input. Only measures give it symbols."""
    provenance = provenance_of(graph)
    if not provenance.example:
        return graph
    refuse_open_arguments(graph, purpose)
    graph = without_axes(provenance.example, len(provenance.open_axes))
    used = symbols_of(graph)
    for guard in graph.guards:
        is_limit = guard.relation is Relation.NOT_NEGATIVE and example(guard.size) > FAR
        if not is_limit and used.keys().isdisjoint(symbols := symbols_in(guard.size)):
            raise UnsupportedError(
                f"{graph.source}: {purpose} has one set of layers, but this model's change with the value of "
                f"{symbols[min(symbols)].name!r}; make that a constant in the model, or cut it there with --outputs"
            )
    return graph


def without_axes(graph: Graph, count: int) -> Graph:
    """With each of the first so many symbols as its example, and the others numbered from 0."""

    def value_of(symbol: Symbol) -> int:
        return symbol.example if symbol.index < count else replace(symbol, index=symbol.index - count).size

    return with_symbols(graph, value_of) if count else graph


def with_symbols(graph: Graph, value_of: Callable[[Symbol], int]) -> Graph:
    """As `Graph.with_sizes`, in the guards too. Those that are left without a symbol go."""
    guards = (Guard(substituted(guard.size, value_of), guard.relation) for guard in graph.guards)
    return replace(graph.with_sizes(value_of), guards=[guard for guard in guards if symbols_in(guard.size)])


def symbols_of(graph: Graph) -> dict[int, Symbol]:
    """Those in its layers, by index."""
    found: dict[int, Symbol] = {}
    for node in graph.nodes:
        substituted(node.layer, lambda symbol: found.setdefault(symbol.index, symbol).size)
    return found


def measures_of(graph: Graph) -> list[Measure]:
    """Of a graph that `with_fixed_inputs` gave."""
    if not graph.measures:
        return []
    symbols = symbols_of(graph)
    by_last: dict[int, list[Guard]] = {}
    for guard in graph.guards:
        symbols |= symbols_in(guard.size)
        by_last.setdefault(max(symbols_in(guard.size)), []).append(guard)
    measures, first = [], 0
    for tensor in graph.measures:
        indices = range(first, first := first + int(tensor.info.size))
        guards = (guard for index in indices for guard in by_last.get(index, ()))
        measures.append(Measure(tensor, tuple(map(symbols.get, indices)), tuple(guards)))
    return measures
