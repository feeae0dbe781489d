"""Formulas as patterns over float layers: `x * sigmoid(x)` matches the layers that compute it, and binds x."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..graph import Node, Tensor
from ..layer import Layer
from ..layers import Activation, BinaryOperation, ElementwiseBinary, Reshape
from .driver import producer
from .folding import scalar_value

TOLERANCE = 1e-5
"""Exporters write constants such as the root of 2 to six digits or more."""

Bindings: TypeAlias = Mapping[str, Tensor]


@dataclass(frozen=True)
class Pattern:
    matches: Callable[[Tensor, Bindings], list[Bindings]]
    """Every way in which a tensor fits, given the names that are bound already."""

    def match(self, tensor: Tensor) -> Bindings | None:
        return next(iter(self.matches(tensor, {})), None)

    def where(self, holds: Callable[[Tensor, Bindings], bool]) -> Pattern:
        return Pattern(lambda tensor, known: [way for way in self.matches(tensor, known) if holds(tensor, way)])

    def __or__(self, other: Pattern) -> Pattern:
        return Pattern(lambda tensor, known: self.matches(tensor, known) + other.matches(tensor, known))

    def __add__(self, other: Pattern | float) -> Pattern:
        return binary(BinaryOperation.ADD, self, other, commutes=True)

    def __sub__(self, other: Pattern) -> Pattern:
        return binary(BinaryOperation.SUB, self, other)

    def __mul__(self, other: Pattern | float) -> Pattern:
        """Multiplying by a number also matches dividing by its reciprocal."""
        product = binary(BinaryOperation.MUL, self, other, commutes=True)
        return product if isinstance(other, Pattern) else product | binary(BinaryOperation.DIV, self, 1 / other)

    def __truediv__(self, other: Pattern) -> Pattern:
        return binary(BinaryOperation.DIV, self, other)


def named(name: str) -> Pattern:
    """Any tensor, but the same one wherever the name appears."""
    return Pattern(lambda tensor, known: [{**known, name: tensor}] if known.get(name, tensor) is tensor else [])


def number(value: float) -> Pattern:
    return Pattern(lambda tensor, known: [known] if _is_close(scalar_value(tensor), value) else [])


def in_any_shape(pattern: Pattern) -> Pattern:
    """With or without a Reshape after it."""

    def matches(tensor: Tensor, known: Bindings) -> list[Bindings]:
        reshape = producer(tensor, Reshape)
        return pattern.matches(reshape.inputs[0] if reshape else tensor, known)

    return Pattern(matches)


def made_by(accepts: Callable[[Node], bool], *operands: Pattern, commutes: bool = False) -> Pattern:
    """The float output of a node that passes a test, and whose inputs fit these patterns."""

    def matches(tensor: Tensor, known: Bindings) -> list[Bindings]:
        node = tensor.producer
        if not (node and accepts(node) and tensor.info.is_float):
            return []
        swapped = _all_match(operands, node.inputs[::-1], known) if commutes else []
        return _all_match(operands, node.inputs, known) + swapped

    return Pattern(matches)


def applied(layer: Layer, *operands: Pattern, commutes: bool = False) -> Pattern:
    return made_by(lambda node: _is_same(node.layer, layer), *operands, commutes=commutes)


def binary(operation: BinaryOperation, *operands: Pattern | float, commutes: bool = False) -> Pattern:
    patterns = (operand if isinstance(operand, Pattern) else number(operand) for operand in operands)
    return applied(ElementwiseBinary(operation), *patterns, commutes=commutes)


def product(first: Pattern, second: Pattern, third: Pattern | float) -> Pattern:
    """Three factors, multiplied in any order."""
    return (first * second) * third | (first * third) * second | (second * third) * first


def _all_match(patterns: Sequence[Pattern], tensors: Sequence[Tensor], known: Bindings) -> list[Bindings]:
    ways = [known]
    for pattern, tensor in zip(patterns, tensors, strict=True):
        ways = [found for way in ways for found in pattern.matches(tensor, way)]
        if not ways:
            break
    return ways


def _is_same(layer: Layer, wanted: Layer) -> bool:
    if type(layer) is Activation and type(wanted) is Activation:
        return layer.function is wanted.function and _is_close(layer.a, wanted.a) and _is_close(layer.b, wanted.b)
    return layer == wanted


def _is_close(value: float | None, wanted: float) -> bool:
    return value is not None and math.isclose(value, wanted, rel_tol=TOLERANCE)
