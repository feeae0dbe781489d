"""The types in which convolutions and matrix multiplications sum their products."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....arithmetic import sum_multipliers
from ....errors import UnsupportedError
from ....graph import Node
from ....layers import BatchMatMul, Layer
from ....tensor import TensorInfo
from ..program import Value, cast, constant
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


Product = Callable[[Any, Node, Factors], Value]


def lowers_sums(*kinds: type[Layer]) -> Callable[[Product], Product]:
    """Registers a function from (layer, node, factors) to the sums, which need not know how they are encoded."""

    def register(product: Product) -> Product:
        @lowers(*kinds)
        def lowering(layer: Layer, node: Node, *inputs: Value) -> Value:
            source, weights, output = *node.input_infos[:2], node.output.info
            if source.is_float:
                return encode(product(layer, node, _factors(node, operands(node, *inputs))), output)
            if output.is_plain_integer or _sums_fit(node):
                return _store(node, product(layer, node, _integer_factors(node, *inputs)))
            steps = [*map(centred, inputs, (source, weights)), *inputs[2:]]
            return _store(node, product(layer, node, _factors(node, [cast(x, "float32") for x in steps])))

        return product

    return register


def _factors(node: Node, inputs: list[Value], sum_type: str = "", zeros: tuple[int, int] = (0, 0)) -> Factors:
    x, weights, *bias = inputs
    no_bias = constant(np.zeros(node.output.shape[-1]), sum_type or x.type)
    return Factors(
        x, weights, *bias or [no_bias], zeros=(constant([zeros[0]], x.type), constant([zeros[1]], weights.type))
    )


def _integer_factors(node: Node, x: Value, weights: Value, *bias: Value) -> Factors:
    source, weight_info = node.input_infos[:2]
    if not _has_one_zero_point(weight_info):
        raise UnsupportedError("it takes exact sums over weights with several zero points")
    sum_type = "int48" if x.type == "int16" else "int32"
    known = [value if value.data is None else cast(value, sum_type) for value in bias]
    return _factors(node, [x, weights, *known], sum_type, (zero_point(source), zero_point(weight_info)))


def _has_one_zero_point(info: TensorInfo) -> bool:
    return np.unique(zero_points(info)).size <= 1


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
    terms = source.shape[-1] if isinstance(node.layer, BatchMatMul) else weights.size // max(1, node.output.shape[-1])
    biases = (np.abs(bias.value.astype(float)).max(initial=0) for bias in node.inputs[2:] if bias.value is not None)
    return int(terms * 256 ** (source.dtype.itemsize + weights.dtype.itemsize) + sum(biases))


def _store(node: Node, sums: Value) -> Value:
    source, weights, output = *node.input_infos[:2], node.output.info
    if output.is_plain_integer:
        return encode(sums, output)
    dropped_bits = 0
    if sums.type == "int48":
        # From int48, RESCALE's multiplier is too short for a 16-bit result. A power of two is exact in it.
        dropped_bits = max(0, _largest_sum(node).bit_length() - 30)
        sums = rescale(sums, 2**-dropped_bits, "int32")
    multipliers = sum_multipliers(source, weights, output).astype(float) * 2**dropped_bits
    if is_fixed_point(output) and not sums.is_float:
        return requantize(sums, multipliers * output.scale, output)
    scaled = cast(sums, "float32") * multipliers
    return round_steps(scaled, output) if output.quantization else encode(scaled, output)
