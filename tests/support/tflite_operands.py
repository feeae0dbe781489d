"""A way to write down one use of an operator for all types at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from armnn.core.arithmetic import quantize
from armnn.core.tensor import STORAGE_TYPES, Encoding, TensorInfo
from support.graphs import quantized
from support.tflite_models import Subgraph, constant, packed, tensor

QUANTIZED = ("qint8", "quint8", "qint16")
PLAIN = tuple(dtype.name for dtype in STORAGE_TYPES)
TYPES = (*PLAIN, *QUANTIZED)
NARROW = ("int8", "uint8", "int16")
"""Without a scale, these mean nothing to a kernel that rescales."""


def covering(name, low, high):
    """The encoding that a converter would give values in this range."""
    if name not in QUANTIZED:
        return Encoding(np.dtype(name))
    if name == "qint16":
        return quantized(np.int16, max(-low, high) / 32767)
    low, high, dtype = min(low, 0), max(high, 0), np.dtype(name[1:])
    return quantized(dtype, (high - low) / 255, np.iinfo(dtype).min + round(-255 * low / (high - low)))


@dataclass(frozen=True)
class Operand:
    """Random values from `low` to `high`, or 10 times as far for integers of the type that is being tested.

    `type` is None for that type. Else it is a name, an encoding, or a function from the name of that type and the
    earlier operands' encodings to either.
    """

    shape: tuple[int, ...] = ()
    low: float = -3
    high: float = 3
    type: str | Encoding | Callable | None = None
    role: str = "input"
    value: object = None

    def encoding(self, tested, earlier):
        chosen = self.type(tested, earlier) if callable(self.type) else self.type or tested
        return chosen if isinstance(chosen, Encoding) else covering(chosen, self.low, self.high)

    def draw(self, rng, encoding):
        values = rng.uniform(self.low, self.high, self.shape) if self.value is None else np.array(self.value)
        if encoding.quantization:
            return quantize(values, TensorInfo(values.shape, encoding.dtype, encoding.quantization))
        if self.value is None:
            if encoding.dtype.kind in "iu":
                values = np.rint(values * (1 if self.type else 10))
                values = np.abs(values) if encoding.dtype.kind == "u" else values
            elif encoding.dtype.kind == "b":
                values = values > (self.low + self.high) / 2
            elif encoding.dtype.kind == "c":
                values = values + 1j * rng.uniform(self.low, self.high, self.shape)
        return np.asarray(values).astype(encoding.dtype)


def fed(*shape, **details):
    return Operand(shape, **details)


def fixed(*shape, **details):
    return Operand(shape, role="constant", **details)


def state(*shape, **details):
    return Operand(shape, role="state", **details)


def exactly(value, role="constant", **details):
    return Operand(np.shape(value), role=role, value=value, **details)


def indices(*shape, below, low=0, type="int32"):
    return fed(*shape, low=low - 0.49, high=below - 0.51, type=type)


def span(low, high=None):
    """An output of the type that is being tested, with a range of its own."""
    return Operand(low=-low, high=low) if high is None else Operand(low=low, high=high)


def weights(*shape, axis=None, limit=0.5, type=None):
    """With an axis, signed weights have a scale for each channel."""

    def encoding(tested, earlier):
        if (type or tested) not in ("qint8", "qint16"):
            return covering(type or tested, -limit, 1.2 * limit)
        return quantized(np.int8, limit / 127 * (1 if axis is None else np.linspace(1, 2, shape[axis])), 0, axis)

    return fixed(*shape, low=-limit, high=limit, type=encoding)


def bias(size, wide=np.int64):
    """In units of the product of the two operands before it; `wide` is its type beside 16 bits."""

    def encoding(tested, earlier):
        if tested not in QUANTIZED:
            return tested
        first, second = (np.array(each.quantization.scales) for each in earlier[-2:])
        return quantized(wide if tested == "qint16" else np.int32, first * second, 0, 0)

    return fixed(size, low=-1, high=1, type=encoding)


@dataclass(frozen=True)
class Case:
    """One operator. It is tried in all of `types`, and LiteRT must take at least those that it `needs`.

    An operand that is no Operand is None, or the value of a constant. `gives` is an output, or a list of them: an
    Operand, or just its type. A quantized output may be `steps` from LiteRT's, or `fine_steps` with 16 bits.
    """

    kind: str
    operands: tuple
    options: object = None
    gives: object = None
    types: tuple[str, ...] = TYPES
    needs: tuple[str, ...] = ("float32",)
    steps: int = 0
    fine_steps: int = 0
    tolerance: float = 1e-5
    intermediates: tuple[Encoding, ...] = ()
    kernels: str = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"

    def only(self, *types):
        return replace(self, types=types, needs=types)

    def without(self, *types):
        kept, needed = (tuple(name for name in names if name not in types) for names in (self.types, self.needs))
        return replace(self, types=kept, needs=needed)

    def built(self, tested, rng):
        """The file in one type, and the inputs for three runs."""
        graph, inputs, encodings, feeds = Subgraph(), [], [], []
        for operand in self.operands:
            if isinstance(operand, Operand):
                encodings.append(encoding := operand.encoding(tested, encodings))
                if operand.role == "constant":
                    inputs.append(constant(operand.draw(rng, encoding), encoding))
                    continue
                inputs.append(tensor(operand.shape, encoding, isVariable=operand.role == "state"))
                if operand.role == "input":
                    graph.inputs.append(inputs[-1])
                    feeds.append((operand, encoding))
            else:
                inputs.append(operand)
        gives = self.gives if isinstance(self.gives, list) else [self.gives]
        outputs = [output if isinstance(output, Operand) else Operand(type=output) for output in gives]
        into = [tensor(output.shape, output.encoding(tested, encodings)) for output in outputs]
        inner = [tensor((0,), encoding) for encoding in self.intermediates]
        graph.add(self.kind, *inputs, options=self.options, into=into, intermediates=inner)
        return packed(graph), [[operand.draw(rng, encoding) for operand, encoding in feeds] for _ in range(3)]


def moves(kind, *operands, **details):
    """An operator that computes no new value, and so is exact in any type."""
    return Case(kind, operands, **details)


def computes(kind, *operands, **details):
    """An operator that rescales what is quantized."""
    defaults = {"needs": ("float32", *QUANTIZED), "steps": 1, "fine_steps": 1}
    return Case(kind, operands, **defaults | details).without(*NARROW)
