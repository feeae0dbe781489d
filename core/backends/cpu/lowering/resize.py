"""Bilinear resizing: the rows that are needed get the new width, and are then blended with each other."""

import numpy as np

from ....layers import Resize
from ....tensor import INT64, Array, Encoding
from ...views import View
from ..kernels.blend import Blend
from ..kernels.epilogue import Epilogue
from .loops import axes_of, merged
from .plan import Plan, Site, lowers
from .sums import float_type


@lowers(Resize)
def bilinear(layer: Resize, site: Site, plan: Plan) -> None:
    x, finishing, shape = plan.rows(site.inputs[0]), plan.epilogue_operands(site), site.result.shape
    below, above, fractions = layer.samples(x.shape[1], shape[1])
    rows, pairs = np.unique(np.stack([below, above], axis=1).astype(INT64), return_inverse=True)
    wide = _widened(layer, site, plan, x, rows)
    strides = [(wide.strides[0], 0, shape[3], 1), (0, 2, 0, 0), (0, 1, 0, 0), *(view.strides for view in finishing)]
    *outer, columns, channels = axes_of(shape, *strides)
    axes = (*outer, *merged([columns, channels], len(strides)))
    kernel = Blend(axes, Encoding(wide.dtype), site.result.encoding, Epilogue(site.steps, axes[-1].strides[3:]))
    _launch(plan, kernel, wide, pairs.astype(INT64) * wide.strides[1], fractions, finishing)


def _widened(layer: Resize, site: Site, plan: Plan, x: View, rows: Array) -> View:
    """These rows of the input, as real values, in the width of the output."""
    source, (batch, _, width, channels) = site.inputs[0].info, site.result.shape
    wide = View.new((batch, len(rows), width, channels), float_type(source))
    left, right, fractions = layer.samples(x.shape[2], width)
    offsets = rows[:, None, None] * x.strides[1] + np.stack([left, right], axis=1).astype(INT64) * x.strides[2]
    axes = axes_of(wide.shape, (x.strides[0], 0, 0, 1), (0, 2 * width, 2, 0), (0, 0, 1, 0), wide.strides)
    kernel = Blend(tuple(axes), source.encoding, Encoding(wide.dtype), Epilogue((), (1,)))
    _launch(plan, kernel, x, offsets, fractions, [wide])
    return wide


def _launch(plan: Plan, kernel: Blend, x: View, offsets: Array, fractions: Array, finishing: list[View]) -> None:
    cost = finishing[0].size * 6 // min(kernel.axes[-1].count, plan.target.lanes)
    plan.launch(kernel, [x, View.constant(offsets), View.constant(fractions), *finishing], cost)
