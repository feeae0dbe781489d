"""TensorInfo and ConstTensor tables."""

from typing import Any, TypeAlias

import numpy as np

from ..core.graph import Tensor
from ..core.sizes import is_open
from ..core.tensor import INT32, TensorInfo
from ..schemas.conventions import DATA_TABLES, STORAGE

Table: TypeAlias = dict[str, Any]

_DATA_TYPES = {storage: name for name, storage in reversed(STORAGE.items())}
_NEAREST_TYPES = {"bfloat16": "Float16", "uint16": "QSymmS16", "uint32": "Signed32", "uint64": "Signed32"}
"""What viewers show for a type that Arm NN lacks. The others show as Float32."""


def constant_table(tensor: Tensor, **overrides: Any) -> Table:
    """`overrides` are fields of its TensorInfo that some layer wants otherwise."""
    size = tensor.info.dtype.itemsize
    bits = np.ravel(np.asarray(tensor.value)).view(f"i{size}")
    return {"info": info_table(tensor.info) | overrides, "data": (DATA_TABLES[size], {"data": bits})}


def info_table(info: TensorInfo) -> Table:
    """A scalar is written as one element, which Arm NN's layers take more readily than its own kind of scalar."""
    name, quantization = info.dtype.name, info.quantization
    table: Table = {
        "dimensions": [0 if is_open(size) else size for size in info.shape] or (1,),
        "dimensionSpecificity": [not is_open(size) for size in info.shape] if info.is_open else None,
        "dataType": _DATA_TYPES.get(name, _NEAREST_TYPES.get(name, "Float32")),
    }
    if quantization and quantization.axis is not None:
        table |= {"quantizationScales": quantization.scales, "quantizationDim": quantization.axis}
        table |= {"dataType": "QSymmS8"} if name == "int8" else {}
    elif quantization:
        table |= {
            "quantizationScale": info.scale,
            "quantizationOffset": info.zero_point if info.dtype.itemsize < 4 else 0,
        }
    if not _is_evident(info):
        zero_points = quantization.zero_points if quantization else None
        table["exact"] = {
            "storage": name,
            "isScalar": not info.rank,
            "isQuantized": bool(quantization),
            "zeroPoints": zero_points,
        }
    return table


def _is_evident(info: TensorInfo) -> bool:
    """Whether Arm NN's own fields give the tensor back."""
    if not info.rank or info.is_empty or info.dtype.name not in _DATA_TYPES:
        return False
    if info.quantization is None:
        return not (info.is_plain_integer and info.dtype.itemsize <= 2)
    if info.is_per_axis or info.dtype == INT32:
        return info.dtype.itemsize <= 4 and not any(info.quantization.zero_points) and info.quantization.scales != (1,)
    return info.dtype.itemsize <= 2
