"""Layers that are defined by other layers, and so run on every backend without a kernel of their own."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..graph import Graph, Node, Tensor
from ..layer import Layer
from .builder import Builder


@dataclass(frozen=True)
class Composite(Layer):
    """A backend with no kernel for it, or a file format with no place for it, takes its expansion."""

    @abstractmethod
    def expand(self, *args: Any, **kwargs: Any) -> Tensor | tuple[Tensor, ...]:
        """Takes a Builder and one Tensor for each input, and spells the layer out.

        Real results may be left in any encoding: they are then converted to that of the outputs.
        """


def expansion(node: Node) -> Graph:
    """What a composite node stands for, between its own inputs and tensors like its outputs."""
    assert isinstance(node.layer, Composite)
    variables = dict.fromkeys(tensor for tensor in node.inputs if tensor.value is None)
    if all(output.info.is_empty for output in node.outputs):
        return Graph.between(variables, [Tensor(t.info, value=np.zeros(t.shape, t.info.dtype)) for t in node.outputs])
    build = Builder(node.origin)
    expanded = node.layer.expand(build, *node.inputs)
    results = zip(expanded if isinstance(expanded, tuple) else (expanded,), node.outputs, strict=True)
    return Graph.between(variables, [build.convert(result, output.info.encoding) for result, output in results])
