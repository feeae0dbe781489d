"""Operators for which the data decides the size of the output."""

from ....core.graph import Tensor
from ....core.layers import Builder, Gather
from ...selecting import equal_rows, places_of_true
from ..lowering import check_generated, plain
from ..operator import Operator, handles
from ..tensors import encoding_of


@handles("WHERE")
def where(op: Operator, build: Builder) -> Tensor:
    """The coordinates of each stored value that is not zero."""
    return build.transpose(places_of_true(build, _selector(op, build), op.name), (1, 0))


@handles("UNIQUE")
def unique(op: Operator, build: Builder) -> tuple[Tensor, Tensor]:
    """The values in the order in which they first come, and for each element its place among them."""
    x = _selector(op, build)
    (size,) = x.info.shape_of_rank(1)
    groups = equal_rows(build, build.reshape(x, (size, 1)), op.name, is_sorted=False)
    return build.add(Gather(0), x, groups.firsts), build.convert(groups.numbers, encoding_of(op.stored_output(1)))


def _selector(op: Operator, build: Builder) -> Tensor:
    """If it is constant, it is worked out at once."""
    x = op.known(0, "input")
    if x.is_static:
        check_generated(x.info.size)
    return plain(build, x)
