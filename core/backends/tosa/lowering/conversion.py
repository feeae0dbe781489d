"""Changes of type and of quantization."""

from ....graph import Node
from ....layers import Cast, Dequantize, Quantize
from ....tensor import BOOL, UINT8, TensorInfo
from ..program import Value, apply, cast, select
from .driver import lowers
from .encodings import convert, decode, encode, held_type


@lowers(Quantize, Dequantize)
def change_encoding(layer: Quantize | Dequantize, node: Node, x: Value) -> Value:
    return convert(x, node.inputs[0].info, node.output.info)


@lowers(Cast)
def change_type(layer: Cast, node: Node, x: Value) -> Value:
    source, output = (TensorInfo(x.shape, tensor.info.dtype) for tensor in (node.inputs[0], node.output))
    if source == output:
        return x
    x = decode(x, source)
    if output.dtype == BOOL:
        return ~x.equals(0)
    if x.is_float and not output.is_float:
        # CAST saturates as the layer does, but it rounds, and leaves NaN open.
        whole = select(x < 0, apply("CEIL", x), select(x > 0, apply("FLOOR", x), 0))
        return cast(whole - 128 if output.dtype == UINT8 else whole, held_type(output))
    if x.type == "int64" and output.is_float:
        return encode(_float_of_int64(x), output)
    return encode(cast(x, "int32") if x.type in ("bool", "int64") else x, output)


def _float_of_int64(x: Value) -> Value:
    """CAST takes int64 only as far as int32, so the halves go apart. The lower has a sign, which the upper makes up."""
    lower, upper = (cast(cast(half, "int32"), "float32") for half in (x, x >> 32))
    return select(lower < 0, upper + 1, upper) * 2**32 + lower
