"""Chooses the subgraph to run, and finds the names and shapes of its ends."""

from collections.abc import Iterable

from ...core.errors import FormatError, InputError
from ..request import DeclaredShape
from .model import Model, Signature, StoredOperator, StoredTensor, Subgraph
from .schema import listed
from .tables import reading


def chosen(model: Model, wanted: str | int | None) -> Signature:
    """A signature's ends have the names that it gives them, and a bare subgraph's those of their tensors."""
    if not model.subgraph_count:
        raise FormatError("the file holds no subgraph")
    signatures = model.signatures() if wanted is not None else {}
    if wanted in signatures:
        return signatures[str(wanted)]
    number = str(0 if wanted is None else wanted)
    if not (number.isdecimal() and len(number) < 10 and int(number) < model.subgraph_count):
        choices = f"the signatures are {list(signatures)}, and the subgraphs 0 to {model.subgraph_count - 1}"
        raise InputError(f"there is no signature or subgraph {wanted!r}; {choices}")
    subgraph = model.subgraph(int(number))
    return Signature(int(number), named(subgraph, dict.fromkeys(subgraph.inputs)), named(subgraph, subgraph.outputs))


def named(subgraph: Subgraph, indices: Iterable[int]) -> dict[str, int]:
    """Indices by their tensors' names. The format lets a name be missing or repeated, so those get a number."""
    names: dict[str, int] = {}
    for index in indices:
        name = subgraph.tensors[index].name or f"tensor_{index}"
        while name in names:
            name += f"_{len(names)}"
        names[name] = index
    return names


def open_axes(stored: StoredTensor) -> list[int]:
    with reading():
        signature = listed(stored.table.shape_signature)
    return [axis for axis, mark in enumerate(signature) if mark < 0 and len(signature) == len(stored.shape)]


def declared_shape(stored: StoredTensor) -> DeclaredShape:
    """Converters store 1 for a size that is open. Any other stored size is a real choice, and is the default."""
    axes = open_axes(stored)
    return tuple(None if axis in axes and size <= 1 else size for axis, size in enumerate(stored.shape))


def operators_up_to(subgraph: Subgraph, indices: set[int]) -> list[StoredOperator]:
    """All as far as the last that computes one of these tensors: what follows a cut need not fit the input shapes."""
    ends = (position + 1 for position, operator in enumerate(subgraph.operators) if indices & {*operator.outputs})
    return subgraph.operators[: max(ends, default=0)]
