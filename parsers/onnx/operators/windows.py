"""What convolutions and pooling share: ONNX's ways to give a window, and its channels-first layout."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import Builder
from ....core.layers.window import Padding, same_padding
from ....core.tensor import Shape
from ..operator import Operator
from .common import channels_first, channels_last

AUTO_PADDINGS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


@dataclass(frozen=True)
class WindowAttributes:
    size: Shape
    stride: Shape
    dilation: Shape
    padding: Padding

    @classmethod
    def explicit(cls, op: Operator, size: Shape) -> Self:
        """As the attributes give it, with no regard to auto_pad."""
        rank = len(size)
        stride, dilation = (op.integers(name, ()) or (1,) * rank for name in ("strides", "dilations"))
        pads = op.integers("pads", ()) or (0,) * 2 * rank
        if not len(stride) == len(dilation) == rank == len(pads) / 2 or min((*size, *stride, *dilation), default=0) < 1:
            raise LayerError(
                f"a window of {list(size)} cannot have the strides {list(stride)}, "
                f"dilations {list(dilation)} and pads {list(pads)}"
            )
        return cls(size, stride, dilation, tuple(zip(pads[:rank], pads[rank:], strict=True)))

    @classmethod
    def over(cls, op: Operator, x: Tensor, size: Shape) -> Self:
        """The window of this size that slides over a channels-first tensor."""
        sizes = x.info.shape_of_rank(len(size) + 2)[2:]
        window, auto = cls.explicit(op, size), op.choice("auto_pad", AUTO_PADDINGS, "NOTSET")
        if auto == "NOTSET":
            return window
        if auto == "VALID":
            return replace(window, padding=((0, 0),) * len(size))
        return replace(window, padding=same_padding(sizes, size, window.stride, window.dilation, lower="LOWER" in auto))

    @property
    def spans(self) -> Shape:
        return tuple((size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True))

    def for_layer(self) -> "WindowAttributes":
        """Layers slide over two or three axes, so a line becomes an image one row high."""
        if len(self.size) > 3:
            raise UnsupportedError(f"it has {len(self.size)} spatial axes, but at most 3 are supported")
        if len(self.size) > 1:
            return self
        return WindowAttributes((1, *self.size), (1, *self.stride), (1, *self.dilation), ((0, 0), *self.padding))

    @property
    def sliding(self) -> dict[str, Any]:
        """The parameters of a Sliding layer."""
        return {"stride": self.stride, "dilation": self.dilation, "padding": self.padding}


def to_layer_layout(build: Builder, x: Tensor) -> Tensor:
    x = channels_last(build, x)
    return build.reshape(x, (x.shape[0], 1, *x.shape[1:])) if x.info.rank == 3 else x


def from_layer_layout(build: Builder, y: Tensor, rank: int) -> Tensor:
    return channels_first(build, build.reshape(y, (y.shape[0], *y.shape[2:])) if rank == 3 else y)
