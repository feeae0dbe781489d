"""Computes in advance whatever does not depend on the inputs."""

from weakref import WeakKeyDictionary

from ..backends.reference import evaluate
from ..graph import Node, Tensor, ancestors
from ..layers import Composite, Fill, Layer, StandIn, expansion
from ..tensor import Array
from .driver import Replacement, Rewriter, rewrite

_values: WeakKeyDictionary[Tensor, Array] = WeakKeyDictionary()


def value_of(tensor: Tensor) -> Array:
    """The stored values of a static tensor. Parsers fold shape arithmetic by asking for it here."""
    assert tensor.is_static
    for node in ancestors([tensor], _values.__contains__):
        _values.update(zip(node.outputs, evaluate(node, [_known(x) for x in node.inputs]), strict=True))
    return _known(tensor)


def _known(tensor: Tensor) -> Array:
    return _values[tensor] if tensor.value is None else tensor.value


@rewrite(Layer)
def fold_constants(layer: Layer, node: Node, build: Rewriter) -> Replacement:
    """A layer whose inputs are all constant -> its outputs as constants."""
    values = [tensor.value for tensor in node.inputs if tensor.value is not None]
    if len(values) < len(node.inputs) or isinstance(layer, Fill | StandIn):
        return None
    results = zip(evaluate(node, values), node.outputs, strict=True)
    return [Tensor.constant(value, output.info.quantization) for value, output in results]


@rewrite(Composite)
def expand_composite(layer: Composite, node: Node, build: Rewriter) -> Replacement:
    """A composite layer -> the layers that define it."""
    return expansion(node).results
