"""Sequences of tensors, which exporters use for Python's lists. They exist only while parsing."""

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, positive_axis
from ..operator import MAX_LIST_LENGTH, Operator, handles
from ..translation import inline
from ..values import TensorList, tensors_of
from .common import constant, unstacked


@handles("SequenceEmpty", "SequenceConstruct")
def construct(op: Operator, build: Builder) -> TensorList:
    op.ignore("dtype")
    return TensorList(tuple(op.inputs()) if op.values else ())


@handles("SequenceLength")
def length(op: Operator, build: Builder) -> Tensor:
    return constant(len(op.sequence()))


@handles("SequenceAt")
def at(op: Operator, build: Builder) -> Tensor:
    items = op.sequence()
    return items[_position(op.integer("position", input=1), len(items))]


@handles("SequenceInsert")
def insert(op: Operator, build: Builder) -> TensorList:
    items = op.sequence()
    place = op.integer("position", len(items), input=2)
    place = place if place == len(items) else _position(place, len(items))
    return TensorList((*items[:place], op.input(1), *items[place:]))


@handles("SequenceErase")
def erase(op: Operator, build: Builder) -> TensorList:
    items = op.sequence()
    place = _position(op.integer("position", -1, input=1), len(items))
    return TensorList(items[:place] + items[place + 1 :])


@handles("SplitToSequence")
def split(op: Operator, build: Builder) -> TensorList:
    x, split, keeps_axis = op.input(), op.optional(1), op.flag("keepdims", True)
    axis = positive_axis(op.integer("axis", 0), x.info.rank)
    if split and split.info.rank:
        return TensorList(tuple(build.split(x, axis, op.integers("split", input=1))))
    size, chunk = x.shape[axis], op.integer("split", 1, input=1)
    if chunk < 1 or size // chunk > MAX_LIST_LENGTH:
        raise LayerError(f"a size of {size} does not split into at most {MAX_LIST_LENGTH} parts of {chunk}")
    if not split and not keeps_axis:
        return TensorList(tuple(unstacked(build, x, axis)))
    return TensorList(tuple(build.split(x, axis, [min(chunk, size - start) for start in range(0, size, chunk)])))


@handles("ConcatFromSequence")
def concat(op: Operator, build: Builder) -> Tensor:
    return (build.stack if op.flag("new_axis") else build.concat)(op.sequence(), op.integer("axis"))


@handles("SequenceMap")
def map_over(op: Operator, build: Builder) -> list[TensorList]:
    """An input that is a tensor goes whole to each turn."""
    count, body, values = len(op.sequence()), op.graph("body"), map(op.value, range(len(op.values)))
    columns = [value.items if isinstance(value, TensorList) else (value,) * count for value in values]
    rows = [tensors_of(inline(op.scope, body, arguments)) for arguments in zip(*columns, strict=True)]
    return [TensorList(tuple(row[index] for row in rows)) for index in range(len(body.output))]


def _position(position: int, count: int) -> int:
    if not -count <= position < count:
        raise LayerError(f"position {position} is outside a sequence of {count} tensors")
    return position % count
