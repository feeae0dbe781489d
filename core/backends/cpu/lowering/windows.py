"""What depthwise convolution and pooling share: a window that slides over each channel alone."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ....layers import Sliding
from ....sizes import estimate, is_open
from ....tensor import DType, Shape
from ...views import View
from ..codegen.memory import lanes_for
from ..codegen.target import Target
from ..kernels.epilogue import Epilogue
from ..kernels.window import Slide, Sweep, Window, WindowOperands
from .loops import axes_of
from .plan import Lowerer, Rows, Site, lane_strides

WIDE_IMAGE = 24
"""Strips of an open width are of 8 pixels from here on, and else of 4, so that most of a row is in whole strips."""


@dataclass(frozen=True)
class Windows:
    """A layer's windows. `padding` is one value, and the other constants are seen in the shape of the output."""

    layer: Sliding
    site: Site
    shape: Shape
    operands: WindowOperands[View]

    def sweep(self, target: Target, sums: DType, depth: int = 1, weights: int = 0) -> Sweep:
        """For a kernel that takes `depth` rows at once, and keeps this many vectors of weights in registers."""
        (down, across), (*_, width, channels) = map(self._slide, (0, 1)), self.site.result.shape
        is_fixed = not is_open(width, across.size, across.before)
        step, x = across.stride * across.pitch, self.operands.x
        strides = replace(
            WindowOperands.of(view.strides for view in self.operands),
            x=(x.strides[0], 0, step, 1),
            padding=(0, 0, step * is_fixed, 1),
        )
        register = target.vector_bytes // sums.itemsize
        lanes = max(register, 8 // x.dtype.itemsize)  # No vector is shorter than eight bytes.
        # Registers: a sum for each pixel, the weights, and a few to load and finish with; more to interleave rows.
        room = max(1, min((target.registers - 4) * register // lanes - weights, 14 if depth == 1 else 10))
        columns = -(-width // -(-width // room)) if is_fixed else min(room, 8 if estimate(width) >= WIDE_IMAGE else 4)
        lanes = lanes if depth > 1 else lanes_for(channels, lanes)
        axes = tuple(axes_of(self.site.result.shape, *strides))
        return Sweep(axes, down, across, columns, lanes, depth, np.asarray(self.operands.padding.buffer.value).item())

    @property
    def epilogue(self) -> Epilogue:
        return Epilogue(self.site.steps, lane_strides(self.operands.finishing))

    def launch(self, plan: Lowerer, kernel: Window, multiplies: int = 0) -> None:
        sweep, x, output = kernel.sweep, self.operands.x, self.site.result
        pixels = sweep.across.span(sweep.columns) if sweep.is_open else x.shape[2]
        padding_row = View.constant(np.full((pixels - 1) * x.strides[2] + x.shape[3], sweep.padding, x.dtype))
        cost = output.size * (math.prod(self.shape) + 8) // sweep.lanes
        rows = Rows(output.shape[1], reads_input=True, output=self.operands.finishing[0])
        plan.launch(kernel, replace(self.operands, padding=padding_row), cost, multiplies, rows)

    def _slide(self, axis: int) -> Slide:
        layer, x = self.layer, self.operands.x
        size, pitch = x.shape[axis + 1], x.strides[axis + 1]
        return Slide(size, pitch, self.shape[axis], layer.stride[axis], layer.dilation[axis], layer.padding[axis][0])
