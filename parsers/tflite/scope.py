"""Walks the operators of a subgraph, and keeps what each of its tensors has become."""

from ...core.errors import FormatError, UnsupportedError, within
from ...core.graph import Origin, Tensor
from ...core.layers import Builder, Cast, StandIn
from .model import Model, StoredOperator
from .operator import HANDLERS, Operator
from .tensors import constant_of, encoding_of, info_of


class Scope:
    def __init__(self, model: Model, index: int) -> None:
        self.model, self.subgraph = model, model.subgraph(index)
        self.values: dict[int, Tensor] = {}

    def tensor(self, index: int) -> Tensor:
        if index not in self.values:
            self.values[index] = constant_of(self.subgraph.tensors[index])
        return self.values[index]

    def run(self) -> None:
        for position, operator in enumerate(self.subgraph.operators):
            with within(f"operator {position} ({operator.kind})"):
                self._translate(operator)

    def _translate(self, operator: StoredOperator) -> None:
        outputs = [self.subgraph.tensors[index] for index in operator.outputs]
        build = Builder(Origin(outputs[0].name, (operator.kind,)))
        try:
            if operator.kind not in HANDLERS:
                raise UnsupportedError("this operator is not supported")
            result = HANDLERS[operator.kind](Operator(operator, self), build)
            results = [result] if isinstance(result, Tensor) else result
        except UnsupportedError as error:
            layer = StandIn(operator.kind, tuple(info_of(x, x.shape) for x in outputs), str(error))
            results = build.add_many(layer, *(self.tensor(index) for index in operator.inputs if index >= 0))
        if len(results) != len(outputs):
            raise FormatError(f"it has {len(outputs)} outputs, but should have {len(results)}")
        for index, x, stored in zip(operator.outputs, results, outputs, strict=True):
            encoding = encoding_of(stored)
            self.values[index] = x if x.info.encoding == encoding else build.add(Cast(encoding), x)
