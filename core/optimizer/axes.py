"""The arithmetic of permuting and regrouping axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..graph import Tensor
from ..layers import Builder, Transpose
from ..sizes import exact_quotient, example, is_open, same
from ..tensor import Shape


def argsort(keys: Sequence[float]) -> Shape:
    """Of a permutation, this is the inverse."""
    return tuple(sorted(range(len(keys)), key=keys.__getitem__))


def channels_first(rank: int) -> Shape:
    """The permutation from NHWC to NCHW, and its kin of other ranks."""
    return (0, rank - 1, *range(1, rank - 1))


def moves_data(shape: Shape, order: Sequence[int]) -> bool:
    """Whether a transpose changes the order in memory, which moving axes of size 1 does not."""
    axes = [axis for axis in order if not same(shape[axis], 1)]
    return axes != sorted(axes)


def untransposed(tensor: Tensor) -> tuple[Tensor, Shape]:
    """The input and permutation of the Transpose that makes a tensor; else the tensor, in its own order."""
    node = tensor.producer
    if node and isinstance(node.layer, Transpose):
        return node.inputs[0], node.layer.permutation
    return tensor, tuple(range(tensor.info.rank))


def transposed_weights(build: Builder, weights: Tensor, order: Shape) -> Tensor | None:
    """Scales for each channel move with their axis, which only a constant allows."""
    quantization = weights.info.quantization
    if quantization is None or quantization.axis is None:
        return build.transpose(weights, order)
    moved = replace(quantization, axis=order.index(quantization.axis))
    return None if weights.value is None else Tensor.constant(weights.value.transpose(order), moved)


@dataclass(frozen=True)
class Regrouping:
    """A transpose and then a reshape, seen as cutting the source's axes into pieces and grouping those anew."""

    pieces: Shape
    """Their sizes, none of them always 1, in the source's order."""
    groups: tuple[Shape, ...]
    """For each axis of the result, the indices of its pieces."""

    def order(self, axes: Sequence[int]) -> Shape:
        """The pieces of these axes of the result, one after another."""
        return tuple(piece for axis in axes for piece in self.groups[axis])


def regrouping(source: Shape, order: Shape, shape: Shape) -> Regrouping | None:
    """None if the reshape cuts across axes, as [2, 3] to [3, 2] does."""
    if any(same(size, 0) for size in shape):
        return None
    remaining = [(axis, source[axis]) for axis in reversed(order) if not same(source[axis], 1)]
    cuts: list[tuple[int, int]] = []
    groups = []
    for wanted in shape:
        first = len(cuts)
        while remaining and not same(wanted, 1):
            axis, size = remaining.pop()
            if (rest := _quotient(wanted, size)) is not None:
                cuts.append((axis, size))
                wanted = rest
            elif (rest := _quotient(size, wanted)) is not None:
                cuts.append((axis, wanted))
                remaining.append((axis, rest))
                wanted = 1
            else:
                return None
        if not same(wanted, 1):
            return None
        groups.append(range(first, len(cuts)))
    if remaining:
        return None
    in_source = argsort([axis for axis, _ in cuts])
    pieces = tuple(cuts[index][1] for index in in_source)
    return Regrouping(pieces, tuple(tuple(map(in_source.index, group)) for group in groups))


def _quotient(size: int, divisor: int) -> int | None:
    """Two open sizes that are written differently may be equal all the same, as a mask's length and a text's are."""
    quotient = exact_quotient(size, divisor)
    may_be_equal = quotient is None and is_open(size) and is_open(divisor) and example(size) == example(divisor)
    return 1 if may_be_equal and size == divisor else quotient
