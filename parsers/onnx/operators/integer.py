"""Products of 8-bit integers, with scales and zero points that are constant or computed at run time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder
from ....core.optimizer.folding import value_of
from ....core.tensor import FLOAT32, INT16, INT32, Encoding, Quantization
from ..operator import MICROSOFT, Operator, handles
from .common import ADD, DIV, MUL, SUB, along, cast, channels_first, channels_last, constant, filled
from .convolution import convolve
from .encodings import ScaleAndZero, with_meaning
from .matrices import multiply, scaled, transposed
from .quantization import quantize_dynamically

ONE = constant(1, FLOAT32)


@dataclass(frozen=True)
class IntegerProduct:
    """A convolution or matrix product of plain integers x and weights, with what each of them stands for."""

    build: Builder
    x: Tensor
    x_scaling: ScaleAndZero
    weights: Tensor
    weight_scaling: ScaleAndZero
    convolution: Operator | None = None

    def __post_init__(self) -> None:
        if any(
            tensor.info.dtype.kind not in "iu" or tensor.info.dtype.itemsize > 1 for tensor in (self.x, self.weights)
        ):
            raise LayerError(
                f"the inputs must be 8-bit integers, not {self.x.info.dtype} and {self.weights.info.dtype}"
            )

    def sums(self) -> Tensor:
        """The exact int32 result."""
        build, x, zero = self.build, self.x, self.x_scaling.zero_point
        apply = partial(self._apply, into=Encoding(INT32), **self._centred_weights())
        if zero is None:
            return apply(x)
        if zero.is_static and zero.info.size == 1:
            return apply(with_meaning(build, x, Quantization.of(1, value_of(zero))))
        # (x - zero) W = x W - zero (1 W), whose last factor is constant. It also holds at a padded border.
        zero = self._by_row(cast(build, zero, INT32))
        if not self.convolution:
            totals = apply(filled(build, (1, x.shape[-1])[-x.info.rank :], 1, x.info.dtype))
            return build.binary(SUB, apply(x), build.binary(MUL, totals, zero))
        # Channels-last, as the sums are, so that the transposes around them cancel.
        totals = channels_last(build, apply(filled(build, (1, *x.shape[1:]), 1, x.info.dtype)))
        return build.binary(SUB, apply(x), channels_first(build, build.binary(MUL, totals, zero)))

    def real(self, bias: Tensor | None = None) -> Tensor:
        """The float32 result. An integer bias counts in units of the sums."""
        build, sums = self.build, self.sums()
        if bias and not bias.info.is_float:
            sums, bias = build.binary(ADD, sums, self._by_channel(bias, sums)), None
        y = build.binary(MUL, cast(build, sums, FLOAT32), self._scale(sums))
        return build.binary(ADD, y, cast(build, bias, FLOAT32)) if bias else y

    def requantized(self, bias: Tensor | None, output: ScaleAndZero) -> Tensor:
        """One quantized layer if all is known in advance, and else its arithmetic spelled out."""
        build, dtype = self.build, (output.zero_point or self.x).info.dtype
        source, result = self.x_scaling.quantization(1), output.quantization(1)
        weighting = self.weight_scaling.quantization(1)
        channels = self.weights.shape[:1] if self.convolution else self.weights.shape[1:]
        fits = dtype == self.x.info.dtype and (bias is None or bias.shape == channels)
        if source and result and weighting and fits and source.axis is None and result.axis is None:
            x, into = with_meaning(build, self.x, source), Encoding(dtype, result)
            return with_meaning(build, self._apply(x, self.weights, bias, quantization=weighting, into=into), None)
        sums = self.sums()
        sums = build.binary(ADD, sums, self._by_channel(bias, sums)) if bias else sums
        factor = build.binary(DIV, self._scale(sums), self._by_row(cast(build, output.scale, FLOAT32)))
        output = replace(output, zero_point=output.zero_point and self._by_row(output.zero_point))
        return output.store(build, build.binary(MUL, cast(build, sums, FLOAT32), factor), dtype)

    @property
    def _apply(self) -> Callable[..., Tensor]:
        return partial(convolve, self.convolution, self.build) if self.convolution else partial(multiply, self.build)

    def _centred_weights(self) -> dict[str, Tensor | Quantization]:
        """Zero points become a quantization where they can, and are otherwise taken off in 16 bits."""
        build, weights, zero = self.build, self.weights, self.weight_scaling.zero_point
        if zero is None:
            return {"weights": weights}
        if zero.is_static and (zero.info.rank <= 1 or zero.info.size == 1):
            return {"weights": weights, "quantization": Quantization.of(np.ones(zero.info.size), value_of(zero), 0)}
        zero = along(build, zero, 0, weights.info.rank) if self.convolution else zero
        return {"weights": build.binary(SUB, cast(build, weights, INT16), cast(build, zero, INT16))}

    def _scale(self, sums: Tensor) -> Tensor:
        x, weights = (cast(self.build, scaling.scale, FLOAT32) for scaling in (self.x_scaling, self.weight_scaling))
        return self.build.binary(MUL, self._by_row(x), self._by_channel(weights, sums))

    def _by_row(self, parameter: Tensor) -> Tensor:
        if parameter.info.size == 1 or self.convolution:
            return self.build.reshape(parameter, ())
        return along(self.build, parameter, 0, 2) if parameter.info.rank == 1 else parameter

    def _by_channel(self, parameter: Tensor, sums: Tensor) -> Tensor:
        if parameter.info.size == 1:
            return self.build.reshape(parameter, ())
        return along(self.build, parameter, 1, sums.info.rank) if self.convolution else parameter


@handles("MatMulInteger", "ConvInteger")
def integer_product(op: Operator, build: Builder) -> Tensor:
    (x, weights), convolution = op.inputs(2), op if op.kind == "ConvInteger" else None
    return IntegerProduct(
        build, x, ScaleAndZero(ONE, op.optional(2)), weights, ScaleAndZero(ONE, op.optional(3)), convolution
    ).sums()


@handles("QLinearMatMul")
def qlinear_matmul(op: Operator, build: Builder) -> Tensor:
    product = IntegerProduct(build, op.input(0), ScaleAndZero.at(op, 1), op.input(3), ScaleAndZero.at(op, 4))
    return product.requantized(None, ScaleAndZero.at(op, 6))


@handles("QLinearConv")
@handles("QLinearConv", domain=MICROSOFT)
def qlinear_conv(op: Operator, build: Builder) -> Tensor:
    is_last = op.flag("channels_last")
    x = channels_first(build, op.input()) if is_last else op.input()
    product = IntegerProduct(build, x, ScaleAndZero.at(op, 1), op.input(3), ScaleAndZero.at(op, 4), op)
    y = product.requantized(op.optional(8), ScaleAndZero.at(op, 6))
    return channels_last(build, y) if is_last else y


@handles("QGemm", domain=MICROSOFT)
def quantized_gemm(op: Operator, build: Builder) -> Tensor:
    a, b = transposed(build, op.input(0), op.flag("transA")), transposed(build, op.input(3), op.flag("transB"))
    scaling = ScaleAndZero(scaled(build, op.input(1), op.real("alpha", 1)), op.optional(2))
    product, bias = IntegerProduct(build, a, scaling, b, ScaleAndZero.at(op, 4)), op.optional(6)
    return product.requantized(bias, ScaleAndZero.at(op, 7)) if op.has(input=7) else product.real(bias)


@handles("MatMulIntegerToFloat", domain=MICROSOFT)
def matmul_integer_to_float(op: Operator, build: Builder) -> Tensor:
    a, b, a_scale, b_scale = op.inputs(4)
    product = IntegerProduct(build, a, ScaleAndZero(a_scale, op.optional(4)), b, ScaleAndZero(b_scale, op.optional(5)))
    return cast(build, product.real(op.optional(6)), a_scale.info.dtype)


@handles("DynamicQuantizeMatMul", domain=MICROSOFT)
def dynamic_quantize_matmul(op: Operator, build: Builder) -> Tensor:
    return dynamic_product(build, op.input(0), op.input(1), ScaleAndZero.at(op, 2), op.optional(4))


def dynamic_product(
    build: Builder, x: Tensor, weights: Tensor, scaling: ScaleAndZero, bias: Tensor | None = None
) -> Tensor:
    """Floats times quantized weights, by way of 8 bits that span the floats' range."""
    stored, scale, zero_point = quantize_dynamically(build, x)
    return IntegerProduct(build, stored, ScaleAndZero(scale, zero_point), weights, scaling).real(bias)
