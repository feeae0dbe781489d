"""Running sums and their kin."""

from dataclasses import dataclass

from ..errors import LayerError
from ..graph import Tensor
from ..tensor import TensorInfo
from .builder import Builder
from .checks import check_axes
from .composite import Composite
from .elementwise import BinaryOperation
from .movement import Pad
from .normalization import widened
from .reduction import ReduceOperation

_STEPS = {ReduceOperation.SUM: (BinaryOperation.ADD, 0), ReduceOperation.PROD: (BinaryOperation.MUL, 1)}
"""For each operation, what combines two values, and the value that changes nothing."""


@dataclass(frozen=True)
class Cumulative(Composite):
    """The sum or product of each element and all before it (or with `reverse` after it) along an axis.

    With `exclusive` the element itself is left out.
    """

    operation: ReduceOperation
    axis: int
    exclusive: bool = False
    reverse: bool = False

    converts = True

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_axes([self.axis], x)
        if self.operation not in _STEPS or not (x.is_real or x.is_plain_integer):
            raise LayerError(f"there is no running {self.operation.value} of {x.dtype}")
        return x.with_shape(x.shape)

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        """Each pass doubles how far an element has looked, so a long axis takes only a few."""
        (x,) = widened(build, x) if x.info.is_real else (x,)
        if self.exclusive:
            x = self._shifted(build, x, 1)
        for power in range(max(0, x.shape[self.axis] - 1).bit_length()):
            x = build.binary(_STEPS[self.operation][0], x, self._shifted(build, x, 2**power))
        return x

    def _shifted(self, build: Builder, x: Tensor, distance: int) -> Tensor:
        kept, margin = (slice(distance, None), (0, distance)) if self.reverse else (slice(-distance), (distance, 0))
        widths = tuple(margin if axis == self.axis else (0, 0) for axis in range(x.info.rank))
        return build.add(Pad(widths, _STEPS[self.operation][1]), build.slice(x, {self.axis: kept}))
