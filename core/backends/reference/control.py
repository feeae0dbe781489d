"""Branches and loops."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

import numpy as np

from ...errors import InputError
from ...graph import Node
from ...layers import MAX_TRIPS, If, Scan, While
from ...tensor import Array
from .interpreter import interpret, on_stored_values

_turns: ContextVar[Iterator[int] | None] = ContextVar("turns", default=None)


@on_stored_values(If)
def branch(layer: If, node: Node, condition: Array, *arguments: Array) -> tuple[Array, ...]:
    return tuple(interpret(layer.then_branch if condition.item() else layer.else_branch, arguments))


@on_stored_values(While)
def loop(layer: While, node: Node, *inputs: Array) -> tuple[Array, ...]:
    values, carried, trips = list(inputs), layer.carried, 0
    stacks = [np.empty(tensor.shape, tensor.info.dtype) for tensor in node.outputs[carried:]]
    with _shared_turns() as turns:
        while interpret(layer.condition, values)[0].item():
            if next(turns) >= MAX_TRIPS:
                raise InputError(f"the loop has not ended within the limit of {MAX_TRIPS} turns")
            if stacks and trips == layer.trips:
                raise InputError(f"the loop goes on after the {layer.trips} turns that its outputs are built for")
            results = interpret(layer.body, values)
            values[:carried] = results[:carried]
            for stack, result in zip(stacks, results[carried:], strict=True):
                stack[trips] = result
            trips += 1
    if stacks and trips < layer.trips:
        raise InputError(f"the loop ended after {trips} turns, but its outputs are built for {layer.trips}")
    return (*values[:carried], *stacks)


@on_stored_values(Scan)
def scan(layer: Scan, node: Node, *inputs: Array) -> tuple[Array, ...]:
    states, sequences = inputs[: layer.carried], inputs[layer.carried : layer.changing]
    stacks = [np.empty(tensor.shape, tensor.info.dtype) for tensor in node.outputs[layer.carried :]]
    for place in range(len(sequences[0]))[:: -1 if layer.reverse else 1]:
        results = interpret(layer.body, [*states, *(x[place, ...] for x in sequences), *inputs[layer.changing :]])
        states = tuple(results[: layer.carried])
        for stack, result in zip(stacks, results[layer.carried :], strict=True):
            stack[place] = result
    return (*states, *stacks)


@contextmanager
def _shared_turns() -> Iterator[Iterator[int]]:
    """One count for a loop and all inside it, so that nesting does not multiply the limit."""
    turns = _turns.get() or count()
    token = _turns.set(turns)
    try:
        yield turns
    finally:
        _turns.reset(token)
