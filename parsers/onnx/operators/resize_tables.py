"""What Resize reads along one axis, as a table of weighted samples. With fixed sizes the table is a constant."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, ReduceOperation, UnaryOperation
from ....core.optimizer.tracing import sizes_in
from ....core.tensor import FLOAT32, FLOAT64, INT64
from ..operator import Operator
from ..tensors import check_generated
from .common import ADD, DIV, MAXIMUM, MINIMUM, MUL, SUB, cast, constant, filled
from .sampling import cubic_weights, polynomial

TABLES_AT_ONCE = 16
"""About how many tables of samples are alive while one axis is worked out and matched with a layer."""

TIE = 1e-6
"""How near a half a place may be to count as one, since float32 scales put exact halves to either side."""

ROUNDINGS = {
    "round_prefer_floor": (UnaryOperation.CEIL, -0.5 - TIE),
    "round_prefer_ceil": (UnaryOperation.FLOOR, 0.5 + TIE),
    "floor": (UnaryOperation.FLOOR, 0.0),
    "ceil": (UnaryOperation.CEIL, 0.0),
}
"""Which way each rounds, and what it adds first."""


@dataclass(frozen=True)
class ResizedAxis:
    index: int
    old: int
    new: int
    scale: Tensor
    """A float32 scalar."""
    is_stretched: bool
    """Whether the scale is known to be the new size over the old, with nothing rounded off."""
    region: Sequence[Tensor] = ()
    """When cropping, the start and the end as float32 scalars."""


@dataclass(frozen=True)
class Taps:
    """For each new index, [tap] old indices and their weights, and when cropping whether it lies in the input."""

    indices: Tensor
    weights: Tensor
    inside: Tensor | None


def samples_along(op: Operator, build: Builder, axis: ResizedAxis, mode: str, transformation: str) -> Taps:
    check_generated(axis.new, 2, TABLES_AT_ONCE)
    places = build.stack([cast(build, _places(build, axis, transformation), FLOAT64)], 1)
    inside = _is_inside(build, places, axis) if axis.region else None
    if mode == "nearest":
        indices = _nearest(op, build, places, axis)
        weights = filled(build, places.shape, 1, FLOAT64)
    else:
        indices, weights = _taps(op, build, places, axis, mode)
        if op.flag("exclude_outside"):
            excluded = build.select(_is_inside(build, indices, axis), weights, 0)
            weights = build.select(inside, excluded, weights) if inside else excluded
        weights = build.binary(DIV, weights, build.reduce(ReduceOperation.SUM, weights, [1]))
    return Taps(build.clamp(cast(build, indices, INT64), 0, axis.old - 1), weights, inside)


def _places(build: Builder, axis: ResizedAxis, transformation: str) -> Tensor:
    """Where each new index lies in the input. In float32, as in ONNX Runtime, so that both take the same neighbours."""
    index = build.positions(axis.new, FLOAT32)
    last = axis.old - 1
    centres = build.binary(DIV, build.binary(ADD, index, 0.5), axis.scale)
    match transformation:
        case "pytorch_half_pixel" | "align_corners" if axis.new == 1:
            return index
        case "align_corners":
            return build.binary(DIV, build.binary(MUL, index, last), axis.new - 1)
        case "tf_crop_and_resize" if axis.new == 1:
            middle = build.binary(DIV, build.binary(ADD, *axis.region), 2)
            return build.binary(ADD, index, build.binary(MUL, middle, last))
        case "tf_crop_and_resize":
            start, end = axis.region
            spread = build.binary(MUL, build.binary(MUL, index, build.binary(SUB, end, start)), last)
            return build.binary(ADD, build.binary(MUL, start, last), build.binary(DIV, spread, axis.new - 1))
        case "half_pixel_symmetric":
            lost = build.binary(SUB, 1, build.binary(DIV, axis.new, build.binary(MUL, axis.scale, axis.old)))
            offset = build.binary(DIV, build.binary(MUL, lost, axis.old), 2)
            return build.binary(SUB, build.binary(ADD, offset, centres), 0.5)
        case "asymmetric":
            return build.binary(DIV, index, axis.scale)
    return centres if transformation == "tf_half_pixel_for_nn" else build.binary(SUB, centres, 0.5)


def _is_inside(build: Builder, places: Tensor, axis: ResizedAxis) -> Tensor:
    is_before_end = build.compare(ComparisonOperation.LESS_OR_EQUAL, places, axis.old - 1)
    return build.select(build.compare(ComparisonOperation.GREATER_OR_EQUAL, places, 0), is_before_end, False)


def _nearest(op: Operator, build: Builder, places: Tensor, axis: ResizedAxis) -> Tensor:
    way, nudge = op.choice("nearest_mode", ROUNDINGS, "round_prefer_floor")
    if op.opset >= 11:
        return build.unary(way, build.binary(ADD, places, nudge))
    shrinks = build.compare(ComparisonOperation.LESS, axis.scale, 1)
    return build.select(shrinks, build.unary(UnaryOperation.CEIL, places), build.unary(UnaryOperation.FLOOR, places))


def _taps(op: Operator, build: Builder, places: Tensor, axis: ResizedAxis, mode: str) -> tuple[Tensor, Tensor]:
    """The indices around each place, and their weights."""
    squeeze = cast(build, build.binary(MINIMUM, axis.scale, 1) if op.flag("antialias") else constant(1), FLOAT64)
    radius = build.unary(UnaryOperation.CEIL, build.binary(DIV, 2 if mode == "cubic" else 1, squeeze))
    reach = int(sizes_in(cast(build, radius, INT64), f"{op.name}.reach", 2)[0])
    check_generated(axis.new, 2 * reach, TABLES_AT_ONCE)
    offsets = build.binary(ADD, build.positions(2 * reach, FLOAT64), 1 - reach)
    indices = build.binary(ADD, build.unary(UnaryOperation.FLOOR, places), offsets)
    distances = build.binary(MUL, build.unary(UnaryOperation.ABS, build.binary(SUB, indices, places)), squeeze)
    if mode == "cubic":
        return indices, _cubic(build, distances, op.real("cubic_coeff_a", -0.75))
    return indices, build.binary(MAXIMUM, build.binary(SUB, 1, distances), 0)


def _cubic(build: Builder, distances: Tensor, a: float) -> Tensor:
    near, far = (polynomial(build, distances, coefficients) for coefficients in cubic_weights(a))
    far = build.select(build.compare(ComparisonOperation.LESS, distances, 2), far, 0)
    return build.select(build.compare(ComparisonOperation.LESS_OR_EQUAL, distances, 1), near, far)
