"""ONNX Runtime's weights of 2, 4 or 8 bits with a scale for each block."""

import math

import numpy as np

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import BlockFullyConnected, Builder, FullyConnected, Gather, positive_axis
from ....core.layers.coded import bit_fields
from ....core.tensor import FLOAT32, UINT8, Shape
from ..operator import MICROSOFT, Operator, handles, known_value
from .common import cast, constant
from .encodings import ScaleAndZero, stored_input
from .matrices import transposed

INT8_ACCURACY = 4

_FLOAT_4 = (0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
_NORMAL_4 = (
    *(-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1),
)
CODE_BOOKS = ((*_FLOAT_4, *(-value for value in _FLOAT_4)), _NORMAL_4)
"""What the 16 codes of bitsandbytes stand for, in its FP4 and NF4 types."""


@handles("MatMulNBits", domain=MICROSOFT)
def matmul_n_bits(op: Operator, build: Builder) -> Tensor:
    x, units, depth = op.input(), op.integer("N"), op.integer("K")
    bits, block = op.integer("bits", 4), op.integer("block_size")
    if x.shape[-1:] != (depth,) or min(units, depth, block) < 1:
        raise LayerError(f"N = {units}, K = {depth} and blocks of {block} do not fit an input of {list(x.shape)}")
    _check_bits(op.input(1), bits)
    if op.has(input=4):
        raise UnsupportedError("its g_idx is not supported; export the model without reordering its activations")
    blocks = -(-depth // block)
    codes = _shaped(build, op.input(1), (units, blocks, -(-block * bits // 8)), "weights")
    scales, zero_points, bias = _shaped(build, op.input(2), (units, blocks), "scales"), op.optional(3), op.optional(5)
    if zero_points is None:
        zero_points = constant(2 ** (bits - 1), UINT8)
    elif zero_points.info.is_float:
        zero_points = _shaped(build, zero_points, scales.shape, "zero points")
    else:
        zero_points = _unpacked(
            _shaped(build, zero_points, (units, -(-blocks * bits // 8)), "zero points"), bits, blocks
        )
    # The other levels allow 16-bit floats, and never ask for them.
    rounds_input = op.integer("accuracy_level", 0) == INT8_ACCURACY and not zero_points.info.is_float
    layer = BlockFullyConnected(bits, block, rounds_input)
    return build.add(layer, x, codes, scales, zero_points, *([bias] if bias else []))


def _shaped(build: Builder, x: Tensor, shape: Shape, role: str) -> Tensor:
    if x.info.size != math.prod(shape):
        raise LayerError(f"its {role} are {x.info}, but its N, K, bits and block_size call for {list(shape)}")
    return build.reshape(x, shape) if x.value is None else Tensor.constant(x.value.reshape(shape))


@handles("MatMulBnb4", domain=MICROSOFT)
def matmul_bits_and_bytes(op: Operator, build: Builder) -> Tensor:
    """Blocks run on from row to row, and a byte's earlier code is in its high bits."""
    op.ignore("training_mode")
    (x, packed, scales), shape, book = op.inputs(3), (op.integer("N"), op.integer("K")), op.integer("quant_type")
    if book not in (0, 1):
        raise LayerError(f"its quant_type is {book}, but must be 0 or 1")
    pairs = known_value(_unpacked(build.reshape(packed, (-1, 1)), 4, 2), "weights")
    units = constant(np.array(CODE_BOOKS[book], FLOAT32)[pairs[:, ::-1].ravel()[: math.prod(shape)]], FLOAT32)
    values = ScaleAndZero(build.reshape(scales, (-1,)), None, 0, op.integer("block_size")).dequantize(build, units)
    weights = build.reshape(cast(build, values, x.info.dtype), shape)
    return build.add(FullyConnected(), x, transposed(build, weights, not op.flag("transB", True)))


@handles("GatherBlockQuantized", domain=MICROSOFT)
def gather_block_quantized(op: Operator, build: Builder) -> Tensor:
    codes, scales, bits, block = stored_input(op, 0), op.input(2), op.integer("bits", 4), op.integer("block_size", 128)
    zero_points = stored_input(op, 3) if op.has(input=3) else None
    if isinstance(op.value(0), Tensor):  # Bytes that hold several codes each, rather than a 4-bit type.
        codes = _unpacked(codes, bits, codes.shape[-1] * 8 // bits)
        zero_points = (
            _unpacked(zero_points, bits, scales.shape[-1]) if zero_points else constant(2 ** (bits - 1), UINT8)
        )
    scaling = ScaleAndZero(scales, zero_points, op.integer("quantize_axis", 1), block)
    table = scaling.dequantize(build, codes, scales.info.dtype)
    return build.add(Gather(positive_axis(op.integer("gather_axis", 0), table.info.rank)), table, op.input(1))


def _unpacked(packed: Tensor, bits: int, count: int) -> Tensor:
    """The first `count` codes along the last axis, of which each byte holds the earliest in its low bits."""
    _check_bits(packed, bits)
    return Tensor.constant(bit_fields(known_value(packed, "weights"), bits)[..., :count])


def _check_bits(packed: Tensor, bits: int) -> None:
    if bits not in (2, 4, 8) or packed.info.dtype != UINT8:
        raise UnsupportedError(f"its weights are {bits} bits in {packed.info.dtype}, but must be 2, 4 or 8 in uint8")
