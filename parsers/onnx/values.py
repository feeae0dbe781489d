"""What a name in an ONNX graph can stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...core.errors import UnsupportedError
from ...core.graph import Tensor
from ...core.tensor import STORAGE_TYPES, Array


@dataclass(frozen=True)
class TensorList:
    """ONNX's sequence. Its length is known while parsing, so no layer ever sees one."""

    items: tuple[Tensor, ...]


@dataclass(frozen=True)
class Exotic:
    """A constant of a type that no layer takes, such as int4 or float8. Dequantizing it gives one that they do."""

    array: Array


Value: TypeAlias = Tensor | TensorList | Exotic


def as_value(array: Array) -> Value:
    return Tensor.constant(array) if array.dtype in STORAGE_TYPES else Exotic(array)


def tensors_of(values: Sequence[Value]) -> list[Tensor]:
    tensors = [value for value in values if isinstance(value, Tensor)]
    if len(tensors) < len(values):
        raise UnsupportedError("a sequence cannot pass through a branch or loop that is decided at run time")
    return tensors
