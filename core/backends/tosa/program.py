"""TOSA as plain data, which can be built and judged where tosa-tools is absent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...layers.checks import broadcast
from ...locks import cached_property
from ...tensor import Array, Shape


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """A tensor, with the operator that makes it; an input has none. Nothing is checked until the program is judged.

    Types go by NumPy's names, and TOSA's own are "int48" and "shape". Python's operators give TOSA's elementwise ones.
    """

    shape: Shape
    type: str
    operator: str = ""
    inputs: tuple[Value, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    data: Array | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.type

    def __add__(self, other: Value | ArrayLike) -> Value:
        return elementwise("ADD", self, other)

    def __sub__(self, other: Value | ArrayLike) -> Value:
        return elementwise("SUB", self, other)

    def __mul__(self, other: Value | ArrayLike) -> Value:
        return multiply(self, other)

    def __neg__(self) -> Value:
        zero = constant([0], self.type)
        return apply("NEGATE", self, zero, zero)

    def __invert__(self) -> Value:
        return apply("LOGICAL_NOT" if self.type == "bool" else "BITWISE_NOT", self)

    def __and__(self, other: Value | ArrayLike) -> Value:
        return elementwise("LOGICAL_AND" if self.type == "bool" else "BITWISE_AND", self, other)

    def __or__(self, other: Value | ArrayLike) -> Value:
        return elementwise("LOGICAL_OR" if self.type == "bool" else "BITWISE_OR", self, other)

    def __xor__(self, other: Value | ArrayLike) -> Value:
        return elementwise("LOGICAL_XOR" if self.type == "bool" else "BITWISE_XOR", self, other)

    def __rshift__(self, other: Value | ArrayLike) -> Value:
        return elementwise("ARITHMETIC_RIGHT_SHIFT", self, other, round=False)

    def __gt__(self, other: Value | ArrayLike) -> Value:
        return elementwise("GREATER", self, other, type="bool")

    def __ge__(self, other: Value | ArrayLike) -> Value:
        return elementwise("GREATER_EQUAL", self, other, type="bool")

    def __lt__(self, other: Value | ArrayLike) -> Value:
        return elementwise("GREATER", other, self, type="bool")

    def equals(self, other: Value | ArrayLike) -> Value:
        return elementwise("EQUAL", self, other, type="bool")


@dataclass(frozen=True, eq=False)
class Program:
    """What one TOSA file holds. Its ends are distinct values, in the order of a graph's arguments and results."""

    inputs: Sequence[Value]
    outputs: Sequence[Value]

    @cached_property
    def values(self) -> list[Value]:
        """The inputs and all that the outputs need, each after its own inputs."""
        done = dict.fromkeys(self.inputs)
        stack = list(reversed(self.outputs))
        while stack:
            if waiting := [value for value in reversed(stack[-1].inputs) if value not in done]:
                stack += waiting
            else:
                done[stack.pop()] = None
        return list(done)


def apply(operator: str, *inputs: Value, shape: Shape | None = None, type: str = "", **attributes: Any) -> Value:
    """The operator's output, with the shape and type of its first input unless others are given."""
    return Value(inputs[0].shape if shape is None else shape, type or inputs[0].type, operator, inputs, attributes)


def constant(values: ArrayLike, type: str) -> Value:
    with np.errstate(over="ignore"):
        data = np.asarray(values).astype("int64" if type in ("int48", "shape") else type, copy=False)
    return Value(data.shape, type, "CONST_SHAPE" if type == "shape" else "CONST", data=data)


def reshape(x: Value, shape: Shape) -> Value:
    if x.shape == shape:
        return x
    if x.data is not None:
        return constant(x.data.reshape(shape), x.type)
    return apply("RESHAPE", x, constant(shape, "shape"), shape=shape)


def with_rank(x: Value, rank: int) -> Value:
    """TOSA broadcasts only between tensors of one rank."""
    return reshape(x, (1,) * (rank - x.rank) + x.shape)


def elementwise(operator: str, *operands: Value | ArrayLike, type: str = "", **attributes: Any) -> Value:
    """Broadcasts as NumPy does. Numbers and arrays take the type of the last value among the operands."""
    common = [operand.type for operand in operands if isinstance(operand, Value)][-1]
    values = [operand if isinstance(operand, Value) else constant(operand, common) for operand in operands]
    shape = broadcast(*(value.shape for value in values))
    return apply(operator, *(with_rank(v, len(shape)) for v in values), shape=shape, type=type or common, **attributes)


def multiply(x: Value, y: Value | ArrayLike, shift: int = 0) -> Value:
    """An int32 product may be shifted right, with rounding, before it has to fit."""
    product = elementwise("MUL", x, y)
    return apply("MUL", *product.inputs, constant([shift], "int8"), shape=product.shape)


def select(condition: Value, x: Value | ArrayLike, y: Value | ArrayLike) -> Value:
    return elementwise("SELECT", condition, x, y)


def clip(x: Value, low: ArrayLike, high: ArrayLike, **attributes: Any) -> Value:
    """Unlike CLAMP, it takes wide integers, and bounds that broadcast."""
    return elementwise("MINIMUM", elementwise("MAXIMUM", x, low, **attributes), high)


def cast(x: Value, type: str) -> Value:
    """Integers wrap. Floats round half to even, and saturate."""
    if x.type == type:
        return x
    if x.data is not None and x.type.startswith("int"):
        return constant(x.data, type)
    return apply("CAST", x, type=type)
