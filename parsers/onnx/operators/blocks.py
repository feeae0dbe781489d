"""ONNX Runtime's weights of 2, 4 or 8 bits with a scale for each block. They are computed on as floats."""

import numpy as np

from ....core.errors import UnsupportedError
from ....core.graph import Tensor
from ....core.layers import Builder, FullyConnected, Gather, positive_axis
from ....core.tensor import UINT8
from ..operator import MICROSOFT, Operator, handles, known_value
from .common import constant
from .encodings import Scaling, stored_input


@handles("MatMulNBits", domain=MICROSOFT)
def matmul_n_bits(op: Operator, build: Builder) -> Tensor:
    op.ignore("accuracy_level")  # It allows less precision, and never asks for it.
    x, units, depth, bits = op.input(), op.integer("N"), op.integer("K"), op.integer("bits", 4)
    scales, zero_points, bias = build.reshape(op.input(2), (units, -1)), op.optional(3), op.optional(5)
    codes = _unpacked(build.reshape(op.input(1), (units, -1)), bits, depth)
    if zero_points is None:
        zero_points = constant(2 ** (bits - 1), UINT8)
    elif zero_points.info.is_float:
        zero_points = build.reshape(zero_points, scales.shape)
    else:
        zero_points = _unpacked(build.reshape(zero_points, (units, -1)), bits, scales.shape[1])
    weights = Scaling(scales, zero_points, 1, op.integer("block_size")).dequantize(build, codes, x.info.dtype)
    return build.add(FullyConnected(), x, weights, *([bias] if bias else []))


@handles("GatherBlockQuantized", domain=MICROSOFT)
def gather_block_quantized(op: Operator, build: Builder) -> Tensor:
    codes, scales, bits, block = stored_input(op, 0), op.input(2), op.integer("bits", 4), op.integer("block_size", 128)
    zero_points = stored_input(op, 3) if op.has(input=3) else None
    if isinstance(op.value(0), Tensor):  # Bytes that hold several codes each, rather than a 4-bit type.
        codes = _unpacked(codes, bits, codes.shape[-1] * 8 // bits)
        zero_points = (
            _unpacked(zero_points, bits, scales.shape[-1]) if zero_points else constant(2 ** (bits - 1), UINT8)
        )
    table = Scaling(scales, zero_points, op.integer("quantize_axis", 1), block).dequantize(
        build, codes, scales.info.dtype
    )
    return build.add(Gather(positive_axis(op.integer("gather_axis", 0), table.info.rank)), table, op.input(1))


def _unpacked(packed: Tensor, bits: int, count: int) -> Tensor:
    """The first `count` codes along the last axis, of which each byte holds the earliest in its low bits."""
    if bits not in (2, 4, 8) or packed.info.dtype != UINT8:
        raise UnsupportedError(f"its weights are {bits} bits in {packed.info.dtype}, but must be 2, 4 or 8 in uint8")
    codes = known_value(packed, "weights")[..., None] >> np.arange(0, 8, bits, dtype=UINT8) & (2**bits - 1)
    return Tensor.constant(codes.reshape(*packed.shape[:-1], -1)[..., :count])
