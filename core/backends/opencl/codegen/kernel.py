"""Writes the source of one kernel.

Only shapes and types go into the text. Offsets, scales and a model's other numbers are arguments, so layers of
one shape share a kernel, and no name or other text from a model gets near the compiler.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ....tensor import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INTEGERS, Array, DType, Shape
from ...views import Buffer, View
from ..device import Device

TYPE_NAMES = {
    **dict(zip(INTEGERS, ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"), strict=True)),
    BOOL: "uchar",
    # 16-bit floats are held as their bits, which every device can move and convert.
    BFLOAT16: "ushort",
    FLOAT16: "ushort",
    FLOAT32: "float",
    FLOAT64: "double",
}


@dataclass(frozen=True)
class Value:
    """A vector with the kernel's number of lanes. As text, it is the name of its variable."""

    name: str
    dtype: DType

    def __str__(self) -> str:
        return self.name


class KernelWriter:
    """Values are vectors along a tensor's last axis. Positions are plain text: scalar expressions of type int.

    `at` always means the position of a vector's first element, counted through a view's shape in row-major order.
    """

    def __init__(self, device: Device, run: int) -> None:
        """`run` is how many elements follow each other evenly in all operands; no vector leaves its run."""
        self.device, self.run = device, run
        self.lanes = min(device.vector_lanes, power_of_two_within(run))
        self.arguments: list[Buffer | Array] = []
        self._parameters: list[str] = []
        self._pointers: dict[View, str] = {}
        self._lines: list[str] = []
        self._depth = 1

    @property
    def source(self) -> str:
        """All that follows the kernel's name."""
        return f"({', '.join(self._parameters)}) {{\n" + "".join(self._lines) + "}\n"

    def line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text + "\n")

    @contextmanager
    def block(self, header: str = "") -> Iterator[None]:
        self.line(f"{header} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    @contextmanager
    def loop(self, end: int | str, start: int | str = 0, unrolled: bool = False) -> Iterator[str]:
        if unrolled:
            self.line("#pragma unroll")
        counter = f"i{len(self._lines)}"
        with self.block(f"for (int {counter} = {start}; {counter} < {end}; {counter}++)"):
            yield counter

    def type(self, dtype: DType) -> str:
        return TYPE_NAMES[dtype] + (str(self.lanes) if self.lanes > 1 else "")

    def declare(self, type_name: str, expression: str) -> str:
        name = f"v{len(self._lines)}"
        self.line(f"{type_name} {name} = {expression};")
        return name

    def index(self, expression: str) -> str:
        return self.declare("int", expression)

    def address(self, dtype: DType, expression: str) -> str:
        return self.declare(f"global {TYPE_NAMES[dtype]} *", expression)

    def let(self, dtype: DType, expression: str) -> Value:
        return Value(self.declare(self.type(dtype), expression), dtype)

    def convert(self, x: Value, dtype: DType) -> Value:
        """As C converts."""
        return x if x.dtype == dtype else self.let(dtype, f"convert_{self.type(dtype)}({x})")

    def broadcast(self, dtype: DType, scalar: str) -> Value:
        return self.let(dtype, f"({self.type(dtype)})({scalar})")

    def number(self, value: float, dtype: DType = FLOAT32) -> Value:
        with np.errstate(over="ignore"):
            return self.broadcast(dtype, self._parameter(TYPE_NAMES[dtype], np.array(value).astype(dtype)))

    def pointer(self, view: View) -> str:
        """The address of a view's first element."""
        if view not in self._pointers:
            buffer = self._parameter(f"global {TYPE_NAMES[view.dtype]} *", view.buffer)
            self._pointers[view] = f"({buffer} + {self._parameter('int', np.array(view.offset, INT32))})"
        return self._pointers[view]

    def load(self, view: View, at: str) -> Value:
        return self.read(view.dtype, f"{self.pointer(view)} + {locate(view, at)}", innermost(view)[1])

    def read(self, dtype: DType, address: str, stride: int = 1) -> Value:
        """The vector at an address, whose lanes lie `stride` elements apart."""
        if self.lanes == 1 or stride == 0:
            return self.broadcast(dtype, f"*({address})")
        if stride == 1:
            return self.let(dtype, f"vload{self.lanes}(0, {address})")
        first = self.address(dtype, address)
        return self.broadcast(dtype, ", ".join(f"{first}[{lane * stride}]" for lane in range(self.lanes)))

    def store(self, view: View, at: str, x: Value) -> None:
        address, (_, stride) = f"{self.pointer(view)} + {locate(view, at)}", innermost(view)
        if self.lanes > 1 and stride == 1:
            self.line(f"vstore{self.lanes}({x}, 0, {address});")
        else:
            first = self.address(x.dtype, address)
            self.line(" ".join(f"{first}[{lane * stride}] = {part};" for lane, part in enumerate(self.parts(x))))

    def parts(self, x: Value) -> list[str]:
        """Each lane on its own."""
        return [f"{x}.s{lane:x}" for lane in range(self.lanes)] if self.lanes > 1 else [x.name]

    def coordinates(self, position: str, shape: Shape) -> list[str]:
        """A position in a row-major shape, axis by axis."""
        return [self.index(_coordinate(position, shape, axis)) for axis in range(len(shape))]

    def tile_start(self, tile: str, width: int, extent: int) -> str:
        """The last tile moves back to end at the edge, so that no kernel has a remainder to handle.

        Where it overlaps the one before, both store the same values.
        """
        return self.index(f"min({tile} * {width}, {extent - width})" if extent % width else f"{tile} * {width}")

    def _parameter(self, type_name: str, argument: Buffer | Array) -> str:
        name = f"p{len(self.arguments)}"
        self._parameters.append(f"{type_name} {name}")
        self.arguments.append(argument)
        return name


def power_of_two_within(limit: int) -> int:
    return 1 << max(1, limit).bit_length() - 1


def tile_count(extent: int, width: int) -> int:
    return -(-extent // width)


def locate(view: View, at: str) -> str:
    """How many elements after the view's first this one is stored."""
    axes = _merged_axes(view)
    shape = tuple(size for size, _ in axes)
    terms = [f"{_coordinate(at, shape, axis)} * {stride}" for axis, (_, stride) in enumerate(axes) if stride]
    return f"({' + '.join(terms) or 0})"


def innermost(view: View) -> tuple[int, int]:
    """The length and the stride of a view's runs: the longest stretches of evenly spaced elements."""
    return _merged_axes(view)[-1]


def _merged_axes(view: View) -> list[tuple[int, int]]:
    """Sizes and strides of the fewest axes, but at least one, that give the same elements."""
    axes: list[tuple[int, int]] = []
    for size, stride in zip(view.shape, view.strides, strict=True):
        if size > 1:
            continues = axes and axes[-1][1] == size * stride
            axes.append((axes.pop()[0] * size if continues else size, stride))
    return axes or [(1, 0)]


def _coordinate(position: str, shape: Shape, axis: int) -> str:
    inner = math.prod(shape[axis + 1 :])
    # Unsigned division by a constant is the cheaper one.
    quotient = f"(uint)({position})" + (f" / {inner}" if inner > 1 else "")
    return f"(int)({quotient} % {shape[axis]})" if axis else f"(int)({quotient})"
