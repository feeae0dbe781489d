"""What a layer's writer works with, and the register of writers."""

from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..core.errors import UnsupportedError
from ..core.graph import Node, Tensor
from ..core.layer import Layer
from ..core.layers import Builder
from ..core.optimizer.folding import value_of
from ..core.tensor import FLOAT16, FLOAT32, INT8, INT16, UINT8, DType, TensorInfo
from ..schemas.generated import UNIONS
from .releases import Release

MAX_PIECES = 256
"""How many layers of Arm NN may stand for the groups or repeats of one of ours."""

FLOAT = (FLOAT16, FLOAT32)
QUANTIZED = (UINT8, INT8, INT16)
REAL = FLOAT + QUANTIZED


@dataclass(frozen=True, eq=False)
class Stored(Layer):
    """A layer as the file holds it."""

    table: str
    """Without "Layer"."""
    fields: Mapping[str, Any]
    """All but its base. A constant Tensor stands for a ConstTensor."""
    outputs: tuple[TensorInfo, ...]

    def infer(self, *inputs: TensorInfo) -> tuple[TensorInfo, ...]:
        return self.outputs


@dataclass(frozen=True, kw_only=True)
class ReleaseBuilder(Builder):
    """Builds what stands for one node. Whatever the release lacks is an UnsupportedError."""

    node: Node
    release: Release
    read: Container[Tensor] = ()
    """The tensors that a layer or an output of the model reads."""

    def store(self, table: str, descriptor: Mapping[str, Any] | None = None, **others: Any) -> Tensor:
        """As `store_many`, for a layer with one output."""
        return self.store_many(table, descriptor, **others)[0]

    def store_many(
        self,
        table: str,
        descriptor: Mapping[str, Any] | None = None,
        inputs: Sequence[Tensor] | None = None,
        outputs: Sequence[TensorInfo] | None = None,
        **fields: Any,
    ) -> tuple[Tensor, ...]:
        """A layer of the file. It has the node's own inputs and outputs, unless others are given."""
        inputs = self.node.inputs if inputs is None else inputs
        infos = tuple(outputs or (tensor.info for tensor in self.node.outputs))
        tags = UNIONS["Layer"]
        need(tags.index(f"{table}Layer") <= tags.index(f"{self.release.last_layer}Layer"), f"there is no {table}")
        for value in (descriptor or {}).values():
            need(value not in self.release.lacks, f"there is no {value}")
        for info in (*(tensor.info for tensor in inputs), *infos):
            self._check(info)
        if inputs and (fault := self.release.type_fault(table, inputs[0].info)):
            raise UnsupportedError(fault)
        if descriptor is not None:
            fields["descriptor"] = descriptor
        return self.add_many(Stored(table, fields, infos), *inputs)

    def constant(self, tensor: Tensor, role: str) -> Tensor:
        """For a tensor that the layer holds inline."""
        need(tensor.is_static, f"the {role} must be constant")
        self._check(tensor.info)
        return Tensor(tensor.info, value=value_of(tensor))

    def takes(self, types: Collection[DType], *others: Tensor, max_rank: int = 5) -> None:
        """Requires one of these types for the first input, and the same for the output and these others."""
        x = self.node.inputs[0].info
        need(x.rank <= max_rank, f"the input has rank {x.rank}, above this layer's {max_rank}")
        need_alike(types, self.node.inputs[0], self.node.output, *others)

    def _check(self, info: TensorInfo) -> None:
        if fault := self.release.fault(info):
            raise UnsupportedError(fault)


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


def need_alike(types: Collection[DType], first: Tensor, *others: Tensor) -> None:
    """One of these types throughout. Narrow integers must have one scale, and wide ones none."""
    for info in (tensor.info for tensor in (first, *others)):
        need(info.dtype == first.info.dtype, f"it mixes {first.info.dtype} and {info.dtype}")
        need(not info.is_per_axis, "it does not take per-axis quantization")
        is_quantized = info.quantization is not None
        fits = info.dtype in types and is_quantized == (info.dtype in QUANTIZED)
        need(fits, f"it does not take {'quantized ' * is_quantized}{'plain ' * info.is_plain_integer}{info.dtype}")


def as_float32(value: float, role: str) -> float:
    """For a parameter that must be exact, since it does not only meet float32 values."""
    need(abs(value) < 2**127 and float(np.float32(value)) == value, f"the {role} {value} is not a float32")
    return value


Writer: TypeAlias = Callable[[Any, Node, ReleaseBuilder], Tensor | Sequence[Tensor]]
"""From a layer and its node to tensors that equal its outputs. Layers of ours that it adds are written in turn."""

WRITERS: dict[type[Layer], Writer] = {}


def writes(*kinds: type[Layer]) -> Callable[[Writer], Writer]:
    def register(writer: Writer) -> Writer:
        WRITERS.update(dict.fromkeys(kinds, writer))
        return writer

    return register
