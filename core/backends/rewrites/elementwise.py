"""Elementwise layers in the forms that kernels take."""

from ...graph import Node, Tensor
from ...layers import BinaryOperation, Cast, Dequantize, ElementwiseBinary, Quantize, UnaryOperation
from ...optimizer.driver import Replacement, Rewriter, rewrite
from ...optimizer.folding import value_of
from ...sizes import same
from ...tensor import FLOAT32, Encoding, Quantization
from .encodings import centred


@rewrite(ElementwiseBinary)
def square_by_multiplying(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    x, exponent = node.inputs
    is_square = layer.operation is BinaryOperation.POWER and exponent.is_static and exponent.info.is_float
    if not is_square or not same(x.shape, node.output.shape) or (value_of(exponent) != 2).any():
        return None
    return build.add(ElementwiseBinary(BinaryOperation.MUL), x, x, into=node.output.info.encoding)


@rewrite(Quantize, Dequantize)
def spell_out_scales_per_axis(layer: Quantize | Dequantize, node: Node, build: Rewriter) -> Replacement:
    """Kernels hold one scale in their code; several become an operand."""
    (x,), output = node.inputs, node.output.info
    if x.info.quantization and x.info.is_per_axis:
        scales, _ = x.info.quantization.along(x.info.rank)
        real = build.binary(BinaryOperation.MUL, centred(build, x, FLOAT32), Tensor.constant(scales))
        return build.convert(real, output.encoding)
    if not (output.quantization and output.is_per_axis):
        return None
    scales, zero_points = output.quantization.along(output.rank)
    steps = build.binary(BinaryOperation.DIV, build.convert(x, Encoding(FLOAT32)), Tensor.constant(scales))
    moved = build.binary(
        BinaryOperation.ADD, build.unary(UnaryOperation.ROUND, steps), Tensor.constant(zero_points.astype(FLOAT32))
    )
    return build.add(Cast(output.encoding), build.convert(moved, Encoding(output.dtype, Quantization.of(1))))


REWRITES = (square_by_multiplying, spell_out_scales_per_axis)
