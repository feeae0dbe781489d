"""Einstein sums, as diagonals, sums and matrix products of two operands at a time."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ....core.errors import LayerError
from ....core.graph import Tensor
from ....core.layers import Builder, Gather, ReduceOperation, broadcast
from ..operator import Operator, handles
from .common import MUL
from .matrices import multiply

TERM = r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?"


class Labelled(NamedTuple):
    """A tensor with a label for each axis: a letter, or a digit for those that an ellipsis stands for."""

    tensor: Tensor
    labels: str

    def sizes(self, labels: str) -> list[int]:
        return [self.tensor.shape[self.labels.index(label)] for label in labels]


@handles("Einsum")
def einsum(op: Operator, build: Builder) -> Tensor:
    inputs = op.inputs()
    terms, result = _labels(op.text("equation").replace(" ", ""), inputs)
    sizes: dict[str, int] = {}
    for x, term in zip(inputs, terms, strict=True):
        for label, size in zip(term, x.shape, strict=True):
            (sizes[label],) = broadcast((sizes.get(label, 1),), (size,))
    product, *rest = (_simplified(build, x, term) for x, term in zip(inputs, terms, strict=True))
    needed = Counter(result + "".join(operand.labels for operand in rest))
    for operand in rest:
        needed -= Counter(operand.labels)
        product = _contracted(build, product, operand, needed)
    product = _summed(build, product, result)
    ordered = _grouped(build, product, [label for label in result if label in product.labels])
    return build.reshape(ordered, [sizes[label] for label in result])


def _labels(equation: str, inputs: Sequence[Tensor]) -> tuple[list[str], str]:
    """Those of each input and of the result, with each ellipsis spelled out."""
    left, arrow, right = equation.partition("->")
    terms = left.split(",")
    spares = [x.info.rank - len(term.replace("...", "")) for x, term in zip(inputs, terms, strict=False)]
    fits = all(spare == 0 or (spare > 0 and "..." in term) for spare, term in zip(spares, terms, strict=False))
    if not (fits and len(terms) == len(inputs) and all(re.fullmatch(TERM, term) for term in (*terms, right))):
        raise LayerError(f"the equation {equation!r} does not fit inputs of {[list(x.shape) for x in inputs]}")
    digits = "".join(map(str, range(max(spares))))
    terms = [term.replace("...", digits[len(digits) - spare :]) for term, spare in zip(terms, spares, strict=True)]
    if not arrow:
        right = "..." + "".join(
            sorted(label for label, count in Counter(left).items() if count == 1 and label.isalpha())
        )
    result = right.replace("...", digits)
    if len(set(result)) < len(result) or not set(result) <= set("".join(terms)):
        raise LayerError(f"the result of {equation!r} must name distinct axes of the inputs")
    return terms, result


def _simplified(build: Builder, x: Tensor, labels: str) -> Labelled:
    """Without axes of size 1, which broadcast, and with the diagonal for each label that repeats."""
    labels = "".join(label for label, size in zip(labels, x.shape, strict=True) if size != 1)
    x = build.reshape(x, [size for size in x.shape if size != 1])
    for label, count in Counter(labels).items():
        if count > 1:
            size, others = x.shape[labels.index(label)], labels.replace(label, "")
            x = build.transpose(x, sorted(range(len(labels)), key=lambda axis: labels[axis] == label))
            rows = build.reshape(x, (*x.shape[: len(others)], size**count))
            diagonal = build.binary(MUL, build.positions(size), sum(size**power for power in range(count)))
            x, labels = build.add(Gather(len(others)), rows, diagonal), others + label
    return Labelled(x, labels)


def _summed(build: Builder, x: Labelled, kept: Collection[str]) -> Labelled:
    axes = [axis for axis, label in enumerate(x.labels) if label not in kept]
    labels = "".join(label for label in x.labels if label in kept)
    return Labelled(build.reduce(ReduceOperation.SUM, x.tensor, axes, keep_dims=False), labels) if axes else x


def _contracted(build: Builder, a: Labelled, b: Labelled, needed: Collection[str]) -> Labelled:
    a, b = _summed(build, a, {*needed, *b.labels}), _summed(build, b, {*needed, *a.labels})
    batch = "".join(label for label in a.labels if label in b.labels and label in needed)
    inner = "".join(label for label in a.labels if label in b.labels and label not in needed)
    rows, columns = ("".join(label for label in x.labels if label not in y.labels) for x, y in ((a, b), (b, a)))
    lead = [batch] if batch else []
    left, right = _grouped(build, a, [*lead, rows, inner]), _grouped(build, b, [*lead, inner, columns])
    y = multiply(build, left, right) if inner else build.binary(MUL, left, right)
    return Labelled(build.reshape(y, a.sizes(batch + rows) + b.sizes(columns)), batch + rows + columns)


def _grouped(build: Builder, x: Labelled, groups: Sequence[str]) -> Tensor:
    """One axis for each group of labels."""
    ordered = build.transpose(x.tensor, [x.labels.index(label) for label in "".join(groups)])
    return build.reshape(ordered, [math.prod(x.sizes(group)) for group in groups])
