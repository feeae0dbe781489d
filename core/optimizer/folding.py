"""Computes in advance whatever does not depend on the inputs."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ..arithmetic import decode
from ..backends.reference import evaluate
from ..errors import Error
from ..graph import Node, Tensor, ancestors
from ..layer import Layer
from ..layers import BlockDequantize, Composite, ControlFlow, Dequantize, Fill, Merge, StandIn, Switch, expansion
from ..sizes import same
from ..tensor import Array
from .driver import Replacement, Rewriter, producer, rewrite

MAX_GROWTH = 2**20
"""How many elements a folded constant may have beyond twice those that it is made from."""

_NEVER_FOLDED = (BlockDequantize, ControlFlow, Fill, Merge, StandIn, Switch)

_values: WeakKeyDictionary[Tensor, Array] = WeakKeyDictionary()


def value_of(tensor: Tensor) -> Array:
    """The stored values of a static tensor. Parsers fold shape arithmetic by asking for it here."""
    assert tensor.is_static
    for node in ancestors([tensor], _values.__contains__):
        _values.update(zip(node.outputs, evaluate(node, [_known(x) for x in node.inputs]), strict=True))
    return _known(tensor)


def computed(node: Node, inputs: Sequence[Array]) -> list[Array]:
    """What CpuRef makes of these values, which the other modules here may not ask it themselves."""
    return evaluate(node, inputs)


def _known(tensor: Tensor) -> Array:
    return _values[tensor] if tensor.value is None else tensor.value


def constant_value(tensor: Tensor) -> Array | None:
    """The stored values of a constant, or of one whose Dequantize has not been folded yet."""
    source = producer(tensor, Dequantize)
    return value_of(tensor) if source and source.inputs[0].value is not None else tensor.value


def scalar_value(tensor: Tensor) -> float | None:
    """The real value of a float or quantized constant of one element."""
    value = constant_value(tensor) if same(tensor.info.size, 1) and tensor.info.is_real else None
    return None if value is None else float(decode(value, tensor.info).item())


@rewrite(Layer)
def fold_constants(layer: Layer, node: Node, build: Rewriter) -> Replacement:
    """A layer whose inputs are all constant -> its outputs as constants."""
    values = [tensor.value for tensor in node.inputs if tensor.value is not None]
    if len(values) < len(node.inputs) or isinstance(layer, _NEVER_FOLDED) or not node.is_static:
        return None
    if sum(output.info.size for output in node.outputs) > 2 * sum(value.size for value in values) + MAX_GROWTH:
        return None
    try:
        results = zip(evaluate(node, values), node.outputs, strict=True)
    except Error:
        return None  # Left for the run to refuse: the layer may lie in a branch that is never taken.
    return [Tensor(output.info, value=value) for value, output in results]


@rewrite(Layer)
def fold_empty(layer: Layer, node: Node, build: Rewriter) -> Replacement:
    """A layer whose outputs have no elements -> empty constants."""
    if not all(x.info.is_empty and not x.info.is_open for x in node.outputs) or isinstance(layer, _NEVER_FOLDED):
        return None
    return [Tensor(output.info, value=np.zeros(output.shape, output.info.dtype)) for output in node.outputs]


@rewrite(Composite)
def expand_composite(layer: Composite, node: Node, build: Rewriter) -> Replacement:
    """A composite layer -> the layers that define it."""
    return expansion(node).results
