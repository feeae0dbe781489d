"""Lays a graph of Stored layers out as the tables of a file.

A layer's index is its position and a slot's index its own, because Arm NN's reader confuses the two.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..core.errors import UnsupportedError
from ..core.graph import Graph, Origin, Tensor
from ..core.tensor import INT32, TensorInfo
from ..schemas.conventions import DATA_TABLES, FORMAT_VERSION, STATE, STORAGE
from ..schemas.writer import TooLarge, encode
from .emitter import Stored
from .releases import Release

Table: TypeAlias = dict[str, Any]

_DATA_TYPES = {storage: name for name, storage in reversed(STORAGE.items())}
_NEAREST_TYPES = {"bfloat16": "Float16", "uint16": "QSymmS16", "uint32": "Signed32", "uint64": "Signed32"}
"""What viewers show for a type that Arm NN lacks. The others show as Float32."""


def file_content(graph: Graph, release: Release) -> bytearray:
    try:
        return encode(_Layout(release).graph(graph))
    except TooLarge as error:
        raise UnsupportedError("the model is above the 2 GiB that a .armnn file can hold") from error


class _Layout:
    def __init__(self, release: Release) -> None:
        self.release = release
        self.layers: list[Table] = []
        self.connections: dict[Tensor, Table] = {}

    def graph(self, graph: Graph) -> Table:
        for binding, (name, tensor) in enumerate(graph.inputs.items()):
            self._add("Input", Origin(name), [], [tensor], {}, binding)
        for state in graph.states:
            fields = {"descriptor": {"numInputs": 0, "numOutputs": 1}, "own": {"kind": STATE}}
            self._add("StandIn", Origin(STATE), [], [state.tensor], fields)
        for node in graph.nodes:
            assert isinstance(node.layer, Stored)
            self._add(node.layer.table, node.origin, node.inputs, node.outputs, self._tables(node.layer.fields))
        for binding, (name, tensor) in enumerate(graph.outputs.items()):
            self._add("Output", Origin(name), [tensor], [], {}, binding)
        states = [
            {
                "read": self._connection(state.tensor),
                "update": self._connection(state.update),
                "initial": _constant(Tensor(state.tensor.info, value=state.initial)),
            }
            for state in graph.states
        ]
        current = int(not self.release.is_old)
        return {
            "layers": self.layers,
            "inputIds": range(len(graph.inputs)),
            "outputIds": range(len(graph.outputs)),
            "featureVersions": {
                "bindingIdsScheme": 1,
                "weightsLayoutScheme": current,
                "constantTensorsAsInputs": current,
            },
            "additions": {"formatVersion": FORMAT_VERSION, "states": states},
        }

    def _add(
        self,
        kind: str,
        origin: Origin,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        fields: Table,
        binding: int | None = None,
    ) -> None:
        input_slots = [{"index": slot, "connection": self._connection(tensor)} for slot, tensor in enumerate(inputs)]
        index = len(self.layers)
        base: Table = {
            "index": index,
            "layerName": origin.name,
            "layerType": kind,
            "inputSlots": input_slots,
            "outputSlots": [{"index": slot, "tensorInfo": _info(tensor.info)} for slot, tensor in enumerate(outputs)],
            "operators": origin.operators or None,
        }
        base = base if binding is None else {"base": base, "layerBindingId": binding}
        self.layers.append({"layer": (f"{kind}Layer", {"base": base, **fields})})
        for slot, tensor in enumerate(outputs):
            self.connections[tensor] = {"sourceLayerIndex": index, "outputSlotIndex": slot}

    def _connection(self, tensor: Tensor) -> Table:
        if tensor not in self.connections:
            self._add("Constant", Origin(), [], [tensor], {"input": _constant(tensor)})
        return self.connections[tensor]

    def _tables(self, value: Any) -> Any:
        """The same fields, with tables for the constants and graphs among them."""
        match value:
            case Tensor():
                return _constant(value)
            case Graph():
                return _Layout(self.release).graph(value)
            case Mapping():
                return {name: self._tables(field) for name, field in value.items()}
            case list():
                return [self._tables(item) for item in value]
        return value


def _constant(tensor: Tensor) -> Table:
    size = tensor.info.dtype.itemsize
    bits = np.ravel(np.asarray(tensor.value)).view(f"i{size}")
    return {"info": _info(tensor.info), "data": (DATA_TABLES[size], {"data": bits})}


def _info(info: TensorInfo) -> Table:
    """A scalar is written as one element, which Arm NN's layers take more readily than its own kind of scalar."""
    name, quantization = info.dtype.name, info.quantization
    table: Table = {
        "dimensions": info.shape or (1,),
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
    if not (info.rank and info.size and info.dtype.name in _DATA_TYPES):
        return False
    if info.quantization is None:
        return not (info.is_plain_integer and info.dtype.itemsize <= 2)
    if info.is_per_axis or info.dtype == INT32:
        return info.dtype.itemsize <= 4 and not any(info.quantization.zero_points) and info.quantization.scales != (1,)
    return info.dtype.itemsize <= 2
