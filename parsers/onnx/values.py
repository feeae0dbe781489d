"""What a name in an ONNX graph can stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...core.errors import UnsupportedError
from ...core.graph import Tensor
from ...core.tensor import FLOAT32, INT8, STORAGE_TYPES, UINT8, Array, DType


@dataclass(frozen=True)
class TensorList:
    """ONNX's sequence. Its length is known while parsing, so no layer ever sees one."""

    items: tuple[Tensor, ...]


@dataclass(frozen=True)
class Exotic:
    """A constant of a type that no layer takes, such as int4 or float8. Dequantizing it gives one that they do."""

    array: Array


@dataclass(frozen=True)
class Narrow:
    """Computed values of such a type, held exactly in a tensor of a wider one."""

    tensor: Tensor
    dtype: DType


Value: TypeAlias = Tensor | TensorList | Exotic | Narrow


def as_value(array: Array) -> Value:
    return Tensor.constant(array) if array.dtype in STORAGE_TYPES else Exotic(array)


def as_narrow(value: Value | None) -> Narrow | None:
    """Numbers of a type that no layer takes, be they constant or computed."""
    if isinstance(value, Exotic) and value.array.dtype.kind not in "Oc":
        return Narrow(Tensor.constant(value.array.astype(widened_type(value.array.dtype))), value.array.dtype)
    return value if isinstance(value, Narrow) else None


def widened_type(dtype: DType) -> DType:
    return UINT8 if dtype.name.startswith("uint") else INT8 if dtype.name.startswith("int") else FLOAT32


def tensors_of(values: Sequence[Value]) -> list[Tensor]:
    tensors = [value for value in values if isinstance(value, Tensor)]
    if len(tensors) < len(values):
        raise UnsupportedError("only tensors of the usual types can stand here, not sequences or narrow numbers")
    return tensors
