"""Where Resize takes its samples, for sizes that may be open."""

from ...graph import Tensor
from ...layers import BinaryOperation, Builder, Resize, ResizeMethod, UnaryOperation
from ...tensor import FLOAT32, INT64
from .encodings import cast


def sample_places(build: Builder, layer: Resize, old: int, new: int) -> Tensor:
    """For each new index, its place among the old ones. The layers round as `Resize.samples` does."""
    corners = int(layer.align_corners and new > 1)
    offset = 0.5 * layer.half_pixel_centers
    scale = build.binary(BinaryOperation.DIV, build.sizes([old - corners], FLOAT32), new - corners)
    centres = build.binary(BinaryOperation.ADD, build.positions(new, FLOAT32), offset)
    shift = 0.5 * layer.align_corners if layer.method is ResizeMethod.NEAREST else -offset
    places = build.binary(BinaryOperation.ADD, build.binary(BinaryOperation.MUL, centres, scale), shift)
    return build.clamp(places, 0, old - 1)


def rounded_places(build: Builder, places: Tensor, way: UnaryOperation, old: int) -> Tensor:
    """As indices, which are bounded again, since float32 rounds the last index of a very long axis upwards."""
    return build.binary(BinaryOperation.MINIMUM, cast(build, build.unary(way, places), INT64), old - 1)
