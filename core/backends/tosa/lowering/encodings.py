"""How a program holds a graph's tensors, and the ways from there to numbers that TOSA computes on, and back.

TOSA has no unsigned types, so a uint8 tensor is held as int8, 128 lower. Quantized layers stay in integers where
their tensors are fixed point, and go through float32 otherwise.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ....graph import Node
from ....tensor import FLOAT16, INT8, INT16, UINT8, Array, TensorInfo
from ..program import Value, apply, cast, clip, constant

# More steps than any fixed-point type has.
SATURATING = 2**16


def held_type(info: TensorInfo) -> str:
    return "int8" if info.dtype == UINT8 else info.dtype.name


def held(stored: Array) -> Array:
    return np.asarray(stored ^ np.uint8(128)).view(INT8) if stored.dtype == UINT8 else stored


def held_constant(stored: Array) -> Value:
    data = held(stored)
    return constant(data, data.dtype.name)


def zero_points(info: TensorInfo) -> Array:
    """Real zero as it is held, shaped to broadcast against the tensor."""
    stored = info.quantization.along(info.rank)[1] if info.quantization else np.array(0)
    return np.asarray(stored - 128 * (info.dtype == UINT8))


def zero_point(info: TensorInfo) -> int:
    return int(zero_points(info).flat[0])


def entering(x: Value, info: TensorInfo) -> Value:
    """A uint8 input arrives as its own bytes, which only RESCALE can be told to read as unsigned."""
    return rescale(x, 1, "int8", output_zero=-128, input_unsigned=True) if info.dtype == UINT8 else x


def leaving(x: Value, info: TensorInfo) -> Value:
    return rescale(x, 1, "int8", input_zero=-128, output_unsigned=True) if info.dtype == UINT8 else x


def is_fixed_point(*infos: TensorInfo) -> bool:
    """Whether TOSA's integer operators take them: one scale, and 8 bits or a symmetric int16."""
    return all(
        info.quantization and not info.is_per_axis and (info.dtype.itemsize == 1 or _is_symmetric_int16(info))
        for info in infos
    )


def _is_symmetric_int16(info: TensorInfo) -> bool:
    return info.dtype == INT16 and not info.zero_point


def centred(x: Value, info: TensorInfo) -> Value:
    """Integers less their zero point, in at least 32 bits."""
    x, zero = cast(x, _wide(x.type)), zero_points(info)
    return x - zero if zero.any() else x


def decode(x: Value, info: TensorInfo) -> Value:
    """The numbers that a layer computes on: float32 for narrower real types, and int32 for narrower integers."""
    if info.quantization:
        return cast(centred(x, info), "float32") * info.quantization.along(info.rank)[0]
    return cast(x, "float32") if x.type == "float16" else centred(x, info)


def operands(node: Node, *inputs: Value) -> list[Value]:
    """As `decode`, for a layer that is one operator: that rounds only once, so it can stay in float16."""
    if all(info.dtype == FLOAT16 for info in node.input_infos) and node.output.info.dtype == FLOAT16:
        return list(inputs)
    return list(map(decode, inputs, node.input_infos))


def encode(x: Value, info: TensorInfo) -> Value:
    """Stores the result of a layer. Plain integers wrap."""
    if info.quantization:
        with np.errstate(all="ignore"):
            return round_steps(x * (1 / info.quantization.along(info.rank)[0]), info)
    stored = cast(x, held_type(info))
    return stored ^ -128 if info.dtype == UINT8 else stored


def round_steps(steps: Value, info: TensorInfo) -> Value:
    """Stores a float count of quantization steps from real zero. NaN becomes the lowest value."""
    type, zero = held_type(info), zero_points(info)
    limits = np.iinfo(type)
    inside = clip(steps, float(limits.min) - zero, float(limits.max) - zero, nan_mode="IGNORE")
    return cast(cast(inside, _wide(type)) + zero, type)


def convert(x: Value, source: TensorInfo, output: TensorInfo) -> Value:
    """The same real values in another encoding."""
    if source.encoding == output.encoding:
        return x
    if is_fixed_point(source, output):
        return requantize(x, source.scale, output, zero_point(source))
    return encode(decode(x, source), output)


def requantize(x: Value, unit: ArrayLike, output: TensorInfo, zero: int = 0) -> Value:
    """Stores integers that count in `unit`s from `zero` as fixed point. Each channel may have its own unit."""
    factors = np.minimum(np.asarray(unit, float) / output.scale, SATURATING)
    # RESCALE is undefined where a product nears the end of int32, so values that saturate anyway are cut short.
    if x.type != "int8" and np.iinfo(x.type).max * factors.max() >= 2**29:
        with np.errstate(divide="ignore"):
            limits = np.minimum(np.ceil(SATURATING / factors), 2**31 - 1)
        x = clip(cast(x, "int32"), -limits, limits)
    return rescale(x, factors, held_type(output), zero, zero_point(output))


def rescale(
    x: Value, factors: ArrayLike, type: str, input_zero: int = 0, output_zero: int = 0, **attributes: Any
) -> Value:
    """RESCALE multiplies by an integer and shifts right. It has 31 bits for that integer, or 15 for an int48 input."""
    is_wide, factors = x.type != "int48", np.ravel(factors).astype(float)
    bits = 31 if is_wide else 15
    shifts = np.minimum(bits - np.frexp(factors)[1], 62)
    shifts[factors == 0] = 62
    multipliers = np.minimum(np.rint(np.ldexp(factors, shifts)), 2**bits - 1)
    parameters = constant(multipliers, f"int{bits + 1}"), constant(shifts, "int8")
    zeros = constant([input_zero], x.type), constant([output_zero], type)
    return apply(
        "RESCALE", x, *parameters, *zeros, type=type, scale32=is_wide, per_channel=factors.size > 1, **attributes
    )


def _wide(type: str) -> str:
    return "int32" if type in ("int8", "int16") else type
