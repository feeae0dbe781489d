"""Between stored values and those that layers compute on. It mirrors core/arithmetic.py step for step."""

import numpy as np

from ....tensor import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOATS, INT32, INT64, UINT32, DType, Encoding, TensorInfo
from .kernel import KernelWriter, Value


def widen(code: KernelWriter, x: Value) -> Value:
    """The same number in at least 32 bits."""
    if x.dtype == FLOAT16:
        return code.let(FLOAT32, f"vload_{_half(code)}(0, (const private half *)&{x})")
    if x.dtype == BFLOAT16:
        return code.let(FLOAT32, f"as_{code.type(FLOAT32)}({code.convert(x, UINT32)} << 16)")
    return code.convert(x, INT32) if x.dtype.itemsize < 4 else x


def narrow(code: KernelWriter, x: Value, dtype: DType) -> Value:
    """A wide number in a storage type. Floats round to the nearest even, and integers wrap."""
    if dtype == FLOAT16:
        bits = code.let(FLOAT16, "0")
        code.line(f"vstore_{_half(code)}_rte({code.convert(x, FLOAT32)}, 0, (private half *)&{bits});")
        return bits
    if dtype == BFLOAT16:
        x = code.convert(x, FLOAT32)
        bits = code.let(UINT32, f"as_{code.type(UINT32)}({x})")
        x = code.let(UINT32, f"({x} == {x} ? {bits} + 0x7fff + ({bits} >> 16 & 1) : {bits} | 0x400000) >> 16")
    return code.convert(x, dtype)


def _half(code: KernelWriter) -> str:
    return f"half{code.lanes}" if code.lanes > 1 else "half"


def truth(code: KernelWriter, condition: str) -> Value:
    """1 or 0. In OpenCL, true is 1 for scalars but -1 for vectors."""
    return code.let(INT32, f"convert_{code.type(INT32)}({condition}) & 1")


def cast(code: KernelWriter, x: Value, dtype: DType) -> Value:
    if x.dtype == dtype:
        return x
    x = widen(code, x)
    if dtype == BOOL:
        x = truth(code, f"{x} != 0")
    elif x.dtype == FLOAT32 and dtype not in FLOATS:
        return code.let(dtype, f"convert_{code.type(dtype)}_sat({x} == {x} ? {x} : 0)")
    return narrow(code, x, dtype)


def centred(code: KernelWriter, x: Value, encoding: Encoding) -> Value:
    """A stored integer less its zero point, in a type that holds the difference."""
    wide = INT32 if x.dtype.itemsize < 4 else INT64
    return code.let(wide, f"{code.convert(x, wide)} - {code.number(scalar(encoding).zero_point, wide)}")


def decode(code: KernelWriter, x: Value, encoding: Encoding) -> Value:
    if not encoding.quantization:
        return widen(code, x)
    steps = code.convert(centred(code, x, encoding), FLOAT32)
    return code.let(FLOAT32, f"{steps} * {code.number(scalar(encoding).scale)}")


def encode(code: KernelWriter, x: Value, encoding: Encoding) -> Value:
    if not encoding.quantization:
        return narrow(code, x, encoding.dtype)
    with np.errstate(over="ignore"):
        factor = code.number(float(1 / np.float32(scalar(encoding).scale)))
    return scale_steps(code, x, factor, encoding)


def scale_steps(code: KernelWriter, x: Value, factor: Value, encoding: Encoding) -> Value:
    """Stores x * factor steps. A float counts in steps of 1."""
    steps = code.let(FLOAT32, f"{code.convert(x, FLOAT32)} * {factor}")
    return round_steps(code, steps, encoding) if encoding.quantization else narrow(code, steps, encoding.dtype)


def round_steps(code: KernelWriter, steps: Value, encoding: Encoding) -> Value:
    """Stores a count of quantization steps from real zero. NaN becomes the lowest value."""
    wide, bound = (INT32, "0x1p20f") if encoding.dtype.itemsize < 4 else (INT64, "0x1p40f")
    bounded = code.let(FLOAT32, f"{steps} > -{bound} ? ({steps} < {bound} ? {steps} : {bound}) : -{bound}")
    whole = code.convert(code.let(FLOAT32, f"rint({bounded})"), wide)
    zero_point = code.number(scalar(encoding).zero_point, wide)
    return code.let(encoding.dtype, f"convert_{code.type(encoding.dtype)}_sat({whole} + {zero_point})")


def scalar(encoding: Encoding) -> TensorInfo:
    return TensorInfo((), encoding.dtype, encoding.quantization)
