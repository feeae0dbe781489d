"""Stores the tables of embeddings in 8 bits, with a scale for each row."""

import numpy as np

from ..graph import Node, Tensor
from ..layers import BinaryOperation, Builder, Dequantize, Gather
from ..tensor import FLOAT32, Quantization
from .grids import Bytes
from .rounding import round_to_nearest

FEWEST_ELEMENTS = 2**12


def is_lookup(node: Node) -> bool:
    table = node.inputs[0] if node.layer == Gather(0) else None
    if table is None or table.value is None or table.info.dtype != FLOAT32 or table.info.rank != 2:
        return False
    return table.info.size >= FEWEST_ELEMENTS and table.shape[1] >= 16 and bool(np.isfinite(table.value).all())


def narrow_lookup(node: Node, indices: Tensor) -> Tensor:
    """Only the rows that are looked up become floats, so the table stays small in memory too."""
    table, build = np.asarray(node.inputs[0].value), Builder(node.origin)
    rounded = round_to_nearest(table, np.zeros(len(table)), Bytes)
    codes = build.add(node.layer, Tensor.constant(rounded.codes, Quantization.of(1)), indices)
    steps = build.add(node.layer, Tensor.constant(rounded.grid.scales[:, None]), indices)
    return build.binary(BinaryOperation.MUL, build.add(Dequantize(), codes), steps)
