"""One layer of a file as its reader sees it, and the register of readers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ...core.errors import FormatError
from ...core.graph import Tensor
from ...core.layer import Layer
from ...core.layers import Builder, Cast
from ...core.tensor import FLOAT32, Encoding
from ...schemas.generated import TABLES
from ...schemas.reader import Table, defaults
from .tensors import Declared, read_constant


@dataclass
class Operation:
    kind: str
    """The name of its table, without "Layer"."""
    table: Table
    inputs: list[Tensor]
    outputs: list[Declared]
    build: Builder
    has_old_depthwise_order: bool

    @property
    def descriptor(self) -> Table:
        """Old files have none for a layer that has gained its parameters since."""
        fields = TABLES[f"{self.kind}Layer"]
        return self.table.get("descriptor") or (
            defaults(fields["descriptor"][1]) if "descriptor" in fields else Table()
        )

    @property
    def encoding(self) -> Encoding:
        return self.outputs[0].encoding

    @property
    def is_channels_first(self) -> bool:
        return self.descriptor.get("dataLayout") in ("NCHW", "NCDHW")

    def operands(self, count: int) -> list[Tensor]:
        if len(self.inputs) != count:
            raise FormatError(f"it takes {count} inputs, but has {len(self.inputs)}")
        return self.inputs

    def constant(self, field: str) -> Tensor:
        return read_constant(self.table[field], f"the tensor {field!r}")

    def apply(self, layer: Layer, x: Tensor, *others: Tensor) -> Tensor:
        """Adds a channels-last layer for an input and an output that are laid out as the descriptor says."""
        into = self.encoding if layer.converts else None
        y = self.build.add(layer, self.channels_last(x), *others, into=into)
        rank = y.info.rank
        return self.transposed(y, (0, rank - 1, *range(1, rank - 1))) if self.is_channels_first and rank > 2 else y

    def channels_last(self, x: Tensor) -> Tensor:
        return self.transposed(x, (0, *range(2, x.info.rank), 1)) if self.is_channels_first and x.info.rank > 2 else x

    def transposed(self, x: Tensor, permutation: Sequence[int]) -> Tensor:
        """Also for weights with a scale for each channel, which moves with its axis."""
        quantization = x.info.quantization
        if quantization is None or quantization.axis is None:
            return self.build.transpose(x, permutation)
        moved = self.build.transpose(self.relabelled(x, Encoding(x.info.dtype)), permutation)
        axis = list(permutation).index(quantization.axis)
        return self.relabelled(moved, Encoding(x.info.dtype, replace(quantization, axis=axis)))

    def relabelled(self, x: Tensor, encoding: Encoding) -> Tensor:
        """The same bytes under another quantization."""
        if x.info.dtype != encoding.dtype:
            raise FormatError(f"it only moves data, so it cannot turn {x.info.dtype} into {encoding.dtype}")
        if x.value is not None:
            return Tensor.constant(x.value, encoding.quantization)
        return x if x.info.encoding == encoding else self.build.add(Cast(encoding), x)

    def widened(self, x: Tensor) -> Tensor:
        """For a layer that takes several of ours, so that it still rounds once."""
        return self.build.convert(x, Encoding(FLOAT32))


Reader: TypeAlias = Callable[[Operation], Tensor | Sequence[Tensor]]
"""Gives a layer's outputs. They are then brought to the declared encodings, and checked against the shapes."""

READERS: dict[str, Reader] = {}


def reads(*kinds: str) -> Callable[[Reader], Reader]:
    def register(reader: Reader) -> Reader:
        READERS.update(dict.fromkeys(kinds, reader))
        return reader

    return register


def read_directly(inputs: int, makers: Mapping[str, Callable[[Table], Layer]]) -> None:
    """Registers the kinds that are one of our layers, made from the descriptor alone."""
    reads(*makers)(lambda op: op.apply(makers[op.kind](op.descriptor), *op.operands(inputs)))


def pairs(flat: Sequence[int]) -> tuple[tuple[int, int], ...]:
    if len(flat) % 2:
        raise FormatError(f"{list(flat)} is not a list of (before, after) pairs")
    return tuple(zip(flat[::2], flat[1::2], strict=True))
