"""Reads TfLite files. Each family of operators has a file of handlers, which register themselves on import."""

from ...core.graph import Graph, Tensor
from ..request import Request
from . import elementwise, reduction, shapes, weighted, windows  # noqa: F401
from .model import Model
from .operator import HANDLERS
from .scope import Scope
from .tensors import info_of

OPERATORS = frozenset(HANDLERS)


def parse(content: bytes, request: Request) -> Graph:
    scope = Scope(Model(content), 0)
    tensors = scope.subgraph.tensors
    shapes = request.shapes({tensors[index].name: tensors[index].shape for index in scope.subgraph.inputs})
    for index in scope.subgraph.inputs:
        scope.values[index] = Tensor(info_of(tensors[index], shapes[tensors[index].name]))
    scope.run()
    inputs, outputs = (
        {tensors[i].name: scope.tensor(i) for i in ends} for ends in (scope.subgraph.inputs, scope.subgraph.outputs)
    )
    return Graph(inputs, request.choose_outputs(outputs, {tensors[i].name: x for i, x in scope.values.items()}))
