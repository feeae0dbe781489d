"""Layers that Arm NN lacks, rebuilt from their name and fields. A field's annotation says how to read it."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from ...core import layers
from ...core.errors import FormatError
from ...core.graph import Graph
from ...core.layer import Layer
from ...core.tensor import Shape
from ...schemas.conventions import OPEN_INPUTS
from ...schemas.reader import Table
from .sizes import MeasuredSizes
from .tensors import read_constant, storage_type

_NEWER = "the file is damaged, or needs a newer armnn-tools"


def read_own_layer(
    own: Table, sizes: MeasuredSizes, read_graph: Callable[[Table, Sequence[Shape] | None], Graph]
) -> Layer:
    """`read_graph` is also given the shapes of the graph's inputs, if the file leaves any open."""
    kind = getattr(layers, own.kind, None)
    if not (inspect.isclass(kind) and issubclass(kind, Layer)) or inspect.isabstract(kind):
        raise FormatError(f"there is no layer {own.kind!r}; {_NEWER}")
    parameters = parameters_of(own)
    shapes = [None] * len(own.graphs)
    if isinstance(parameters, dict) and OPEN_INPUTS in parameters:
        shapes = _Fields({}, sizes).read(parameters.pop(OPEN_INPUTS), tuple[tuple[Shape, ...], ...])
    graphs = map(read_graph, own.graphs, shapes)
    arrays = (read_constant(array).value for array in own.arrays)
    layer: Layer = _Fields({Graph: list(graphs), np.ndarray: list(arrays)}, sizes).read(parameters, kind)
    return layer


def parameters_of(own: Table) -> Any:
    try:
        return json.loads(own.parameters)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"its parameters are not JSON; {_NEWER}") from error


@dataclasses.dataclass(frozen=True)
class _Fields:
    attached: dict[type, list[Any]]
    """What JSON cannot hold, by its type."""
    sizes: MeasuredSizes

    def read(self, value: Any, annotation: Any) -> Any:
        kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if kind in (Union, UnionType):
            if value is None and NoneType in arguments:
                return None
            (only,) = set(arguments) - {NoneType}
            return self.read(value, only)
        if kind is np.dtype:
            return storage_type(value)
        if kind in self.attached:
            if type(value) is int and 0 <= value < len(self.attached[kind]):
                return self.attached[kind][value]
        elif kind is tuple and isinstance(value, list):
            each = arguments[:1] * len(value) if arguments[-1] is ... else arguments
            if len(each) == len(value):
                return tuple(map(self.read, value, each))
        elif dataclasses.is_dataclass(kind) and isinstance(value, dict):
            return self._dataclass(value, kind)
        elif kind is int and isinstance(value, dict):
            return self.sizes.size(value)
        elif issubclass(kind, Enum):
            if value in [member.value for member in kind]:
                return kind(value)
        elif type(value) is int and kind in (int, float):
            if value.bit_length() <= 64:
                return value
        elif type(value) is kind or (type(value) is bool and kind is float):  # Booleans are padded with one.
            return value
        raise FormatError(f"{value!r:.60} is not a value of {kind.__name__}; {_NEWER}")

    def _dataclass(self, value: dict[str, Any], kind: Any) -> Any:
        """A field that was added after the file was written takes its default."""
        try:
            inspect.signature(kind).bind(**value)
        except TypeError as error:
            raise FormatError(f"the fields {list(value)} are not those of {kind.__name__}; {_NEWER}") from error
        annotations = get_type_hints(kind)
        return kind(**{name: self.read(field, annotations[name]) for name, field in value.items()})
