"""StableHLO's general pooling, which converters make of 3-D and dilated pools and of running sums."""

import functools
from collections.abc import Callable
from typing import TypeAlias

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import BinaryOperation, Builder, LogicalBinary, LogicalOperation
from ....core.tensor import BOOL, Shape
from ..lowering import plain, zeros
from ..operator import Operator, handles
from ..schema import listed, names_of, tflite
from .movement import padded_by

Combine: TypeAlias = Callable[[Tensor, Tensor], Tensor]

MAX_DIRECT_TAPS = 8

_ON_BOOLEANS = {
    **dict.fromkeys(("STABLEHLO_AND", "LOGICAL_AND", "ALL"), LogicalOperation.AND),
    **dict.fromkeys(("STABLEHLO_OR", "LOGICAL_OR", "ANY"), LogicalOperation.OR),
}
_ON_NUMBERS = {
    **dict.fromkeys(("STABLEHLO_ADD", "ADD"), BinaryOperation.ADD),
    **dict.fromkeys(("STABLEHLO_MULTIPLY", "MUL"), BinaryOperation.MUL),
    **dict.fromkeys(("STABLEHLO_MAXIMUM", "MAXIMUM"), BinaryOperation.MAXIMUM),
    **dict.fromkeys(("STABLEHLO_MINIMUM", "MINIMUM"), BinaryOperation.MINIMUM),
}


@handles("STABLEHLO_REDUCE_WINDOW")
def stablehlo_reduce_window(op: Operator, build: Builder) -> Tensor:
    options = op.options(tflite.StablehloReduceWindowOptions)
    body = op.scope.model.subgraph(options.body_subgraph_index)
    ones = (1,) * op.input(0).info.rank
    padding = listed(options.padding) or (0, 0) * len(ones)
    x = plain(build, padded_by(op, build, listed(options.base_dilations) or ones, padding[::2], padding[1::2]))
    geometry = (options.window_dimensions, options.window_strides, options.window_dilations)
    kind = " and ".join(operator.kind for operator in body.operators)
    return _reduced(op, build, x, kind, *(listed(sizes) or ones for sizes in geometry))


@handles("REDUCE_WINDOW")
def reduce_window(op: Operator, build: Builder) -> Tensor:
    function = op.options(tflite.ReduceWindowOptions).reduce_function
    kind = names_of(tflite.ReduceWindowFunction).get(function, f"number {function}")
    geometry = (tuple(op.integers(place, role)) for place, role in enumerate(("window", "stride", "dilation"), 2))
    return _reduced(op, build, plain(build, op.input(0)), kind, *geometry)


def _reduced(op: Operator, build: Builder, x: Tensor, kind: str, window: Shape, stride: Shape, gaps: Shape) -> Tensor:
    """A window is reduced one axis after another, and then combined with the initial value."""
    if any(len(sizes) != x.info.rank or min(sizes, default=1) < 1 for sizes in (window, stride, gaps)):
        found = f"a window of {list(window)} at stride {list(stride)} and dilation {list(gaps)}"
        raise LayerError(f"{found} cannot slide over {list(x.shape)}")
    combine = _combination(build, kind, x)
    axes = list(zip(window, stride, gaps, strict=True))
    counts = tuple(_positions(size, *axis) for size, axis in zip(x.shape, axes, strict=True))
    if 0 in counts:
        return zeros(build, counts, x.info.encoding)
    for axis, geometry in enumerate(axes):
        x = _along(build, combine, x, axis, counts[axis], *geometry)
    return combine(x, build.reshape(plain(build, op.input(1)), ()))


def _positions(size: int, taps: int, step: int, gap: int) -> int:
    return max(0, (size - (taps - 1) * gap - 1) // step + 1)


def _combination(build: Builder, kind: str, x: Tensor) -> Combine:
    if x.info.dtype == BOOL and kind in _ON_BOOLEANS:
        return functools.partial(build.add, LogicalBinary(_ON_BOOLEANS[kind]))
    if x.info.dtype != BOOL and kind in _ON_NUMBERS:
        return functools.partial(build.binary, _ON_NUMBERS[kind])
    known = _ON_BOOLEANS if x.info.dtype == BOOL else _ON_NUMBERS
    raise UnsupportedError(f"it reduces {x.info.dtype} by {kind!r}, but must use one of {', '.join(known)}")


def _along(
    build: Builder, combine: Combine, x: Tensor, axis: int, count: int, taps: int, step: int, gap: int
) -> Tensor:
    def tap(number: int) -> Tensor:
        return build.slice(x, {axis: slice(number * gap, number * gap + (count - 1) * step + 1, step)})

    if taps <= MAX_DIRECT_TAPS:
        return functools.reduce(combine, map(tap, range(taps)))
    # Neighbours are combined first, which halves the taps, so that a long window takes only a few layers.
    pairs = combine(build.slice(x, {axis: slice(-gap)}), build.slice(x, {axis: slice(gap, None)}))
    y = _along(build, combine, pairs, axis, count, taps // 2, step, 2 * gap)
    return combine(y, tap(taps - 1)) if taps % 2 else y
