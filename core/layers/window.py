"""The geometry that convolutions and pooling share."""

from dataclasses import dataclass
from typing import TypeAlias

from ..errors import LayerError
from ..layer import Layer
from ..sizes import same
from ..tensor import MAX_ELEMENTS, Shape

Padding: TypeAlias = tuple[tuple[int, int], ...]
"""(before, after) for each axis."""


@dataclass(frozen=True, kw_only=True)
class Sliding(Layer):
    """A window that slides over the spatial axes of a channels-last tensor. Padding is real zero."""

    stride: Shape = (1, 1)
    dilation: Shape = (1, 1)
    padding: Padding = ((0, 0), (0, 0))

    @property
    def is_unpadded(self) -> bool:
        """In every run."""
        return all(same(pair, (0, 0)) for pair in self.padding)

    def spans(self, window: Shape) -> Shape:
        """How far a window reaches along each axis."""
        if not len(window) == len(self.stride) == len(self.dilation) == len(self.padding):
            raise LayerError(f"the stride, dilation and padding must each have {len(window)} entries")
        for role, values in (("window", window), ("stride", self.stride), ("dilation", self.dilation)):
            if not all(1 <= value <= MAX_ELEMENTS for value in values):
                raise LayerError(f"the {role} is {list(values)}, but must be from 1 to {MAX_ELEMENTS}")
        return tuple((size - 1) * step + 1 for size, step in zip(window, self.dilation, strict=True))

    def positions(self, sizes: Shape, window: Shape, ceil: bool = False) -> Shape:
        """How many places the window takes along each axis. With `ceil` it may overhang the padding."""
        counts = []
        for size, span, stride, (before, after) in zip(
            sizes, self.spans(window), self.stride, self.padding, strict=True
        ):
            if before < 0 or after < 0 or before + after > MAX_ELEMENTS:
                raise LayerError(f"the padding {self.padding} must be from 0 to {MAX_ELEMENTS}")
            count = (before + size + after - span + (stride - 1) * ceil) // stride + 1
            # Rounding up must not add a window that starts beyond the input.
            count -= ceil and (count - 1) * stride >= before + size
            if count < 1:
                raise LayerError(f"a window that spans {span} does not fit a padded size of {before + size + after}")
            counts.append(count)
        return tuple(counts)


def same_padding(sizes: Shape, window: Shape, stride: Shape, dilation: Shape, *, lower: bool = False) -> Padding:
    """The padding that gives ceil(size / stride) positions. An odd element goes after, or with `lower` before."""
    if not len(sizes) == len(window) == len(stride) == len(dilation) or min(stride, default=1) < 1:
        raise LayerError(f"a window of {list(window)} at stride {list(stride)} cannot slide over {list(sizes)}")
    padding = []
    for size, taps, step, gap in zip(sizes, window, stride, dilation, strict=True):
        total = 0 if taps == 1 else max(0, (taps - 1) * gap - (size - 1) % step)
        before = (total + lower) // 2
        padding.append((before, total - before))
    return tuple(padding)
