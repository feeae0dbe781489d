"""Resize in every form. Each axis is a table of weighted samples; the Resize layer is used where it has the same."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, Gather, ReduceOperation, Resize, ResizeMethod, UnaryOperation
from ....core.tensor import BOOL, FLOAT32, FLOAT64, Array
from ..operator import Operator, handles
from ..tensors import check_generated
from .common import MUL, along, cast, channels_first, channels_last, constant, positive_axes, summed
from .sampling import cubic_weights

TABLES_AT_ONCE = 16
"""About how many tables of samples are alive while one axis is worked out and matched with a layer."""

TRANSFORMATIONS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)
TIE = 1e-6
"""How near a half a place may be to count as one, since float32 scales put exact halves to either side."""
ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5 - TIE),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5 + TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}
MAX_GATHERED_TAPS = 4


@dataclass(frozen=True)
class Axis:
    index: int
    old: int
    new: int
    scale: float
    region: tuple[float, float]


@dataclass(frozen=True)
class Samples:
    """For each new index, [tap] old indices and their weights, and whether it lies in the input at all."""

    indices: Array
    weights: Array
    inside: Array


@handles("Resize", "Upsample")
def resize(op: Operator, build: Builder) -> Tensor:
    op.ignore("nearest_mode", "cubic_coeff_a", "exclude_outside", "antialias", "keep_aspect_ratio_policy")  # By mode.
    x, outside = op.input(), op.real("extrapolation_value", 0)
    mode = op.choice(
        "mode", {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic"}, "nearest"
    )
    transformation = op.choice("coordinate_transformation_mode", TRANSFORMATIONS, "half_pixel")
    transformation = transformation if op.opset >= 11 else "asymmetric"
    axes = _axes(op, x, is_cropped=transformation == "tf_crop_and_resize")
    changed = [axis for axis in axes if (axis.new, axis.scale, axis.region) != (axis.old, 1, (0, 1))]
    tables = {axis.index: _samples(op, mode, axis, transformation) for axis in changed}
    y = x if mode == "nearest" or x.info.is_float else cast(build, x, FLOAT64 if x.info.dtype.itemsize > 2 else FLOAT32)
    y = _as_layer(build, y, mode, tables) or _as_tables(build, y, tables, outside)
    return y if y.info.dtype == x.info.dtype else cast(build, build.unary(UnaryOperation.ROUND, y), x.info.dtype)


def _axes(op: Operator, x: Tensor, is_cropped: bool) -> list[Axis]:
    indices = positive_axes(op.integers("axes", range(x.info.rank)), x.info.rank)
    old, count = [x.shape[index] for index in indices], len(indices)
    op.ignore(1)  # The region counts only when cropping.
    region = (op.reals("roi", (), input=1) if is_cropped else ()) or (0,) * count + (1,) * count
    scales, new = op.reals("scales", (), input=2 if op.opset >= 11 else 1), op.integers("sizes", (), input=3)
    if len(new or scales) != count or len(region) != 2 * count or not all(0 < n < math.inf for n in new or scales):
        raise LayerError(f"{count} axes of {list(x.shape)} cannot be resized by {list(new or scales)}")
    if not new:
        new = tuple(int(np.float32(size) * np.float32(scale)) for size, scale in zip(old, scales, strict=True))
    else:
        scales = tuple(wanted / size for wanted, size in zip(new, old, strict=True))
        policies = {"stretch": None, "not_larger": min(scales), "not_smaller": max(scales)}
        if common := op.choice("keep_aspect_ratio_policy", policies, "stretch"):
            scales, new = (common,) * count, tuple(math.floor(size * common + 0.5) for size in old)
    regions = zip(region[:count], region[count:], strict=True)
    return list(itertools.starmap(Axis, zip(indices, old, new, scales, regions, strict=True)))


def _places(axis: Axis, transformation: str) -> Array:
    """Where each new index lies in the input. In float32, as in ONNX Runtime, so that both take the same neighbours."""
    index, scale, last = np.arange(axis.new, dtype=FLOAT32), np.float32(axis.scale), axis.old - 1
    centres, (start, end) = (index + 0.5) / scale, np.array(axis.region, FLOAT32)
    match transformation:
        case "pytorch_half_pixel" | "align_corners" if axis.new == 1:
            return index
        case "tf_crop_and_resize" if axis.new == 1:
            return np.asarray(index + (start + end) / 2 * last)
        case "align_corners" | "tf_crop_and_resize":
            return np.asarray(start * last + index * (end - start) * last / (axis.new - 1))
        case "half_pixel_symmetric":
            return np.asarray(axis.old / 2 * (1 - axis.new / (scale * axis.old)) + centres - 0.5)
        case "asymmetric":
            return np.asarray(index / scale)
    return np.asarray(centres if transformation == "tf_half_pixel_for_nn" else centres - 0.5)


def _samples(op: Operator, mode: str, axis: Axis, transformation: str) -> Samples:
    squeeze = min(axis.scale, 1) if op.flag("antialias") and mode != "nearest" else 1
    reach = math.ceil((2 if mode == "cubic" else 1) / squeeze)
    check_generated(axis.new, 2 * reach, TABLES_AT_ONCE)
    places = _places(axis, transformation).astype(FLOAT64)[:, None]
    inside = ((places >= 0) & (places <= axis.old - 1)).ravel() | (transformation != "tf_crop_and_resize")
    if mode == "nearest":
        rounding = op.choice("nearest_mode", ROUNDINGS, "round_prefer_floor")
        indices = (rounding if op.opset >= 11 else np.ceil if axis.scale < 1 else np.floor)(places)
        weights = np.ones_like(places)
    else:
        indices = np.floor(places) + np.arange(1 - reach, reach + 1)
        distances = np.abs(indices - places) * squeeze
        weights = _cubic(distances, op.real("cubic_coeff_a", -0.75)) if mode == "cubic" else (1 - distances).clip(0)
        if op.flag("exclude_outside"):
            weights *= ((indices >= 0) & (indices < axis.old)) | ~inside[:, None]
        weights /= weights.sum(axis=1, keepdims=True)
    return Samples(np.nan_to_num(indices).clip(0, axis.old - 1).astype(int), weights, inside)


def _cubic(distances: Array, a: float) -> Array:
    near, far = (np.polyval(coefficients, distances) for coefficients in cubic_weights(a))
    return np.where(distances <= 1, near, np.where(distances < 2, far, 0))


def _as_layer(build: Builder, x: Tensor, mode: str, tables: dict[int, Samples]) -> Tensor | None:
    is_channels_first = tables.keys() <= {2, 3}
    if not tables or x.info.rank != 4 or mode == "cubic" or not (is_channels_first or tables.keys() <= {1, 2}):
        return None
    size = [len(tables[i].indices) if i in tables else x.shape[i] for i in ((2, 3) if is_channels_first else (1, 2))]
    method = ResizeMethod.NEAREST if mode == "nearest" else ResizeMethod.BILINEAR
    for corners, centres in ((False, False), (False, True), (True, False)):
        layer = Resize(tuple(size), method, corners, centres)
        if min(*size, *x.shape) > 0 and all(_agrees(layer, x.shape[i], samples) for i, samples in tables.items()):
            return (
                channels_first(build, build.add(layer, channels_last(build, x)))
                if is_channels_first
                else build.add(layer, x)
            )
    return None


def _agrees(layer: Resize, old: int, samples: Samples) -> bool:
    low, _, fraction = layer.samples(old, len(samples.indices))
    places = (samples.indices * samples.weights).sum(axis=1)
    is_plain = samples.indices.shape[1] <= 2 and samples.inside.all()
    return bool(is_plain and np.allclose(low + fraction, places, rtol=4e-7, atol=1e-6))


def _as_tables(build: Builder, x: Tensor, tables: dict[int, Samples], outside: float) -> Tensor:
    for axis, samples in tables.items():
        x = (
            _gathered(build, x, axis, samples)
            if samples.indices.shape[1] <= MAX_GATHERED_TAPS
            else _reduced(build, x, axis, samples)
        )
    for axis, samples in tables.items():
        if not samples.inside.all():
            x = build.select(along(build, constant(samples.inside, BOOL), axis, x.info.rank), x, outside)
    return x


def _gathered(build: Builder, x: Tensor, axis: int, samples: Samples) -> Tensor:
    taps = [build.add(Gather(axis), x, constant(indices)) for indices in samples.indices.T]
    if len(taps) == 1:
        return taps[0]
    columns = (column.reshape(-1, *[1] * (x.info.rank - 1 - axis)) for column in samples.weights.T)
    return summed(build, (_weighted(build, tap, column) for tap, column in zip(taps, columns, strict=True)))


def _reduced(build: Builder, x: Tensor, axis: int, samples: Samples) -> Tensor:
    """For many taps, which become an axis."""
    taps = build.add(Gather(axis), x, constant(samples.indices))
    weights = samples.weights.reshape(*samples.weights.shape, *[1] * (x.info.rank - 1 - axis))
    return build.reduce(ReduceOperation.SUM, _weighted(build, taps, weights), [axis + 1], keep_dims=False)


def _weighted(build: Builder, taps: Tensor, weights: Array) -> Tensor:
    """A tap of no weight is not read: even times zero, a NaN or an infinity would spoil the sum."""
    products = build.binary(MUL, taps, constant(weights, taps.info.dtype))
    return products if weights.all() else build.select(constant(weights != 0, BOOL), products, 0)
