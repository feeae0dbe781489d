"""Some operators of a TfLite subgraph as a graph. This is the delegate's one door to the parser's handlers."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..core.graph import Graph, Origin, Tensor
from ..core.layers import Builder
from ..core.tensor import Shape
from ..parsers.tflite.memory import Memory
from ..parsers.tflite.model import Model, StoredOperator, Subgraph
from ..parsers.tflite.schema import options_in, tflite
from ..parsers.tflite.scope import Scope
from ..parsers.tflite.tensors import guessed_info
from ..parsers.tflite.translation import translated


def name_of(operator: StoredOperator, subgraph: Subgraph) -> str:
    return subgraph.tensors[operator.outputs[0]].name if operator.outputs else ""


def callees(operator: StoredOperator) -> tuple[int, ...]:
    """The subgraphs that LiteRT runs for it again and again."""
    if operator.kind == "IF":
        options = options_in(operator.table.builtin_options, tflite.IfOptions)
        return options.then_subgraph_index, options.else_subgraph_index
    if operator.kind == "WHILE":
        options = options_in(operator.table.builtin_options, tflite.WhileOptions)
        return options.cond_subgraph_index, options.body_subgraph_index
    if operator.kind == "STABLEHLO_COMPOSITE":
        options = options_in(operator.table.builtin_options_2, tflite.StableHLOCompositeOptions)
        return (options.decomposition_subgraph_index,)
    return ()


def tensors_with_memory(subgraph: Subgraph) -> set[int]:
    """All but the constants."""
    computed = (index for operator in subgraph.operators for index in operator.outputs)
    return {*subgraph.inputs, *computed, *(index for index, x in enumerate(subgraph.tensors) if x.is_variable)}


class Piece:
    """Tensors go by their indices in the subgraph."""

    def __init__(self, model: Model, index: int) -> None:
        self._scope = Scope(model, index, Memory())
        self._inputs: dict[int, Tensor] = {}

    def __getitem__(self, index: int) -> Tensor:
        return self._scope.result(index)

    def __setitem__(self, index: int, x: Tensor) -> None:
        self._scope.assign(index, x)

    def add_input(self, index: int, shape: Shape) -> None:
        info = replace(guessed_info(self._scope.subgraph.tensors[index]), shape=shape)
        self[index] = self._inputs[index] = Tensor(info)

    def add(self, operator: StoredOperator) -> None:
        origin = Origin(name_of(operator, self._scope.subgraph), (operator.kind,))
        with np.errstate(all="ignore"):  # The layers refuse what comes of an overflow.
            results = translated(self._scope, operator, Builder(origin))
        for index, x in zip(operator.outputs, results, strict=True):
            self[index] = x

    @property
    def has_hidden_state(self) -> bool:
        """Whether it keeps something from run to run other than its subgraph's variable tensors."""
        scope = self._scope
        visible = {(scope.index, index) for index in self._inputs}
        return bool({*scope.memory.initial, *scope.memory.written} - visible)

    def changed_variables(self) -> list[int]:
        return [index for index, x in self._inputs.items() if self[index] is not x]

    def graph(self, outputs: Iterable[int]) -> Graph:
        """From the inputs in the order in which they were added. Its states are the hidden ones."""
        ends = Graph.between(self._inputs.values(), [self[index] for index in outputs])
        return self._scope.memory.graph(dict(ends.inputs), dict(ends.outputs))
