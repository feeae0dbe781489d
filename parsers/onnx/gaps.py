"""Goes on past operators that cannot be read, so that one message can list them all."""

from contextlib import suppress
from dataclasses import dataclass, field

import onnx

from ...core.errors import Error, UnsupportedError
from ...core.graph import Node, Origin, Tensor
from ...core.layers import StandIn
from ...core.tensor import FLOAT32, TensorInfo
from .functions import ONNX_ERRORS, inferred_types
from .operator import DEPENDS_ON_DATA, Operator, Value, qualified
from .tensors import declared_shape, declared_type

LOST = Tensor(TensorInfo((), FLOAT32))
"""Takes the place of a value whose shape nobody can tell, since it follows from a StandIn."""

_RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
REASONS = {
    **dict.fromkeys(("NonMaxSuppression", "Unique"), DEPENDS_ON_DATA),
    **dict.fromkeys(_RANDOM, "a network draws no random numbers; make them an input of the model"),
    "com.microsoft.nchwc": "it is laid out for one CPU; have ONNX Runtime optimize with ORT_ENABLE_EXTENDED instead",
}
"""Why some operators and domains have no handler."""


def why_unknown(kind: str) -> str:
    return REASONS.get(kind) or REASONS.get(kind.rpartition(".")[0], "this operator is not supported")


@dataclass
class Gaps:
    """A model's StandIn layers, and the tensors that only operators with a lost input read."""

    stand_ins: list[Node] = field(default_factory=list)
    stranded: dict[Tensor, None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.stand_ins)

    def stand_in(self, op: Operator, reason: str, origin: Origin) -> list[Value]:
        """The outputs of a new StandIn for this operator."""
        shapes = _likely_outputs(op)
        infos = tuple(info or LOST.info for info in shapes) or (LOST.info,)
        node = Node(StandIn(qualified(op.node.domain, op.kind), infos, reason), _tensors(op), origin=origin)
        self.stand_ins.append(node)
        return [output if info else LOST for output, info in zip(node.outputs, shapes, strict=False)]

    def skip(self, op: Operator) -> list[Value]:
        """The outputs of an operator that cannot be judged for what comes before it."""
        self.stranded.update(dict.fromkeys(_tensors(op)))
        return [LOST] * len(op.node.output)

    def output(self, name: str, value: Value) -> Tensor:
        """A model's output. One that is lost comes from the last StandIn, which is made to need all the rest."""
        if not isinstance(value, Tensor):
            raise UnsupportedError(f"output {name!r} is a sequence or of an unsupported type; cut the model before it")
        if value is not LOST:
            return value
        *others, last = self.stand_ins
        if others or self.stranded:
            inputs = [*last.inputs, *(node.output for node in others), *self.stranded]
            self.stand_ins, self.stranded = [Node(last.layer, inputs, origin=last.origin)], {}
        return self.stand_ins[0].output


def _tensors(op: Operator) -> list[Tensor]:
    return [value for value in op.values if isinstance(value, Tensor) and value is not LOST]


def _likely_outputs(op: Operator) -> list[TensorInfo | None]:
    """By onnx's inference, or else as the file declares them."""
    types: dict[str, onnx.TypeProto] = {}
    if LOST not in op.values and qualified(op.node.domain, op.kind) == op.kind:
        with suppress(Error, *ONNX_ERRORS):
            types = inferred_types(op)
    inferred = [onnx.ValueInfoProto(type=types[name]) if name in types else None for name in op.node.output]
    return [
        _info(proto or op.scope.model.declared.get(name)) for proto, name in zip(inferred, op.node.output, strict=True)
    ]


def _info(proto: onnx.ValueInfoProto | None) -> TensorInfo | None:
    with suppress(Error):
        if proto is not None and (shape := declared_shape(proto)) is not None:
            sizes = tuple(size for size in shape if isinstance(size, int))
            return TensorInfo(sizes, declared_type(proto)) if sizes == shape else None
    return None
