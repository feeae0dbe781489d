"""TOSA's windows must end exactly where the padded input does."""

from ....layers import Sliding
from ....tensor import Shape
from ..program import Value
from .shapes import cut


def fitted(x: Value, layer: Sliding, window: Shape, positions: Shape) -> tuple[Value, list[int]]:
    """The input without the pixels that no window reaches, and the padding that is read, two numbers to an axis."""
    sizes, padding = [], []
    for axis, span in enumerate(layer.spans(window)):
        size, before = x.shape[axis + 1], layer.padding[axis][0]
        reach = (positions[axis] - 1) * layer.stride[axis] + span - before
        sizes.append(max(0, min(size, reach)))
        padding += [before, max(0, reach - size)]
    return cut(x, (0,) * x.rank, (x.shape[0], *sizes, x.shape[-1])), padding
