"""Steps that the handlers of several families share."""

import math

import numpy as np

from ...core.errors import LayerError, UnsupportedError
from ...core.graph import Tensor
from ...core.layer import Layer
from ...core.layers import Activation, ActivationFunction, BinaryOperation, Builder, Cast, ComparisonOperation, Pad
from ...core.sizes import is_open
from ...core.tensor import FLOAT32, INT32, Encoding, Shape
from .schema import names_of, tflite

Fused = tflite.ActivationFunctionType

MAX_GENERATED_SIZE = 2**27
"""The most values in a constant that is not in the file but made while loading."""

CLAMPS = {Fused.RELU: (0.0, np.inf), Fused.RELU_N1_TO_1: (-1.0, 1.0), Fused.RELU6: (0.0, 6.0)}


def activated(build: Builder, x: Tensor, function: int) -> Tensor:
    """Applies one of the schema's fused activation functions."""
    if function == Fused.NONE:
        return x
    if function == Fused.TANH:
        return build.add(Activation(ActivationFunction.TANH), x)
    if function not in CLAMPS:
        raise UnsupportedError(f"the fused activation {names_of(Fused).get(function, function)} is not supported")
    low, high = CLAMPS[function]
    if x.info.is_real:
        return build.add(Activation.clamp(low, high), x)
    x = build.binary(BinaryOperation.MAXIMUM, x, low if x.info.dtype.kind == "i" else 0)
    return x if high == np.inf else build.binary(BinaryOperation.MINIMUM, x, high)


def fused(build: Builder, layer: Layer, inputs: list[Tensor], function: int, into: Encoding) -> Tensor:
    """A layer and its activation. A clamp may follow the output's rounding, but any other function precedes it."""
    unrounded = Encoding(FLOAT32) if function == Fused.TANH and into.quantization else into
    return build.convert(activated(build, build.add(layer, *inputs, into=unrounded), function), into)


def relabelled(build: Builder, x: Tensor, encoding: Encoding) -> Tensor:
    """The same stored values, whatever they stood for."""
    return x if x.info.encoding == encoding else build.add(Cast(encoding), x)


def plain(build: Builder, x: Tensor) -> Tensor:
    """The stored values, without their quantization."""
    return relabelled(build, x, Encoding(x.info.dtype))


def real(build: Builder, x: Tensor) -> Tensor:
    """Quantized values as floats, for an operator that takes several steps and should round only once."""
    return build.convert(x, Encoding(FLOAT32)) if x.info.quantization else x


def spread(build: Builder, x: Tensor, steps: Shape, fill: float) -> Tensor:
    """The elements so many steps apart along each axis, with a stored value between them."""
    if len(steps) != x.info.rank or min(steps, default=1) < 1:
        raise LayerError(f"the elements of {list(x.shape)} cannot be put {list(steps)} steps apart")
    for axis, (size, step) in enumerate(zip(x.shape, steps, strict=True)):
        if step > 1 and size > 1:
            before, after = x.shape[:axis], x.shape[axis + 1 :]
            rows = build.reshape(x, (math.prod(before) * size, 1, math.prod(after)))
            x = build.reshape(
                build.add(Pad(((0, 0), (0, step - 1), (0, 0)), fill), rows), (*before, size * step, *after)
            )
            x = build.slice(x, {axis: slice((size - 1) * step + 1)})
    return x


def zeros(build: Builder, shape: Shape, encoding: Encoding) -> Tensor:
    """Real zero throughout, which takes no memory until it is needed."""
    zero_point = encoding.quantization.zero_points[0] if encoding.quantization else 0
    return build.broadcast_to(
        Tensor.constant(np.array(zero_point).astype(encoding.dtype), encoding.quantization), shape
    )


def check_generated(size: float) -> None:
    if not 0 <= size <= MAX_GENERATED_SIZE:
        raise LayerError(f"it would make {size} values, but the limit is {MAX_GENERATED_SIZE}")


def scalar(index: int) -> Tensor:
    return Tensor.constant(np.array(index, INT32))


def counting(size: int, trailing: int = 0) -> Tensor:
    """The indices of an axis, shaped to broadcast over the `trailing` axes that follow it."""
    check_generated(size)
    if is_open(size):
        return Builder().reshape(Builder().positions(size, INT32), (size, *[1] * trailing))
    return Tensor.constant(np.arange(size, dtype=INT32).reshape(size, *[1] * trailing))


def as_index(build: Builder, x: Tensor) -> Tensor:
    """Integers of any width, in the type that `counting` gives."""
    if not x.info.is_plain_integer:
        raise LayerError(f"indices must be plain integers, not {x.info.encoding}")
    if x.info.dtype.itemsize > INT32.itemsize:  # A far index must stay out of range, not wrap.
        x = build.clamp(x, np.iinfo(INT32).min * (x.info.dtype.kind == "i"), np.iinfo(INT32).max)
    return build.convert(x, Encoding(INT32))


def equal(build: Builder, x: Tensor, y: Tensor) -> Tensor:
    return build.compare(ComparisonOperation.EQUAL, x, y)
