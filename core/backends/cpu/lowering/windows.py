"""What depthwise convolution and pooling share: a window that slides over each channel alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....layers import Sliding
from ....tensor import DType, Shape
from ...views import View
from ..codegen.target import Target
from ..kernels.epilogue import Epilogue
from ..kernels.window import Slide, Sweep, Window
from .loops import axes_of
from .plan import Plan, Rows, Site, lane_strides

FIRST_OUTPUT = 5
"""Where the epilogue's operands begin among the kernel's."""


@dataclass(frozen=True)
class Windows:
    """A layer's windows over `x`, beyond whose edges lies `padding`."""

    layer: Sliding
    site: Site
    shape: Shape
    x: View
    padding: float
    constants: Sequence[View]
    """Weights, bias and multipliers, each seen in the shape of the output."""
    finishing: Sequence[View]

    def sweep(self, target: Target, sums: DType, depth: int = 1, weights: int = 0) -> Sweep:
        """For a kernel that takes `depth` rows at once, and keeps this many vectors of weights in registers."""
        (down, across), (*_, width, channels) = map(self._slide, (0, 1)), self.site.result.shape
        line, others = (0, across.stride * across.pitch, 1), (*self.constants, *self.finishing)
        axes = axes_of(others[0].shape, (self.x.strides[0], *line), (0, *line), *(view.strides for view in others))
        register = target.vector_bytes // sums.itemsize
        lanes = max(register, 8 // self.x.dtype.itemsize)  # No vector is shorter than eight bytes.
        # Registers: a sum for each pixel, the weights, and a few to load and finish with; more to interleave rows.
        room = min((target.registers - 4) * register // lanes - weights, 14 if depth == 1 else 10)
        strips = -(-width // max(1, room))
        lanes = lanes if depth > 1 else min(lanes, 1 << (channels - 1).bit_length())
        return Sweep(tuple(axes), down, across, -(-width // strips), lanes, depth, self.padding)

    @property
    def epilogue(self) -> Epilogue:
        return Epilogue(self.site.steps, lane_strides(self.finishing))

    def launch(self, plan: Plan, kernel: Window, multiplies: int = 0) -> None:
        (_, _, width, channels), output = self.x.shape, self.site.result
        padding_row = View.constant(np.full((width - 1) * self.x.strides[2] + channels, self.padding, self.x.dtype))
        cost = output.size * (math.prod(self.shape) + 8) // kernel.sweep.lanes
        rows = Rows(output.shape[1], reads_input=True, output=FIRST_OUTPUT)
        plan.launch(kernel, [self.x, padding_row, *self.constants, *self.finishing], cost, multiplies, rows)

    def _slide(self, axis: int) -> Slide:
        layer, size, pitch = self.layer, self.x.shape[axis + 1], self.x.strides[axis + 1]
        return Slide(size, pitch, self.shape[axis], layer.stride[axis], layer.dilation[axis], layer.padding[axis][0])
