"""What the TOSA specification allows each operator, as data.

These are its tables at level 8K, for the integer and floating-point profiles of version 1.0 with EXT-INT16, and
EXT-INT64 from the draft of 1.1. Operators that no layer is lowered to are left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

MAX_RANK = 6
MAX_KERNEL = 8192
MAX_STRIDE = 8192
MAX_SCALE = 256
MAX_TENSOR_LIST = 64
MAX_TENSOR_BYTES = 2**31 - 1
MAX_IMAGE_SIDE = 16383
MAX_NUMERATOR = 2048

ANY_RANK = range(MAX_RANK + 1)
WITH_AXES = range(1, MAX_RANK + 1)

BOOL = ("bool",)
FLOATS = ("float16", "float32")
NARROW = ("int8", "int16", *FLOATS)
WIDE = ("int32", "int64", *FLOATS)
INTEGERS = ("int8", "int16", "int32", "int64")
NUMBERS = (*INTEGERS, *FLOATS)
STORED = (*BOOL, *NUMBERS)
SUMS = ("int32", "int48", *FLOATS)


@dataclass(frozen=True)
class Operand:
    name: str
    types: Sequence[str]
    """A column of the operator's table of types. With one entry, that holds in every row."""
    ranks: Sequence[int] = ANY_RANK


@dataclass(frozen=True)
class Limit:
    """`holds` takes the operation's attributes and operands by name. A shape operand is given as its list."""

    name: str
    allowed: str
    holds: Callable[[Any], bool]


@dataclass(frozen=True)
class Operator:
    inputs: Sequence[Operand]
    output: Operand
    attributes: Sequence[str] = ()
    """In the order of the flatbuffer's fields."""
    limits: Sequence[Limit] = ()


def _between(name: str, low: int, high: int) -> Limit:
    return Limit(name, f"{low} to {high}", lambda op: all(low <= value <= high for value in getattr(op, name)))


def _zero_point(name: str) -> Limit:
    def holds(op: Any) -> bool:
        zero_point = getattr(op, name)
        return zero_point.type == "int8" or not zero_point.data.any()

    return Limit(name, "0, for all types but int8", holds)


def _shapes(*names: str) -> list[Operand]:
    return [Operand(name, ["shape"], [1]) for name in names]


def _map(
    names: str, types: Sequence[str], *attributes: str, to: Sequence[str] = (), ranks: Sequence[int] = ANY_RANK
) -> Operator:
    """An operator whose inputs are alike, and whose output is like them unless it has types `to`."""
    inputs = [Operand(name, types, ranks) for name in names.split()]
    return Operator(inputs, Operand("output", to or types, ranks), attributes)


def _move(*operands: Operand, ranks: Sequence[int] = WITH_AXES) -> Operator:
    return Operator([Operand("input1", STORED, ranks), *operands], Operand("output", STORED, ranks))


def _convolution(rank: int, window: slice, geometry: Sequence[str], *limits: Limit) -> Operator:
    def fits(op: Any) -> bool:
        taps = op.weight.shape[window]
        gaps = getattr(op, "dilation", [1] * len(taps))
        return all(size * gap <= MAX_KERNEL for size, gap in zip(taps, gaps, strict=True))

    weights = ("int8", "int8", *FLOATS)
    inputs = [Operand("input", NARROW, [rank]), Operand("weight", weights, [rank]), Operand("bias", SUMS, [1])]
    inputs += [Operand("input_zp", NARROW, [1]), Operand("weight_zp", weights, [1])]
    limits += (_STRIDE, _zero_point("input_zp"), _zero_point("weight_zp"))
    limits += (Limit("weight", f"a dilated window of up to {MAX_KERNEL}", fits),)
    return Operator(inputs, Operand("output", SUMS, [rank]), (*geometry, "local_bound", "acc_type"), limits)


def _pooling(zero_points: Sequence[str], last_attribute: str) -> Operator:
    inputs = [Operand("input", NARROW, [4]), *(Operand(name, NARROW, [1]) for name in zero_points)]
    pad = Limit("pad", "less than the kernel", lambda op: all(p < op.kernel[i // 2] for i, p in enumerate(op.pad)))
    limits = (_between("kernel", 1, MAX_KERNEL), _STRIDE, pad)
    return Operator(inputs, Operand("output", NARROW, [4]), ("kernel", "stride", "pad", last_attribute), limits)


def _by_numerator(name: str, allowed: str, holds: Callable[[int, int], bool]) -> Limit:
    return Limit(name, allowed, lambda op: all(map(holds, getattr(op, name), op.scale[::2])))


def _image(name: str) -> Limit:
    return Limit(
        name, f"sides of up to {MAX_IMAGE_SIDE}", lambda op: max(getattr(op, name).shape[1:3]) <= MAX_IMAGE_SIDE
    )


_STRIDE = _between("stride", 1, MAX_STRIDE)
_PAD = _between("pad", 0, MAX_KERNEL)
_GEOMETRY = ("pad", "stride", "dilation")
_OUT_PAD = Limit(
    "out_pad",
    f"a crop smaller than the window, or a border of up to {MAX_KERNEL}",
    lambda op: all(-op.weight.shape[1 + i // 2] < pad <= MAX_KERNEL for i, pad in enumerate(op.out_pad)),
)
_RESIZE = (
    _image("input"),
    _image("output"),
    Limit("scale", f"numerators of up to {MAX_NUMERATOR}", lambda op: max(op.scale[::2]) <= MAX_NUMERATOR),
    Limit(
        "scale",
        f"ratios above 1/16 and up to {MAX_SCALE}",
        lambda op: all(1 / 16 < n / d <= MAX_SCALE for n, d in (op.scale[:2], op.scale[2:])),
    ),
    _by_numerator("offset", "-1 to under 16 pixels", lambda offset, n: -n <= offset < 16 * n),
    _by_numerator("border", "-16 to under 1 pixel", lambda border, n: -16 * n <= border < n),
)
_CASTS = {
    "bool": INTEGERS,
    "int8": ("bool", "int16", "int32", *FLOATS),
    "int16": ("bool", "int8", "int32", *FLOATS),
    "int32": ("bool", "int8", "int16", "int64", *FLOATS),
    "int64": ("bool", "int32"),
    "float16": ("int8", "int16", "int32", "float32"),
    "float32": ("int8", "int16", "int32", "float16"),
}
_RESCALE_FROM = [source for source in ("int8", "int16", "int32", "int48") for _ in range(3)]
_RESCALE_TO = ("int8", "int16", "int32") * 4

OPERATORS = {
    "CONV2D": _convolution(4, slice(1, 3), _GEOMETRY, _PAD),
    "CONV3D": _convolution(5, slice(1, 4), _GEOMETRY, _PAD),
    "DEPTHWISE_CONV2D": _convolution(4, slice(0, 2), _GEOMETRY, _PAD),
    "TRANSPOSE_CONV2D": _convolution(4, slice(1, 3), ("out_pad", "stride"), _OUT_PAD),
    "MATMUL": Operator(
        [
            Operand("A", NARROW, [3]),
            Operand("B", NARROW, [3]),
            Operand("A_zp", NARROW, [1]),
            Operand("B_zp", NARROW, [1]),
        ],
        Operand("output", SUMS, [3]),
        limits=(_zero_point("A_zp"), _zero_point("B_zp")),
    ),
    "AVG_POOL2D": _pooling(("input_zp", "output_zp"), "acc_type"),
    "MAX_POOL2D": _pooling((), "nan_mode"),
    "ARGMAX": Operator(
        [Operand("input", (*NARROW, "int32", "int64"), WITH_AXES)],
        Operand("output", ("int32",) * 4 + ("int64",) * 2, range(MAX_RANK)),
        ("axis", "nan_mode"),
    ),
    "CLAMP": _map("input", NARROW, "min_val", "max_val", "nan_mode"),
    **dict.fromkeys(("ERF", "SIGMOID", "TANH"), _map("input", FLOATS)),
    **dict.fromkeys(("CEIL", "COS", "EXP", "FLOOR", "LOG", "RECIPROCAL", "RSQRT", "SIN"), _map("input1", FLOATS)),
    "ABS": _map("input1", WIDE),
    "BITWISE_NOT": _map("input1", INTEGERS),
    "LOGICAL_NOT": _map("input1", BOOL),
    "NEGATE": Operator(
        [Operand("input1", NUMBERS), Operand("input1_zp", NUMBERS, [1]), Operand("output_zp", NUMBERS, [1])],
        Operand("output", NUMBERS),
    ),
    "TABLE": Operator(
        [Operand("input1", ("int8", "int16")), Operand("table", ("int8", "int16"), [1])],
        Operand("output", ("int8", "int32")),
    ),
    **dict.fromkeys(("ADD", "SUB"), _map("input1 input2", WIDE)),
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), _map("input1 input2", WIDE, "nan_mode")),
    "MUL": Operator(
        [Operand("input1", NUMBERS), Operand("input2", NUMBERS), Operand("shift", ["int8"], [1])],
        Operand("output", ("int32", "int32", *WIDE)),
    ),
    "INTDIV": _map("input1 input2", ("int32", "int64")),
    "ARITHMETIC_RIGHT_SHIFT": _map("input1 input2", INTEGERS, "round"),
    **dict.fromkeys(
        ("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR", "LOGICAL_LEFT_SHIFT"), _map("input1 input2", INTEGERS)
    ),
    **dict.fromkeys(("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_XOR"), _map("input1 input2", BOOL)),
    **dict.fromkeys(("EQUAL", "GREATER", "GREATER_EQUAL"), _map("input1 input2", WIDE, to=BOOL)),
    "SELECT": Operator(
        [Operand("input1", BOOL), Operand("input2", STORED), Operand("input3", STORED)], Operand("output", STORED)
    ),
    **dict.fromkeys(("REDUCE_ALL", "REDUCE_ANY"), _map("input", BOOL, "axis", ranks=WITH_AXES)),
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_MIN"), _map("input", NUMBERS, "axis", "nan_mode", ranks=WITH_AXES)),
    "REDUCE_PRODUCT": _map("input", FLOATS, "axis", ranks=WITH_AXES),
    "REDUCE_SUM": _map("input", WIDE, "axis", ranks=WITH_AXES),
    "CONCAT": _map(" ".join(f"input1[{i}]" for i in range(MAX_TENSOR_LIST)), STORED, "axis", ranks=WITH_AXES),
    "PAD": _move(*_shapes("padding"), Operand("pad_const", STORED, [1])),
    "RESHAPE": _move(*_shapes("shape"), ranks=ANY_RANK),
    "REVERSE": _map("input1", STORED, "axis", ranks=WITH_AXES),
    "SLICE": _move(*_shapes("start", "size")),
    "TILE": _move(*_shapes("multiples")),
    "TRANSPOSE": _map("input1", STORED, "perms", ranks=WITH_AXES),
    "GATHER": Operator(
        [Operand("values", NUMBERS, [3]), Operand("indices", [t if t == "int64" else "int32" for t in NUMBERS], [2])],
        Operand("output", NUMBERS, [3]),
    ),
    "RESIZE": Operator(
        [Operand("input", (*NARROW, "int8", "int16"), [4]), *_shapes("scale", "offset", "border")],
        Operand("output", (*NARROW, "int32", "int48"), [4]),
        ("mode",),
        _RESIZE,
    ),
    "CAST": _map(
        "input",
        [source for source, targets in _CASTS.items() for _ in targets],
        to=[target for targets in _CASTS.values() for target in targets],
    ),
    "RESCALE": Operator(
        [
            Operand("input", _RESCALE_FROM),
            Operand("multiplier", ["int32"] * 9 + ["int16"] * 3, [1]),
            Operand("shift", ["int8"], [1]),
            Operand("input_zp", _RESCALE_FROM, [1]),
            Operand("output_zp", _RESCALE_TO, [1]),
        ],
        Operand("output", _RESCALE_TO),
        ("scale32", "rounding_mode", "per_channel", "input_unsigned", "output_unsigned"),
    ),
    "IDENTITY": _map("input1", STORED),
    "CONST": Operator([], Operand("output", (*STORED, "int48"))),
    "CONST_SHAPE": Operator([], Operand("output", ["shape"], [1])),
}

DEFAULTS = {
    "nan_mode": "PROPAGATE",
    "rounding_mode": "SINGLE_ROUND",
    "local_bound": False,
    "input_unsigned": False,
    "output_unsigned": False,
}
