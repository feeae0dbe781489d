"""Holds operations to the specification's tables. One check serves every operator."""

import math
from collections.abc import Iterator, Sequence
from enum import Enum
from types import SimpleNamespace

import numpy as np

from .program import Program, Value, apply
from .specification import MAX_RANK, MAX_TENSOR_BYTES, OPERATORS, Operand


class Requirement(Enum):
    OPERATOR = "TOSA must have operators that compute it"
    TYPE = "every operand must have a type that TOSA lists for it"
    RANK = f"TOSA's tensors have a rank of at most {MAX_RANK}"
    SIZE = f"TOSA's tensors hold from 1 to {MAX_TENSOR_BYTES} bytes"
    ATTRIBUTE = "every attribute must be within TOSA's limits"


def violations(program: Program) -> dict[Requirement, str]:
    """For each requirement, what is wrong with the first operation that breaks it. Later ones mostly repeat that."""
    # Constants and inputs go last, so that the blame falls on an operator that reads them.
    computed = [value for value in program.values if value.inputs]
    constants = [value for value in program.values if value.data is not None]
    found: dict[Requirement, str] = {}
    for operation in (*computed, *constants, *(apply("IDENTITY", value) for value in program.inputs)):
        found = faults(operation) | found
    return found


def faults(operation: Value) -> dict[Requirement, str]:
    """All that is wrong with the one operation that makes this value."""
    operator = OPERATORS[operation.operator]
    operands = [*zip(operator.inputs, operation.inputs, strict=False), (operator.output, operation)]
    found = {
        Requirement.TYPE: list(_wrong_types(operands)),
        Requirement.RANK: [f"{o.name} has rank {value.rank}" for o, value in operands if value.rank not in o.ranks],
        Requirement.SIZE: [f"{o.name} has shape {list(value.shape)}" for o, value in operands if not _has_room(value)],
        Requirement.ATTRIBUTE: list(_broken_limits(operation, operands)),
    }
    return {broken: f"{operation.operator}'s {' and its '.join(what)}" for broken, what in found.items() if what}


def _wrong_types(operands: list[tuple[Operand, Value]]) -> Iterator[str]:
    """Each operand leaves only the rows of the table that it fits. The first that fits none is at fault."""
    count = max(len(operand.types) for operand, _ in operands)
    rows = list(range(count))
    for operand, value in operands:
        allowed = {row: operand.types[row % len(operand.types)] for row in rows}
        rows = [row for row in rows if allowed[row] == value.type]
        if not rows:
            yield f"{operand.name} is {value.type} (allowed: {', '.join(dict.fromkeys(allowed.values()))})"
            return


def _has_room(value: Value) -> bool:
    if value.type == "shape":
        return True
    width = 6 if value.type == "int48" else np.dtype(value.type).itemsize
    return 0 < math.prod(value.shape) * width <= MAX_TENSOR_BYTES


def _broken_limits(operation: Value, operands: list[tuple[Operand, Value]]) -> Iterator[str]:
    named = {o.name: v.data.tolist() if v.data is not None and v.type == "shape" else v for o, v in operands}
    named.update(operation.attributes)
    for limit in OPERATORS[operation.operator].limits:
        if not limit.holds(SimpleNamespace(**named)):
            yield f"{limit.name} {_shown(named[limit.name])} (allowed: {limit.allowed})"


def _shown(culprit: Value | Sequence[int]) -> str:
    if not isinstance(culprit, Value):
        return f"is {list(culprit)}"
    if culprit.data is not None and culprit.shape == (1,):
        return f"is {culprit.data[0]}"
    return f"has shape {list(culprit.shape)}"
