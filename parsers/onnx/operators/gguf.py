"""Weights in GGUF's blocks, which pack codes of 2 to 8 bits beside their scales. They are computed on as floats."""

from collections.abc import Callable

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder
from ....core.layers.coded import bit_fields
from ....core.tensor import FLOAT32, INT8, UINT8, Array
from ..operator import Operator, handles, known_value
from .common import constant


def _half(blocks: Array, offset: int) -> Array:
    return blocks[:, offset : offset + 2].view("<f2").astype(FLOAT32)


def _five_bits(blocks: Array, offset: int) -> Array:
    return np.asarray(bit_fields(blocks[:, offset + 4 :], 4, 16) | bit_fields(blocks[:, offset : offset + 4], 1) << 4)


def _by_group(codes: Array, scales: Array, offsets: Array | None = None) -> Array:
    groups = codes.reshape(*scales.shape, codes.shape[1] // scales.shape[1]) * scales[..., None]
    return np.asarray(groups if offsets is None else groups - offsets[..., None])


def _q2_k(blocks: Array) -> Array:
    scales, offsets = _half(blocks, 80) * (blocks[:, :16] & 15), _half(blocks, 82) * (blocks[:, :16] >> 4)
    return _by_group(bit_fields(blocks[:, 16:80], 2, 32), scales, offsets)


def _q3_k(blocks: Array) -> Array:
    codes = bit_fields(blocks[:, 32:96], 2, 32) | bit_fields(blocks[:, :32], 1, 32) << 2
    scales = bit_fields(blocks[:, 96:104], 4, 8) | bit_fields(blocks[:, 104:108], 2, 4) << 4
    return _by_group(codes.view(INT8) - 4, _half(blocks, 108) * (scales.view(INT8) - 32))


def _q4_k(blocks: Array, fifth_bits: Array | int = 0) -> Array:
    """Eight scales and eight offsets, of six bits each, share twelve bytes."""
    first, second, shared = np.split(blocks[:, 4:16], 3, axis=1)
    scales, offsets = (
        np.hstack([own & 63, low | own >> 6 << 4]) for own, low in ((first, shared & 15), (second, shared >> 4))
    )
    codes = bit_fields(blocks[:, -128:], 4, 32) | fifth_bits << 4
    return _by_group(codes, _half(blocks, 0) * scales, _half(blocks, 2) * offsets)


def _q6_k(blocks: Array) -> Array:
    codes = bit_fields(blocks[:, :128], 4, 64) | bit_fields(blocks[:, 128:192], 2, 32) << 4
    return _by_group(codes.view(INT8) - 32, _half(blocks, 208) * blocks[:, 192:208].view(INT8))


FORMATS: dict[str, tuple[int, int, Callable[[Array], Array]]] = {
    "gguf:q4_0": (32, 18, lambda blocks: _half(blocks, 0) * (bit_fields(blocks[:, 2:], 4, 16).view(INT8) - 8)),
    "gguf:q4_1": (32, 20, lambda blocks: _half(blocks, 0) * bit_fields(blocks[:, 4:], 4, 16) + _half(blocks, 2)),
    "gguf:q5_0": (32, 22, lambda blocks: _half(blocks, 0) * (_five_bits(blocks, 2).view(INT8) - 16)),
    "gguf:q5_1": (32, 24, lambda blocks: _half(blocks, 0) * _five_bits(blocks, 4) + _half(blocks, 2)),
    "gguf:q8_0": (32, 34, lambda blocks: _half(blocks, 0) * blocks[:, 2:].view(INT8)),
    "gguf:q8_1": (32, 36, lambda blocks: _half(blocks, 0) * blocks[:, 4:].view(INT8)),
    "gguf:q2_k": (256, 84, _q2_k),
    "gguf:q3_k": (256, 110, _q3_k),
    "gguf:q4_k": (256, 144, _q4_k),
    "gguf:q5_k": (256, 176, lambda blocks: _q4_k(blocks, bit_fields(blocks[:, 16:48], 1, 32))),
    "gguf:q6_k": (256, 210, _q6_k),
    "gguf:q8_k": (256, 292, lambda blocks: blocks[:, :4].view("<f4") * blocks[:, 4:260].view(INT8)),
}
"""The values and the bytes in a block, and the function from [block, byte] to the values."""


@handles("DequantizePacked")
def dequantize_packed(op: Operator, build: Builder) -> Tensor:
    x, shape, (values, size, decode) = op.input(), op.integers("shape"), op.choice("format", FORMATS)
    if x.info.dtype != UINT8 or x.info.size % size or shape[-1] % values:
        raise LayerError(f"{x.info} does not give {list(shape)} from blocks of {values} values in {size} bytes")
    blocks = np.ascontiguousarray(known_value(x, "input")).reshape(-1, size)
    return build.reshape(constant(decode(blocks), op.dtype("output_dtype", FLOAT32)), shape)
