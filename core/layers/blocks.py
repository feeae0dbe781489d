"""Layers that trade blocks of one axis for another, all of them a transpose between two reshapes.

Their expansions stay at rank 5 or less, which is as far as Arm NN goes.
"""

import math
from dataclasses import dataclass

from ..errors import LayerError
from ..graph import Tensor
from ..sizes import same
from ..tensor import Shape, TensorInfo
from .builder import Builder
from .checks import check_axes
from .composite import Composite
from .movement import Pad
from .window import Padding


@dataclass(frozen=True)
class SpaceToDepth(Composite):
    """Moves each square patch of an NHWC tensor into its channels, pixel after pixel."""

    block: int

    def infer(self, x: TensorInfo) -> TensorInfo:
        batch, height, width, channels = x.shape_of_rank(4)
        if self.block < 1 or height % self.block or width % self.block:
            raise LayerError(f"a {height}x{width} image does not split into blocks of {self.block}")
        return x.with_shape((batch, height // self.block, width // self.block, channels * self.block**2))

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        batch, height, width, _ = shape = self.infer(x.info).shape
        return _swapped(build, x, batch * height, self.block, width, self.block * x.shape[3], shape)


@dataclass(frozen=True)
class DepthToSpace(Composite):
    """The inverse of SpaceToDepth."""

    block: int

    def infer(self, x: TensorInfo) -> TensorInfo:
        batch, height, width, channels = x.shape_of_rank(4)
        if self.block < 1 or channels % self.block**2:
            raise LayerError(f"{channels} channels do not fill blocks of {self.block}x{self.block}")
        return x.with_shape((batch, height * self.block, width * self.block, channels // self.block**2))

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        batch, height, width, channels = x.shape
        return _swapped(build, x, batch * height, width, self.block, channels // self.block, self.infer(x.info).shape)


@dataclass(frozen=True)
class ChannelShuffle(Composite):
    """Cuts an axis into groups, and takes one element from each in turn."""

    groups: int
    axis: int

    def infer(self, x: TensorInfo) -> TensorInfo:
        check_axes([self.axis], x)
        if self.groups < 1 or x.shape[self.axis] % self.groups:
            raise LayerError(f"{x.shape[self.axis]} channels do not split into {self.groups} groups")
        return x.with_shape(x.shape)

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        outer, inner = math.prod(x.shape[: self.axis]), math.prod(x.shape[self.axis + 1 :])
        return _swapped(build, x, outer, self.groups, x.shape[self.axis] // self.groups, inner, x.shape)


@dataclass(frozen=True)
class SpaceToBatchNd(Composite):
    """Pads the axes after the batch with real zero, then makes a batch of each place within a block."""

    block: Shape
    padding: Padding

    def infer(self, x: TensorInfo) -> TensorInfo:
        _check_block(x, self.block, self.padding)
        padded = [size + sum(pair) for size, pair in zip(x.shape[1:], self.padding, strict=False)]
        if any(size % block for size, block in zip(padded, self.block, strict=True)):
            raise LayerError(f"a padded size of {padded} does not split into blocks of {list(self.block)}")
        sizes = (size // block for size, block in zip(padded, self.block, strict=True))
        return x.with_shape((x.shape[0] * math.prod(self.block), *sizes, *x.shape[1 + len(self.block) :]))

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        if any(map(any, self.padding)):
            widths = ((0, 0), *self.padding, *[(0, 0)] * (x.info.rank - 1 - len(self.block)))
            x = build.add(Pad(widths, x.info.zero_point), x)
        for axis, block in reversed(list(enumerate(self.block, 1))):
            shape = [x.shape[0] * block, *x.shape[1:]]
            shape[axis] //= block
            outer, inner = math.prod(x.shape[:axis]) * shape[axis], math.prod(x.shape[axis + 1 :])
            x = _swapped(build, x, 1, outer, block, inner, tuple(shape))
        return x


@dataclass(frozen=True)
class BatchToSpaceNd(Composite):
    """The inverse of SpaceToBatchNd: interleaves the batches, then crops."""

    block: Shape
    crops: Padding

    def infer(self, x: TensorInfo) -> TensorInfo:
        _check_block(x, self.block, self.crops)
        if x.shape[0] % math.prod(self.block):
            raise LayerError(f"a batch of {x.shape[0]} does not fill blocks of {list(self.block)}")
        sizes = (
            size * block - sum(pair) for size, block, pair in zip(x.shape[1:], self.block, self.crops, strict=False)
        )
        return x.with_shape((x.shape[0] // math.prod(self.block), *sizes, *x.shape[1 + len(self.block) :]))

    def expand(self, build: Builder, x: Tensor) -> Tensor:
        for axis, block in enumerate(self.block, 1):
            shape = [x.shape[0] // block, *x.shape[1:]]
            outer, inner = math.prod(shape[: axis + 1]), math.prod(shape[axis + 1 :])
            shape[axis] *= block
            x = _swapped(build, x, 1, block, outer, inner, tuple(shape))
        kept = {axis: slice(before, x.shape[axis] - after) for axis, (before, after) in enumerate(self.crops, 1)}
        return build.slice(x, kept)


def _swapped(build: Builder, x: Tensor, outer: int, first: int, second: int, inner: int, shape: Shape) -> Tensor:
    """Sees x as four axes, and swaps the middle two."""
    if not (same(first, 1) or same(second, 1)):
        x = build.transpose(build.reshape(x, (outer, first, second, inner)), (0, 2, 1, 3))
    return build.reshape(x, shape)


def _check_block(x: TensorInfo, block: Shape, margins: Padding) -> None:
    if not len(block) == len(margins) < x.rank or min(block, default=0) < 1 or min(map(min, margins)) < 0:
        raise LayerError(f"blocks of {list(block)} with margins of {margins} do not fit the shape {list(x.shape)}")
