"""Parses a model with its open sizes as symbols: for a run, or at `load` for sizes that have to be guessed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..core.errors import FormatError, InputError, LayerError
from ..core.graph import Graph, counting_layers
from ..core.optimizer.settling import settled
from ..core.optimizer.tracing import Trace
from ..core.provenance import Provenance
from ..core.sizes import Evaluator, Guard, Relation, guarding, is_open, same, symbols_in
from ..core.tensor import Array
from .carrying import with_carried_states, with_starts
from .formats import parse
from .limits import check_limits
from .request import Request

MAX_GUESSES = 24
SUSPECTS = 6
"""How many of the last guards before a refusal may be its cause."""
LARGEST_GUESS = 2**16


def parse_for_run(
    content: Array, request: Request, arguments: Sequence[Array], sizes: Sequence[int], is_exact: bool
) -> Graph:
    """The graph for this run and others like it. `sizes` are those that an earlier attempt measured."""
    attempt = _attempt(content, request.sealed(), Trace(arguments, dict(enumerate(sizes)), is_exact))
    if isinstance(attempt, _Failure):
        raise attempt.error
    return attempt


def parse_for_show(content: Array, request: Request) -> tuple[Graph, Provenance]:
    """A graph, which is also the provenance's example if its sizes are not all known."""
    try:
        graph = _guessed(content, request, is_exact=False)
    except (TypeError, AttributeError):
        graph = _guessed(content, request, is_exact=True)  # Code that fails on an open size still works on a number.
    inputs = len(graph.inputs)
    is_open = any(axis.default is None and axis.argument < inputs for axis in request.open_axes)
    is_example = is_open or bool(graph.measures) or any(state.varies for state in graph.states)
    example, axes = graph if is_example else None, with_starts(graph, request.open_axes)
    return graph, Provenance(open_axes=axes, example=example, guessed=_guessed_sizes(content, request, graph))


def _guessed_sizes(content: Array, request: Request, graph: Graph) -> frozenset[tuple[str, int]]:
    """The outputs' axes that are numbers only because a guess was pinned. Other guesses give them other sizes."""
    shapes = [tensor.shape for tensor in graph.arguments]
    sizes = {
        index: shapes[axis.argument][axis.axis] for index, axis in enumerate(request.open_axes) if not axis.default
    }
    others = {index: 2 * size for index, size in sizes.items() if not is_open(size) and size > 1}
    other = _attempt(content, request.sealed(), Trace(examples=others)) if others else None
    if not isinstance(other, Graph):
        return frozenset()
    pairs = ((name, zip(x.shape, other.outputs[name].shape, strict=False)) for name, x in graph.outputs.items())
    return frozenset(
        (name, axis) for name, axes in pairs for axis, (a, b) in enumerate(axes) if not is_open(a) and not same(a, b)
    )


@dataclass(frozen=True)
class _Failure:
    error: LayerError | FormatError
    trace: Trace
    guards: Sequence[Guard]
    progress: int
    """How many layers had been made."""


def _attempt(content: Array, request: Request, trace: Trace) -> Graph | _Failure:
    with trace.active(), guarding() as guards, counting_layers() as made:
        try:
            graph = replace(parse(content, request), measures=tuple(trace.measures))
            graph = with_carried_states(settled(graph, guards), request.carry)
        except (LayerError, FormatError) as error:
            return _Failure(error, trace, list(guards), next(made))
    if not graph.outputs:
        raise FormatError("the model has no output")
    with guarding(guards) as guards:
        check_limits(graph)
    return replace(graph, guards=list(guards))


def _guessed(content: Array, request: Request, is_exact: bool) -> Graph:
    """With each open size as its default, or else a guess. A guess that the model refuses is mended."""
    result = first = _attempt(content, request, Trace(is_exact=is_exact))
    if isinstance(result, _Failure) and result.trace.symbols:
        result = _mended(content, request, result)
    if isinstance(result, _Failure) and any(axis.default is not None for axis in request.open_axes):
        request.uses_defaults = False
        result = _attempt(content, request, Trace(is_exact=is_exact))
        result = _mended(content, request, result) if isinstance(result, _Failure) else result
    if isinstance(result, Graph):
        return result
    assert isinstance(first, _Failure)
    if isinstance(first.error, LayerError) and request.resized:
        raise LayerError(f"{first.error}; check that the model takes the input shapes {request.resized}")
    if isinstance(first.error, LayerError) and (unknown := request.example_options()):
        raise InputError(f"{first.error}; no sizes that fit were found, so give them, as in {unknown}")
    raise first.error


def _mended(content: Array, request: Request, failure: _Failure) -> Graph | _Failure:
    """Turns the guards before a refusal around, one by one, and keeps each change that takes the parser further."""
    changes = _changes(failure)
    for _ in range(MAX_GUESSES):
        if (change := next(changes, None)) is None:
            break
        result = _attempt(content, request, Trace(examples={**failure.trace.examples, **change}))
        if isinstance(result, Graph):
            return result
        if result.progress > failure.progress:
            failure, changes = result, _changes(result)
    return failure


def _changes(failure: _Failure) -> Iterator[Mapping[int, int]]:
    """For each suspect guard and each symbol in it, the nearest example for which it does not hold."""
    examples = [symbol.example for symbol in failure.trace.symbols]
    suspects = [guard for guard in reversed(failure.guards[-SUSPECTS:]) if guard.relation is not Relation.ZERO]
    for guard in suspects:
        symbols = symbols_in(guard.size)
        for index in sorted(symbols, key=lambda index: (index in failure.trace.examples, -index)):
            if (value := _nearest_breach(guard, examples, index)) is not None:
                yield {index: value}


def _nearest_breach(guard: Guard, examples: Sequence[int], index: int) -> int | None:
    holds, sizes = Evaluator.of_guards([guard]).evaluate, list(examples)
    for distance in range(1, LARGEST_GUESS):
        for value in (examples[index] + distance, examples[index] - distance):
            sizes[index] = value
            try:
                if value > 0 and not holds(sizes):
                    return value
            except ZeroDivisionError:
                continue
    return None
