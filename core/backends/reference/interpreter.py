"""Looks up each node's kernel, and runs a graph node by node."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ...arithmetic import decode, encode
from ...errors import UnsupportedError, within
from ...graph import Graph, Node, Tensor
from ...layer import Layer
from ...layers import Composite, StandIn, expansion
from ...tensor import Array

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: dict[type[Layer], Callable[..., Any]] = {}

_expansions: WeakKeyDictionary[Tensor, Graph] = WeakKeyDictionary()
"""By the first output of a composite node, so that it is spelled out once however often it runs."""


def on_stored_values(*kinds: type[Layer]) -> Callable[[Function], Function]:
    """Registers a function from (layer, node, *inputs) to the output, or a tuple of them, just as they are stored."""

    def register(kernel: Function) -> Function:
        KERNELS.update(dict.fromkeys(kinds, kernel))
        return kernel

    return register


def on_real_values(*kinds: type[Layer]) -> Callable[[Function], Function]:
    """Registers a function from (layer, *inputs) to the output that need not know how either is encoded."""

    def register(function: Function) -> Function:
        @on_stored_values(*kinds)
        def kernel(layer: Layer, node: Node, *inputs: Array) -> Array:
            return encode(function(layer, *map(decode, inputs, node.input_infos)), node.output.info)

        return function

    return register


def evaluate(node: Node, inputs: Sequence[Array]) -> list[Array]:
    """The outputs of one node. They may be views of the inputs."""
    layer = node.layer
    if isinstance(layer, StandIn):
        raise UnsupportedError(f"{layer.operator}: {layer.reason}")
    if not any(tensor.info.size for tensor in node.outputs):
        return [np.zeros(tensor.shape, tensor.info.dtype) for tensor in node.outputs]
    if isinstance(layer, Composite) and type(layer) not in KERNELS:
        body = _expansions.get(node.output) or _expansions.setdefault(node.output, expansion(node))
        given = dict(zip(node.inputs, inputs, strict=True))
        return interpret(body, [given[tensor] for tensor in body.arguments])
    with within(repr(node)), np.errstate(all="ignore"):
        if type(layer) not in KERNELS:
            raise UnsupportedError(f"there is no kernel for {layer.kind}")
        try:
            results = KERNELS[type(layer)](layer, node, *inputs)
        except MemoryError:
            raise UnsupportedError(f"there is not enough memory to compute {node.output.info}") from None
    outputs = [np.asarray(result) for result in (results if isinstance(results, tuple) else (results,))]
    assert [(a.shape, a.dtype) for a in outputs] == [(t.shape, t.info.dtype) for t in node.outputs], node
    return outputs


def interpret(graph: Graph, arguments: Sequence[Array]) -> list[Array]:
    """The results of a graph. Each tensor is dropped after its last use."""
    values = dict(zip(graph.arguments, arguments, strict=True))
    last_reader: dict[object, Node | None] = {tensor: node for node in graph.nodes for tensor in node.inputs}
    last_reader.update(dict.fromkeys(graph.results))
    for node in graph.nodes:
        inputs = [values[tensor] if tensor.value is None else tensor.value for tensor in node.inputs]
        values.update(zip(node.outputs, evaluate(node, inputs), strict=True))
        for tensor in node.inputs:
            if last_reader[tensor] is node:
                values.pop(tensor, None)
    return [values[tensor] if tensor.value is None else tensor.value for tensor in graph.results]
