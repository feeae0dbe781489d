"""Writes one elementwise layer, from stored values to stored values."""

import numpy as np

from ....layers import (
    Activation,
    Cast,
    Comparison,
    ElementwiseBinary,
    ElementwiseUnary,
    LogicalBinary,
    Quantize,
    Select,
)
from ....tensor import INT32, Array
from ...fusion import Step
from ...views import View
from .conversions import cast, decode, encode, round_steps, scalar
from .kernel import KernelWriter, Value
from .operations import activate, divide, operate


def write_step(code: KernelWriter, step: Step, inputs: list[Value]) -> Value:
    layer, x = step.layer, inputs[0]
    if isinstance(layer, Select):
        return _select(code, *inputs)
    if isinstance(layer, Cast):
        return cast(code, x, layer.to.dtype)
    if _has_table(step):
        return _look_up(code, step.table(), x)
    real = [decode(code, value, encoding) for value, encoding in zip(inputs, step.inputs, strict=True)]
    match layer:
        case Quantize():
            return round_steps(code, divide(code, real[0], code.number(scalar(step.output).scale)), step.output)
        case Activation():
            return encode(code, activate(code, layer, real[0]), step.output)
        case ElementwiseUnary() | ElementwiseBinary() | Comparison() | LogicalBinary():
            return encode(code, operate(code, layer.operation, *real), step.output)
    return encode(code, real[0], step.output)


def _select(code: KernelWriter, condition: Value, x: Value, y: Value) -> Value:
    # The lanes of a condition must be as wide as those that it chooses from.
    mask = code.convert(condition, np.dtype(f"i{x.dtype.itemsize}"))
    return code.let(x.dtype, f"-{mask} ? {x} : {y}")


def _has_table(step: Step) -> bool:
    """A function of one narrow quantized value is looked up, as the device's own could differ in the last bit."""
    layer, source = step.layer, step.inputs[0]
    is_function = isinstance(layer, ElementwiseUnary) or (isinstance(layer, Activation) and not layer.bounds)
    return is_function and source.quantization is not None and source.dtype.itemsize <= 2


def _look_up(code: KernelWriter, table: Array, x: Value) -> Value:
    entries, patterns = (
        code.pointer(View.constant(table)),
        code.let(INT32, f"{code.convert(x, INT32)} & {len(table) - 1}"),
    )
    return code.broadcast(table.dtype, ", ".join(f"{entries}[{pattern}]" for pattern in code.parts(patterns)))
