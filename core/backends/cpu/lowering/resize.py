"""Bilinear resizing: the rows that are needed get the new width, and are then blended with each other."""

import numpy as np

from ....graph import Tensor
from ....layers import BinaryOperation, Builder, Resize, UnaryOperation
from ....sizes import estimate, is_open
from ....tensor import INT64, Encoding
from ...rewrites.resize import rounded_places, sample_places
from ...views import View
from ..kernels.blend import Blend
from ..kernels.epilogue import Epilogue
from .loops import axes_of, merged
from .plan import Lowerer, Site, lowers
from .sums import float_type


@lowers(Resize)
def bilinear(layer: Resize, site: Site, plan: Lowerer) -> None:
    x, finishing, shape = plan.rows(site.inputs[0]), plan.epilogue_operands(site), site.result.shape
    pairs, fractions = _samples(layer, x.shape[1], shape[1])
    rows = None
    if pairs.value is not None and not (x.is_open or is_open(shape[2])):
        rows, numbers = np.unique(pairs.value, return_inverse=True)
        pairs = Tensor.constant(numbers.reshape(pairs.shape).astype(INT64))
    wide = _widened(layer, site, plan, x, rows)
    strides = [(wide.strides[0], 0, shape[3], 1), (0, 2, 0, 0), (0, 1, 0, 0), *(view.strides for view in finishing)]
    *outer, columns, channels = axes_of(shape, *strides)
    axes = (*outer, *merged([columns, channels], len(strides)))
    epilogue = Epilogue(site.steps, axes[-1].strides[3:])
    kernel = Blend(axes, wide.strides[1], Encoding(wide.dtype), site.result.encoding, epilogue)
    _launch(plan, kernel, wide, pairs, fractions, finishing)


def _widened(layer: Resize, site: Site, plan: Lowerer, x: View, rows: np.ndarray | None) -> View:
    """These rows of the input, or all, as real values in the width of the output."""
    source, (batch, _, width, channels) = site.inputs[0].info, site.result.shape
    wide = View.new((batch, x.shape[1] if rows is None else len(rows), width, channels), float_type(source))
    pairs, fractions = _samples(layer, x.shape[2], width)
    x_strides, pair_strides, pitch = (*x.strides[:2], 0, 1), (0, 0, 2, 0), x.strides[2]
    if rows is not None and pairs.value is not None:
        pairs = Tensor.constant(rows[:, None, None] * x.strides[1] + pairs.value * pitch)
        x_strides, pair_strides, pitch = (x.strides[0], 0, 0, 1), (0, 2 * width, 2, 0), 1
    axes = axes_of(wide.shape, x_strides, pair_strides, (0, 0, 1, 0), wide.strides)
    kernel = Blend(tuple(axes), pitch, source.encoding, Encoding(wide.dtype), Epilogue((), (1,)))
    _launch(plan, kernel, x, pairs, fractions, [wide])
    return wide


def _samples(layer: Resize, old: int, new: int) -> tuple[Tensor, Tensor]:
    """For each new index: the pair of old ones around it, and the fraction of the way between them."""
    if not is_open(old, new):
        low, high, fractions = layer.samples(old, new)
        return Tensor.constant(np.stack([low, high], axis=1).astype(INT64)), Tensor.constant(fractions)
    build = Builder()
    places = sample_places(build, layer, old, new)
    pair = [rounded_places(build, places, way, old) for way in (UnaryOperation.FLOOR, UnaryOperation.CEIL)]
    return build.stack(pair, 1), build.binary(BinaryOperation.SUB, places, build.unary(UnaryOperation.FLOOR, places))


def _launch(plan: Lowerer, kernel: Blend, x: View, pairs: Tensor, fractions: Tensor, finishing: list[View]) -> None:
    cost = finishing[0].size * 6 // min(max(1, estimate(kernel.axes[-1].count)), plan.target.lanes)
    plan.launch(kernel, [x, *plan.tables(pairs, fractions), *finishing], cost)
