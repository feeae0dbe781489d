"""ONNX's subgraphs read any name around them, while the graphs that layers hold read only their arguments."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

from ...core.graph import Graph, Tensor
from ..deciding import ShapesVary, check_readable
from .gaps import Gaps
from .operator import Operator
from .ordering import names_in
from .values import Narrow, TensorList, Value, tensors_of


class Closure:
    """A scope for an operator's subgraphs, in which each tensor from outside has become an argument."""

    def __init__(self, op: Operator) -> None:
        self._arguments: dict[Tensor, Tensor] = {}
        names = (name for attribute in op.attributes.values() for name in names_in(attribute))
        visible = {name: self._inner(op.scope.values[name]) for name in names if name in op.scope.values}
        self.scope = replace(
            op.scope, values=ChainMap(visible), gaps=Gaps(), moment=lambda: self._argument(op.scope.moment())
        )

    @property
    def captured(self) -> list[Tensor]:
        """The tensors from outside, which the layer takes after its own inputs."""
        return list(self._arguments)

    def graph(self, arguments: Sequence[Tensor], results: Sequence[Value]) -> Graph:
        return Graph.between([*arguments, *self._arguments.values()], self.passing(results))

    def passing(self, values: Sequence[Value]) -> list[Tensor]:
        """What goes into the layer or comes out of it, if all that has been translated inside can be one."""
        check_readable(self.scope.gaps.stand_ins, "its subgraph holds")
        if not all(isinstance(value, Tensor) for value in values):
            raise ShapesVary
        return tensors_of(values)

    def _inner(self, value: Value | None) -> Value | None:
        if isinstance(value, TensorList):
            return TensorList(tuple(map(self._argument, value.items)))
        if isinstance(value, Narrow):
            return replace(value, tensor=self._argument(value.tensor))
        return self._argument(value) if isinstance(value, Tensor) else value

    def _argument(self, tensor: Tensor) -> Tensor:
        return tensor if tensor.follows_from_shapes else self._arguments.setdefault(tensor, Tensor(tensor.info))
