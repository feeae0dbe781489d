"""The types in which convolutions and matrix multiplications sum their products."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....arithmetic import sum_multipliers
from ....errors import UnsupportedError
from ....graph import Node
from ....layer import Layer
from ....layers import BatchMatMul
from ....tensor import Shape, TensorInfo
from ..program import Value, apply, cast, constant
from .driver import lowers
from .encodings import (
    centred,
    encode,
    is_fixed_point,
    operands,
    requantize,
    rescale,
    round_steps,
    zero_point,
    zero_points,
)


@dataclass(frozen=True)
class Factors:
    """The operands as TOSA takes them. The bias has the type of the sums."""

    x: Value
    weights: Value
    bias: Value
    zeros: tuple[Value, Value]
    dropped_bits: int = 0
    """By how much int48 sums have to shrink to fit int32."""

    def sums(self, operator: str, inputs: tuple[Value, ...], shape: Shape, **attributes: Any) -> Value:
        """The operator's output. Only RESCALE takes int48, and with a multiplier too short for all but powers of 2."""
        sums = apply(operator, *inputs, *self.zeros, shape=shape, type=self.bias.type, **attributes)
        return rescale(sums, 2**-self.dropped_bits, "int32") if sums.type == "int48" else sums


Product = Callable[[Any, Node, Factors], Value]


def lowers_sums(*kinds: type[Layer]) -> Callable[[Product], Product]:
    """Registers a function from (layer, node, factors) to the sums, which need not know how they are encoded."""

    def register(product: Product) -> Product:
        @lowers(*kinds)
        def lowering(layer: Layer, node: Node, *inputs: Value) -> Value:
            factors = _factors(node, *inputs)
            return _store(node, product(layer, node, factors), factors.dropped_bits)

        return product

    return register


def _factors(node: Node, *inputs: Value) -> Factors:
    source, weights = node.input_infos[:2]
    if source.is_float:
        return _float_factors(node, *operands(node, *inputs))
    if node.output.info.is_plain_integer or _sums_fit(node):
        return _integer_factors(node, *inputs)
    steps = [*map(centred, inputs, (source, weights)), *inputs[2:]]
    return _float_factors(node, *(cast(x, "float32") for x in steps))


def _float_factors(node: Node, x: Value, weights: Value, bias: Value | None = None) -> Factors:
    zero = constant([0], x.type)
    return Factors(x, weights, bias or constant(np.zeros(node.output.shape[-1]), x.type), (zero, zero))


def _integer_factors(node: Node, x: Value, weights: Value, bias: Value | None = None) -> Factors:
    source, weight_info = node.input_infos[:2]
    sum_type, dropped_bits = "int32", 0
    if x.type == "int16":
        sum_type, dropped_bits = "int48", max(0, _largest_sum(node).bit_length() - 30)
    if not _has_one_zero_point(weight_info):
        raise UnsupportedError("it takes exact sums over weights with several zero points")
    if dropped_bits and node.output.info.is_plain_integer:
        raise UnsupportedError("it takes exact sums that may not fit int32")
    bias = bias or constant(np.zeros(node.output.shape[-1], np.int32), "int32")
    zeros = constant([zero_point(source)], x.type), constant([zero_point(weight_info)], weights.type)
    return Factors(x, weights, bias if bias.data is None else cast(bias, sum_type), zeros, dropped_bits)


def _has_one_zero_point(info: TensorInfo) -> bool:
    return np.unique(zero_points(info)).size == 1


def _sums_fit(node: Node) -> bool:
    """Whether TOSA multiplies these integers, in sums that no input can overflow."""
    source, weights = node.input_infos[:2]
    if isinstance(node.layer, BatchMatMul) and source.dtype.itemsize == 2:
        is_taken = is_fixed_point(source, weights) and weights.dtype.itemsize == 2
    else:
        is_taken = is_fixed_point(source) and weights.dtype.itemsize == 1 and _has_one_zero_point(weights)
    return is_taken and _largest_sum(node) < (2**31 if source.dtype.itemsize == 1 else 2**47)


def _largest_sum(node: Node) -> int:
    source, weights = node.input_infos[:2]
    terms = source.shape[-1] if isinstance(node.layer, BatchMatMul) else weights.size // node.output.shape[-1]
    biases = (np.abs(bias.value.astype(float)).max() for bias in node.inputs[2:] if bias.value is not None)
    return int(terms * 256 ** (source.dtype.itemsize + weights.dtype.itemsize) + sum(biases))


def _store(node: Node, sums: Value, dropped_bits: int) -> Value:
    source, weights, output = *node.input_infos[:2], node.output.info
    if source.is_float or output.is_plain_integer:
        return encode(sums, output)
    multipliers = sum_multipliers(source, weights, output).astype(float) * 2**dropped_bits
    if is_fixed_point(output) and not sums.is_float:
        return requantize(sums, multipliers * output.scale, output)
    scaled = cast(sums, "float32") * multipliers
    return round_steps(scaled, output) if output.quantization else encode(scaled, output)
