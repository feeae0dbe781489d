"""Describes any of our layers by its name and fields, for those that Arm NN lacks."""

import dataclasses
import json
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from ..core import layers
from ..core.errors import Error
from ..core.graph import Graph, Tensor
from ..core.layer import Layer
from ..core.sizes import Size
from ..schemas.conventions import OPEN_INPUTS
from .sizes import plain_size


def describe_layer(layer: Layer, lower: Callable[[Graph], Graph]) -> dict[str, Any]:
    """The fields of an OwnLayer table."""
    if getattr(layers, layer.kind, None) is not type(layer):
        raise Error(f"{layer.kind} is not a layer of armnn-tools, so it could not be read back")
    graphs: list[Graph] = []
    arrays: list[Tensor] = []

    def plain(value: Any) -> Any:
        match value:
            case Size():
                return plain_size(value)
            case Graph():
                graphs.append(lower(value))
                return len(graphs) - 1
            case np.ndarray():
                arrays.append(Tensor.constant(value))
                return len(arrays) - 1
            case Enum():
                return value.value
            case np.dtype():
                return value.name
            case np.generic():
                return value.item()
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    fields = plain(layer)
    held = layer.graphs if isinstance(layer, layers.ControlFlow) else ()
    if any(x.info.is_open for graph in held for x in graph.arguments):
        fields[OPEN_INPUTS] = [[x.shape for x in graph.arguments] for graph in held]
    parameters = json.dumps(fields, default=plain, separators=(",", ":"))
    return {"kind": layer.kind, "parameters": parameters, "graphs": graphs, "arrays": arrays}
