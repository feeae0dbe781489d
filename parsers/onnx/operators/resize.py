"""Resize in every form. Each axis is a table of weighted samples; the Resize layer is used where it has the same."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, ComparisonOperation, Gather, ReduceOperation, Resize, ResizeMethod, UnaryOperation
from ....core.optimizer.folding import value_of
from ....core.optimizer.tracing import sizes_in
from ....core.sizes import example, same
from ....core.tensor import FLOAT32, FLOAT64, INT64
from ..operator import Operator, handles
from .common import DIV, MUL, along, cast, channels_first, channels_last, constant, positive_axes, summed, unstacked
from .resize_tables import ResizedAxis, Taps, samples_along

MODES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic"}

TRANSFORMATIONS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)

PLACINGS = {"asymmetric": (False, False), "half_pixel": (False, True), "align_corners": (True, False)}
"""The transformations that the layer has, as its `align_corners` and `half_pixel_centers`."""

MAX_GATHERED_TAPS = 4


@handles("Resize", "Upsample")
def resize(op: Operator, build: Builder) -> Tensor:
    op.ignore("nearest_mode", "cubic_coeff_a", "exclude_outside", "antialias", "keep_aspect_ratio_policy")  # By mode.
    x = op.input()
    outside = op.real("extrapolation_value", 0)
    mode = op.choice("mode", MODES, "nearest")
    transformation = op.choice("coordinate_transformation_mode", TRANSFORMATIONS, "half_pixel")
    transformation = transformation if op.opset >= 11 else "asymmetric"
    axes = _changed_axes(op, build, is_cropped=transformation == "tf_crop_and_resize")
    tables = {axis.index: samples_along(op, build, axis, mode, transformation) for axis in axes}

    def agrees(layer: Resize, axis: ResizedAxis) -> bool:
        if tables[axis.index].indices.is_static:
            return _has_samples(layer, axis, tables[axis.index])
        return _always_agrees(op, layer, axis, transformation)

    y = x if mode == "nearest" or x.info.is_float else cast(build, x, FLOAT64 if x.info.dtype.itemsize > 2 else FLOAT32)
    layer = next((each for each in _layers(x, axes, mode) if all(agrees(each, axis) for axis in axes)), None)
    if layer is None:
        y = _as_tables(build, y, tables, outside)
    elif _is_channels_first(axes):
        y = channels_first(build, build.add(layer, channels_last(build, y)))
    else:
        y = build.add(layer, y)
    return y if y.info.dtype == x.info.dtype else cast(build, build.unary(UnaryOperation.ROUND, y), x.info.dtype)


def _changed_axes(op: Operator, build: Builder, is_cropped: bool) -> list[ResizedAxis]:
    x = op.input()
    indices = positive_axes(op.integers("axes", range(x.info.rank)), x.info.rank)
    scales = _floats(op, build, "scales", 2 if op.opset >= 11 else 1)
    new = op.sizes("sizes", (), input=3, guess=[x.shape[index] * (2 if index > 1 else 1) for index in indices])
    known = new or [float(value_of(scale)) if scale.is_static else 1 for scale in scales]
    op.ignore(1)  # The region counts only when cropping.
    region = _floats(op, build, "roi", 1) if is_cropped else []
    if (
        len(known) != len(indices)
        or len(region) not in (0, 2 * len(indices))
        or not all(0 < n < math.inf for n in known)
    ):
        raise LayerError(f"{len(indices)} axes of {list(x.shape)} cannot be resized by {list(known)}")
    if new:
        axes = _to_sizes(op, build, indices, new)
    else:
        axes = [_by_scale(op, build, index, scale) for index, scale in zip(indices, scales, strict=True)]
    if is_cropped:
        whole = [constant(0, FLOAT32), constant(1, FLOAT32)]
        axes = [replace(axis, region=region[place :: len(axes)] or whole) for place, axis in enumerate(axes)]
    return [axis for axis in axes if not _is_unchanged(axis)]


def _floats(op: Operator, build: Builder, name: str, index: int) -> list[Tensor]:
    """An input or an attribute, as float32 scalars."""
    given = cast(build, op.input(index), FLOAT32) if op.has(input=index) else constant(op.reals(name, ()), FLOAT32)
    return unstacked(build, build.reshape(given, (given.info.size,)), 0)


def _by_scale(op: Operator, build: Builder, index: int, scale: Tensor) -> ResizedAxis:
    old = op.input().shape[index]
    is_one = build.compare(ComparisonOperation.EQUAL, scale, 1)
    if sizes_in(is_one, f"{op.name}.keeps[{index}]", int(index < 2))[0]:
        return ResizedAxis(index, old, old, scale, is_stretched=True)
    (new,) = sizes_in(cast(build, build.binary(MUL, scale, old), INT64), f"{op.name}.size[{index}]", 2 * example(old))
    top, bottom = float(value_of(scale)).as_integer_ratio() if scale.is_static else (0, 1)
    return ResizedAxis(index, old, new, scale, is_stretched=scale.is_static and same(new * bottom, old * top))


def _to_sizes(op: Operator, build: Builder, indices: Sequence[int], sizes: Sequence[int]) -> list[ResizedAxis]:
    def stretched(index: int, new: int) -> ResizedAxis:
        old = op.input().shape[index]
        if old == 0:
            raise LayerError(f"axis {index} is empty, so it cannot be resized to {new}")
        return ResizedAxis(
            index, old, new, build.binary(DIV, build.reshape(build.sizes([new], FLOAT32), ()), old), True
        )

    axes = list(map(stretched, indices, sizes))
    direction = op.choice("keep_aspect_ratio_policy", {"stretch": 0, "not_larger": -1, "not_smaller": 1}, "stretch")
    if not direction:
        return axes
    lead = axes[0]
    for axis in axes[1:]:
        if direction * (axis.new * lead.old - lead.new * axis.old) > 0:
            lead = axis
    rounded = ((2 * axis.old * lead.new + lead.old) // (2 * lead.old) for axis in axes)
    return [ResizedAxis(axis.index, axis.old, new, lead.scale, False) for axis, new in zip(axes, rounded, strict=True)]


def _is_unchanged(axis: ResizedAxis) -> bool:
    def holds(x: Tensor, value: float) -> bool:
        return x.is_static and bool(value_of(x) == value)

    is_whole = all(map(holds, axis.region, (0, 1)))
    return is_whole and (axis.is_stretched or holds(axis.scale, 1)) and axis.new == axis.old


def _is_channels_first(axes: Sequence[ResizedAxis]) -> bool:
    return all(axis.index in (2, 3) for axis in axes)


def _layers(x: Tensor, axes: Sequence[ResizedAxis], mode: str) -> list[Resize]:
    """Those that might do."""
    new = {axis.index: axis.new for axis in axes}
    spatial = (2, 3) if _is_channels_first(axes) else (1, 2)
    if not axes or x.info.rank != 4 or mode == "cubic" or not new.keys() <= set(spatial):
        return []
    size = tuple(new.get(index, x.shape[index]) for index in spatial)
    if x.info.is_empty or any(n < 1 for n in (*size, *(x.shape[index] for index in spatial))):
        return []
    method = ResizeMethod.NEAREST if mode == "nearest" else ResizeMethod.BILINEAR
    return [Resize(size, method, *placing) for placing in PLACINGS.values()]


def _has_samples(layer: Resize, axis: ResizedAxis, samples: Taps) -> bool:
    if not samples.weights.is_static or (samples.inside and not value_of(samples.inside).all()):
        return False
    low, _, fraction = layer.samples(axis.old, axis.new)
    places = (value_of(samples.indices) * value_of(samples.weights)).sum(axis=1)
    return samples.indices.shape[1] <= 2 and np.allclose(low + fraction, places, rtol=4e-7, atol=1e-6)


def _always_agrees(op: Operator, layer: Resize, axis: ResizedAxis, transformation: str) -> bool:
    """Whatever the sizes are."""
    if transformation == "pytorch_half_pixel" and axis.new > 1:
        transformation = "half_pixel"
    placing = (layer.align_corners, layer.half_pixel_centers)
    if PLACINGS.get(transformation) != placing:
        return False
    if layer.method is ResizeMethod.BILINEAR:
        return not op.flag("antialias") and (axis.is_stretched or layer.align_corners)
    # Both repeat each element, if the factor is one that float32 divides by exactly.
    factor = example(axis.new) // example(axis.old)
    rounding = op.text("nearest_mode", "round_prefer_floor") if op.opset >= 11 else "floor"
    repeats = rounding.startswith("round") if layer.half_pixel_centers else rounding == "floor"
    is_multiple = axis.is_stretched and factor.bit_count() == 1 and same(axis.new, factor * axis.old)
    return repeats and is_multiple and not layer.align_corners


def _as_tables(build: Builder, x: Tensor, tables: dict[int, Taps], outside: float) -> Tensor:
    for axis, samples in tables.items():
        x = (_gathered if samples.indices.shape[1] <= MAX_GATHERED_TAPS else _reduced)(build, x, axis, samples)
    for axis, samples in tables.items():
        if samples.inside and not _surely_all(samples.inside):
            x = build.select(along(build, _folded(samples.inside), axis, x.info.rank), x, outside)
    return x


def _gathered(build: Builder, x: Tensor, axis: int, samples: Taps) -> Tensor:
    taps = [build.add(Gather(axis), x, _folded(indices)) for indices in unstacked(build, samples.indices, 1)]
    if len(taps) == 1:
        return taps[0]
    columns = (along(build, column, axis, x.info.rank) for column in unstacked(build, samples.weights, 1))
    return summed(build, (_weighted(build, tap, column) for tap, column in zip(taps, columns, strict=True)))


def _reduced(build: Builder, x: Tensor, axis: int, samples: Taps) -> Tensor:
    """For many taps, which become an axis."""
    taps = build.add(Gather(axis), x, _folded(samples.indices))
    weights = build.reshape(samples.weights, (*samples.weights.shape, *[1] * (x.info.rank - 1 - axis)))
    return build.reduce(ReduceOperation.SUM, _weighted(build, taps, weights), [axis + 1], keep_dims=False)


def _weighted(build: Builder, taps: Tensor, weights: Tensor) -> Tensor:
    """A tap of no weight is not read: even times zero, a NaN or an infinity would spoil the sum."""
    products = build.binary(MUL, taps, _folded(cast(build, weights, taps.info.dtype)))
    counts = build.compare(ComparisonOperation.NOT_EQUAL, weights, 0)
    return products if _surely_all(counts) else build.select(_folded(counts), products, 0)


def _surely_all(flags: Tensor) -> bool:
    return flags.is_static and bool(value_of(flags).all())


def _folded(table: Tensor) -> Tensor:
    """Not every backend and format has the float64 in which it is worked out."""
    return Tensor.constant(value_of(table)) if table.is_static else table
