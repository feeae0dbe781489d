"""What ties a graph to the model that it was read from, and how a graph with open sizes is shown to users."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias
from weakref import WeakKeyDictionary

from .arguments import check_graph, check_type
from .errors import UnsupportedError
from .graph import Graph, Node, Tensor
from .metadata import Metadata
from .sizes import guarding
from .tensor import Array, TensorInfo

Retrace: TypeAlias = Callable[[Sequence[Array], Sequence[int], bool], Graph]
"""Reads the model again: for these arguments, these first sizes, and if the flag is set, with no size left open."""


@dataclass(frozen=True)
class OpenAxis:
    """An axis of an argument that may have any size. A run's first sizes are those of these axes."""

    argument: int
    axis: int
    name: str
    default: int | None = None
    """The size that users are shown, such as 1 for a batch."""
    start: int | OpenAxis = 0
    """For a state: its size before the first run, or the axis of an input that decides it."""


@dataclass(frozen=True)
class Provenance:
    fingerprint: str = ""
    """Equal for graphs from the same content, loaded in the same way. Empty if that is not known."""
    open_axes: tuple[OpenAxis, ...] = ()
    example: Graph | None = None
    """If the graph is only for show: the model for sizes that were guessed."""
    guessed: frozenset[tuple[str, int]] = frozenset()
    """Outputs and their axes that are open, although the example has a number there."""
    retrace: Retrace | None = field(default=None, compare=False)


class Shown(Tensor):
    """An argument of a graph that is only for show."""

    __slots__ = ()


PROVENANCES: WeakKeyDictionary[Graph, Provenance] = WeakKeyDictionary()
"""No copy of a graph inherits one, since a copy may compute something else."""


def provenance_of(graph: Graph) -> Provenance:
    if graph not in PROVENANCES and any(isinstance(tensor, Shown) for tensor in graph.arguments):
        raise UnsupportedError(
            "this graph was made from one that has open sizes; load the model with input_shapes first, "
            "or have `load` cut it with outputs"
        )
    return PROVENANCES.get(graph) or Provenance()


def attached(graph: Graph, provenance: Provenance) -> Graph:
    """The graph that users get. It is for show if the provenance has an example, and is otherwise a copy."""
    public = _shown(graph, provenance) if provenance.example else replace(graph, guards=())
    PROVENANCES[public] = provenance
    return public


def transformed(graph: Graph, transform: Callable[[Graph], Graph]) -> Graph:
    """For a transform that keeps what the model computes, so that other sizes can still be read from its file."""
    provenance = provenance_of(graph)
    source = provenance.example or graph
    with guarding(source.guards) as guards:
        result = transform(source)
    if not provenance.retrace:
        return result
    result = replace(result, guards=list(guards))
    return attached(result, replace(provenance, fingerprint="", example=provenance.example and result))


def with_metadata(graph: Graph, metadata: Metadata) -> Graph:
    """The same model, which says other things of itself. Unlike any other copy, it keeps its sizes open."""
    check_graph(graph)
    check_type("metadata", metadata, Metadata, "a Metadata")
    provenance = provenance_of(graph)
    copy = replace(graph, metadata=metadata)
    example = provenance.example and replace(provenance.example, metadata=metadata)
    PROVENANCES[copy] = replace(provenance, example=example)
    return copy


def open_shapes(graph: Graph) -> dict[str, tuple[int | str, ...]]:
    """The inputs' shapes, with a name for each size that a run may choose, even one that has a usual value."""
    check_graph(graph)
    names = {(axis.argument, axis.axis): axis.name for axis in provenance_of(graph).open_axes}
    return {
        name: tuple(names.get((position, axis), size) for axis, size in enumerate(tensor.shape))
        for position, (name, tensor) in enumerate(graph.inputs.items())
    }


def with_fixed_sizes(graph: Graph, purpose: str) -> Graph:
    """The graph itself, for a use that takes one shape for each tensor."""
    if not provenance_of(graph).example:
        return graph
    refuse_open_arguments(graph, purpose)
    raise UnsupportedError(
        f"{graph.source}: {purpose} takes fixed sizes, but some of this model's depend on the data; "
        "cut the model before those with --outputs"
    )


def refuse_open_arguments(graph: Graph, purpose: str) -> None:
    provenance = provenance_of(graph)
    names = list(graph.inputs)
    for axis in provenance.open_axes:
        if axis.default is None and axis.argument < len(names):
            name, info = names[axis.argument], graph.inputs[names[axis.argument]].info
            sizes = ",".join(str(size) if size is not None else "SIZE" for size in info.shape)
            raise UnsupportedError(
                f"{graph.source}: {purpose} takes one shape for each input, but {name!r} is {info}; "
                f"give one, as in --shape {name}={sizes}"
            )
    if any(state.varies for state in graph.states):
        raise UnsupportedError(
            f"{graph.source}: {purpose} takes one shape for each state, but a carried state changes its shape; "
            "give --shape for the input that it is carried to, or if it grows, leave it an input"
        )


def _shown(graph: Graph, provenance: Provenance) -> Graph:
    open_axes = provenance.open_axes
    guessed: defaultdict[Tensor, dict[int, str]] = defaultdict(dict)
    for name, place in provenance.guessed:
        guessed[graph.outputs[name]][place] = "?"
    copies: dict[Tensor, Tensor] = {}
    for position, tensor in enumerate(graph.arguments):
        names = {axis.axis: axis.name for axis in open_axes if axis.argument == position and axis.default is None}
        copies[tensor] = Shown(tensor.info.shown(names))
    copies.update(
        (x, Tensor(x.info.shown(names), value=x.value)) for x, names in guessed.items() if x.value is not None
    )
    for node in graph.nodes:
        inputs = (copies.get(tensor, tensor) for tensor in node.inputs)
        copy = Node.unchecked(node.layer, inputs, (x.info.shown(guessed.get(x)) for x in node.outputs), node.origin)
        copies.update(zip(node.outputs, copy.outputs, strict=True))
    return graph.with_ends(*([copies.get(x, x) for x in ends] for ends in (graph.arguments, graph.results)))


def infos_of(ends: Mapping[str, Tensor]) -> dict[str, TensorInfo]:
    return {name: tensor.info for name, tensor in ends.items()}
