"""Walks the operators of a subgraph, and has each of them translated."""

from collections.abc import Iterator, Sequence

from ...core.errors import FormatError, LayerError, UnsupportedError, within
from ...core.graph import Origin, Tensor
from ...core.layers import MAX_NESTING, Builder, StandIn
from .lowering import relabelled
from .memory import Memory, Resource
from .model import ABSENT, StoredOperator
from .operator import AFTER_STAND_IN, HANDLERS, Operator
from .scope import Scope
from .tensors import encoding_of, guessed_info

MAX_CALLED_OPERATORS = 200_000
"""How many operators the inner subgraphs may add in all, counting each call and each unrolled turn."""

_CALLERS = ("CALL_ONCE", "IF", "WHILE", "STABLEHLO_COMPOSITE")


def call(scope: Scope, index: int, arguments: Sequence[Tensor], memory: Memory | None = None) -> list[Tensor]:
    """The outputs of another subgraph, whose operators are added as if they stood here."""
    inner = Scope(scope.model, index, memory or scope.memory, scope)
    scope.progress.called_operators += 1 + len(inner.subgraph.operators)
    if inner.depth > MAX_NESTING:
        raise FormatError(f"subgraphs call each other deeper than the limit of {MAX_NESTING}")
    if scope.progress.called_operators > MAX_CALLED_OPERATORS:
        raise FormatError(f"its subgraphs unfold into more than the limit of {MAX_CALLED_OPERATORS} operators")
    if len(arguments) != len(inner.subgraph.inputs):
        raise FormatError(f"subgraph {index} takes {len(inner.subgraph.inputs)} inputs, not {len(arguments)}")
    inner.values.update(zip(inner.subgraph.inputs, arguments, strict=True))
    with within(f"subgraph {index}"):
        run(inner, inner.subgraph.operators)
        return [inner.result(output) for output in inner.subgraph.outputs]


def run(scope: Scope, operators: Sequence[StoredOperator]) -> None:
    for position, operator in enumerate(operators):
        if not scope.depth:
            scope.progress.advice.reaching(_computed_inputs(scope, operator))
        name = scope.subgraph.tensors[operator.outputs[0]].name if operator.outputs else ""
        with within(f"operator {position} ({operator.kind} {name!r})"):
            _add(scope, operator, Builder(Origin(name, (operator.kind,))))


def _add(scope: Scope, operator: StoredOperator, build: Builder) -> None:
    is_guess = any(scope.values.get(index) in scope.progress.guessed for index in operator.inputs)
    try:
        results = translated(scope, operator, build)
    except UnsupportedError as error:
        results, is_guess = _stand_in(scope, operator, build, str(error)), True
    except LayerError:
        if not is_guess:
            raise
        results = _stand_in(scope, operator, build, AFTER_STAND_IN)
    for index, x in zip(operator.outputs, results, strict=True):
        scope.assign(index, x)
    scope.progress.guessed.update(x for x in results if is_guess and x.value is None)


def translated(scope: Scope, operator: StoredOperator, build: Builder) -> list[Tensor]:
    """The outputs of one operator, which is refused if it cannot be read."""
    if operator.kind not in HANDLERS:
        raise UnsupportedError("this operator is not supported")
    encodings = [encoding_of(scope.subgraph.tensors[index]) for index in operator.outputs]
    result = HANDLERS[operator.kind](Operator(operator, scope), build)
    results = [result] if isinstance(result, Tensor) else result
    made, stored = [x.info.dtype.name for x in results], [encoding.dtype.name for encoding in encodings]
    if made != stored:
        raise LayerError(f"it gives ({', '.join(made)}), but the file says ({', '.join(stored)})")
    return [relabelled(build, x, encoding) for x, encoding in zip(results, encodings, strict=True)]


def _stand_in(scope: Scope, operator: StoredOperator, build: Builder, reason: str) -> list[Tensor]:
    inputs = [x for index in operator.inputs if index != ABSENT and (x := scope.values.get(index))]
    # It might change any resource variable, so whatever reads one afterwards must depend on it.
    has_effects = operator.kind in _CALLERS or any(isinstance(x, Resource) for x in inputs)
    variables = scope.memory.initial | scope.memory.written if has_effects else {}
    infos = [guessed_info(scope.subgraph.tensors[index]) for index in operator.outputs]
    layer = StandIn(
        operator.kind,
        (*infos, *(x.info for x in variables.values())),
        scope.progress.advice.added_to(operator.kind, reason),
    )
    results = list(build.add_many(layer, *inputs)) if layer.outputs else []
    scope.memory.written.update(zip(variables, results[len(infos) :], strict=True))
    return results[: len(infos)]


def _computed_inputs(scope: Scope, operator: StoredOperator) -> Iterator[str]:
    for index in operator.inputs:
        if (x := scope.values.get(index)) and x.producer and not x.is_static:
            yield scope.names[index]
