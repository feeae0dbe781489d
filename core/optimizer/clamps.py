"""Brings every way of bounding values to one clamp, which backends can fuse."""

import math

import numpy as np

from ..arithmetic import encode
from ..graph import Node, Tensor
from ..layers import Activation, BinaryOperation, ElementwiseBinary
from ..tensor import Array, TensorInfo
from .driver import Replacement, Rewriter, producer, rewrite
from .folding import scalar_value
from .idle import is_exact_in_floats

UNBOUNDED = (-math.inf, math.inf)


def bounds_of(tensor: Tensor) -> tuple[float, float] | None:
    """The lowest and highest real value, if a clamp makes this tensor."""
    node = tensor.producer
    bounds = node.layer.bounds if node and isinstance(node.layer, Activation) else None
    # Where the bounds cross, the upper one wins.
    return bounds and (min(bounds), bounds[1])


def stored(bounds: tuple[float, float], info: TensorInfo) -> Array:
    with np.errstate(over="ignore"):
        return encode(np.array(bounds), info.with_shape((2,)))


@rewrite(ElementwiseBinary)
def bound_to_clamp(layer: ElementwiseBinary, node: Node, build: Rewriter) -> Replacement:
    """Maximum(x, number) and Minimum(x, number) -> a clamp."""
    if layer.operation not in (BinaryOperation.MAXIMUM, BinaryOperation.MINIMUM):
        return None
    for x, y in (node.inputs, node.inputs[::-1]):
        if (bound := scalar_value(y)) is not None and not math.isnan(bound):
            is_low = layer.operation is BinaryOperation.MAXIMUM
            clamp = Activation.clamp(low=bound) if is_low else Activation.clamp(high=bound)
            return build.reshape(build.like(node, clamp, x), node.output.shape)
    return None


@rewrite(Activation)
def drop_idle_clamp(layer: Activation, node: Node, build: Rewriter) -> Replacement:
    """clamp(x) -> x, where the clamp before it or a quantization already keeps x within the bounds."""
    (x,), info = node.inputs, node.output.info
    if layer.bounds is None or x.info != info or not is_exact_in_floats(info):
        return None
    (low, high), (lowest, highest) = stored(layer.bounds, info), stored(bounds_of(x) or UNBOUNDED, info)
    return x if low <= lowest and highest <= high else None


@rewrite(Activation)
def merge_clamps(layer: Activation, node: Node, build: Rewriter) -> Replacement:
    """clamp(clamp(x)) -> clamp(x), unless the second rounds to another encoding."""
    (x,) = node.inputs
    first, bounds = producer(x, Activation), bounds_of(x)
    if not (first and bounds and layer.bounds) or build.uses[x] > 1:
        return None
    if x.info != node.output.info or not is_exact_in_floats(x.info):
        return None
    low, high = (min(max(bound, layer.bounds[0]), layer.bounds[1]) for bound in bounds)
    return build.absorbing(node, first).like(node, Activation.clamp(low, high), *first.inputs)


REWRITES = (bound_to_clamp, drop_idle_clamp, merge_clamps)
