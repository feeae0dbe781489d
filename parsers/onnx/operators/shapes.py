"""Operators that ask for a shape, or only change it."""

import math

from ....core.errors import LayerError, UnsupportedError
from ....core.graph import Tensor
from ....core.layers import Builder
from ....core.sizes import same
from ....core.tensor import BOOL
from ..operator import Operator, handles, known_value
from ..values import Value
from .common import filled, positive_axes


@handles("Identity")
def identity(op: Operator, build: Builder) -> Value:
    return op.value(0)


@handles("Dropout")
def dropout(op: Operator, build: Builder) -> tuple[Tensor, Tensor]:
    op.ignore("ratio", "seed", "is_test", 1)
    x, training = op.input(), op.optional(2)
    if training and known_value(training, "training mode").any() and op.real("ratio", 0.5, input=1):
        raise UnsupportedError("it is in training mode; export the model for inference")
    return x, filled(build, x.shape, True, BOOL if op.opset >= 10 else x.info.dtype)


@handles("Shape")
def shape(op: Operator, build: Builder) -> Tensor:
    sizes = op.input().shape
    return build.sizes(sizes[op.integer("start", 0) : op.integer("end", len(sizes))])


@handles("Size")
def size(op: Operator, build: Builder) -> Tensor:
    return build.reshape(build.sizes([op.input().info.size]), ())


@handles("Reshape")
def reshape(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    rank = op.input(1).info.size if op.has(input=1) else 1
    sizes = op.sizes("shape", input=1, guess=[*[1] * (rank - 1), x.info.size])
    if op.flag("allowzero"):
        return build.reshape(x, sizes)
    if 0 in sizes[x.info.rank :]:
        raise LayerError(f"the shape {list(sizes)} copies a size that {list(x.shape)} does not have")
    return build.reshape(
        x, [size if _is_its_own(size, x, axis) or size else x.shape[axis] for axis, size in enumerate(sizes)]
    )


def _is_its_own(size: int, x: Tensor, axis: int) -> bool:
    """Then it need not be asked whether it is the 0 that stands for the input's size."""
    return axis < x.info.rank and same(size, x.shape[axis])


@handles("Flatten")
def flatten(op: Operator, build: Builder) -> Tensor:
    return flattened(build, op.input(), op.integer("axis", 1))


def flattened(build: Builder, x: Tensor, axis: int) -> Tensor:
    """A matrix whose rows hold the axes from `axis` on."""
    if abs(axis) > x.info.rank:
        raise LayerError(f"axis {axis} is outside a tensor of rank {x.info.rank}")
    return build.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@handles("Squeeze")
def squeeze(op: Operator, build: Builder) -> Tensor:
    x = op.input()
    given = op.integers("axes", (), input=1)
    axes = positive_axes(given or [axis for axis, size in enumerate(x.shape) if size == 1], x.info.rank)
    if any(x.shape[axis] != 1 for axis in axes):
        raise LayerError(f"the axes {axes} of {list(x.shape)} are not all of size 1")
    return build.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@handles("Unsqueeze")
def unsqueeze(op: Operator, build: Builder) -> Tensor:
    x, axes = op.input(), op.integers("axes", input=1)
    sizes = list(x.shape)
    for axis in sorted(positive_axes(axes, x.info.rank + len(axes))):
        sizes.insert(axis, 1)
    return build.reshape(x, sizes)
