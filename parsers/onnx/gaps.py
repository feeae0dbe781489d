"""Goes on past operators that cannot be read, so that one message can list them all."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...core.errors import UnsupportedError
from ...core.graph import Node, Origin, Tensor
from ...core.layers import StandIn
from ...core.tensor import FLOAT32, TensorInfo
from ..advice import CutAdvice
from .values import Narrow, Value

LOST = Tensor(TensorInfo((), FLOAT32))
"""Takes the place of a value whose shape nobody can tell, since it follows from a StandIn."""


@dataclass
class Gaps:
    """A model's StandIn layers, and the tensors that only operators with a lost input read."""

    stand_ins: list[Node] = field(default_factory=list)
    stranded: dict[Tensor, None] = field(default_factory=dict)
    advice: CutAdvice = field(default_factory=CutAdvice)

    def __bool__(self) -> bool:
        return bool(self.stand_ins)

    def stand_in(
        self,
        kind: str,
        reason: str,
        inputs: Sequence[Value | None],
        outputs: Sequence[TensorInfo | None],
        origin: Origin,
    ) -> list[Value]:
        """The outputs of a new StandIn. Those of which nothing is known are lost."""
        infos = tuple(info or LOST.info for info in outputs) or (LOST.info,)
        node = Node(StandIn(kind, infos, self.advice.added_to(kind, reason)), _tensors(inputs), origin=origin)
        self.stand_ins.append(node)
        return [output if info else LOST for output, info in zip(node.outputs, outputs, strict=False)]

    def strand(self, values: Sequence[Value | None]) -> None:
        self.stranded.update(dict.fromkeys(_tensors(values)))

    def output(self, name: str, value: Value) -> Tensor:
        """A model's output. One that is lost comes from the last StandIn, which is made to need all the rest."""
        if not isinstance(value, Tensor):
            raise UnsupportedError(
                f"output {name!r} is a sequence or of an unsupported type; name other tensors with --outputs"
            )
        if value is not LOST:
            return value
        *others, last = self.stand_ins
        if others or self.stranded:
            inputs = [*last.inputs, *(node.output for node in others), *self.stranded]
            self.stand_ins, self.stranded = [Node(last.layer, inputs, origin=last.origin)], {}
        return self.stand_ins[0].output


def _tensors(values: Sequence[Value | None]) -> list[Tensor]:
    held = (value.tensor if isinstance(value, Narrow) else value for value in values)
    return [value for value in held if isinstance(value, Tensor) and value is not LOST]
