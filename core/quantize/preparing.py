"""Brings any float model to the one form that the rest works on: optimized, and float32 between its ends."""

from ..errors import UnsupportedError
from ..graph import Graph, Tensor
from ..layers import Weighted
from ..optimizer import optimize
from ..optimizer.widening import to_float32


def prepared(graph: Graph) -> Graph:
    _refuse_quantized(graph)
    return optimize(to_float32(graph))


def _refuse_quantized(graph: Graph) -> None:
    """Looks before the optimizer does, which turns quantized weights of float layers into floats."""
    from_codes: set[Tensor] = set()

    def holds_codes(tensor: Tensor) -> bool:
        return tensor in from_codes or (tensor.value is not None and tensor.info.quantization is not None)

    for node in graph.nodes:
        if node.is_static and any(map(holds_codes, node.inputs)):
            from_codes.update(node.outputs)
        has_integer_products = isinstance(node.layer, Weighted) and not node.inputs[0].info.is_float
        if has_integer_products or any(holds_codes(x) and x.info.rank > 1 for x in node.inputs if not node.is_static):
            raise UnsupportedError("the model is already quantized. Start from the float model that it was made from")
