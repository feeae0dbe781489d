"""Checks on random inputs that a converted model computes what its source does."""

from dataclasses import dataclass

from ... import Error, Graph, TensorInfo, compile, difference
from ...data.values import Array, is_integer, random_values
from ..common.command import AnswerIsNo
from ..common.differences import difference_in_words

RUNS = 2
"""More than one, so that recurrent state is compared too."""


@dataclass(frozen=True)
class Proof:
    runs: int
    largest_difference: float
    """As a share of the output's largest value."""

    def __str__(self) -> str:
        agreement = f"within {self.largest_difference:.1e} of" if self.largest_difference else "exactly"
        return f"read back, it gives {agreement} the source's outputs on {self.runs} seeded inputs"


def prove(source: Graph, converted: Graph) -> Proof:
    """Runs both on the reference backend, and raises AnswerIsNo if they differ."""
    for theirs, ours in ((source.inputs, converted.inputs), (source.outputs, converted.outputs)):
        if [(name, x.info) for name, x in theirs.items()] != [(name, x.info) for name, x in ours.items()]:
            wanted, found = ([f"{name!r}: {tensor.info}" for name, tensor in ends.items()] for ends in (theirs, ours))
            raise AnswerIsNo(f"the converted model has {found} in place of {wanted}, so nothing was written")
    feeds = [
        {name: random_values(tensor.info, (run, index)) for index, (name, tensor) in enumerate(source.inputs.items())}
        for run in range(RUNS)
    ]
    try:
        expected, actual = _outputs(source, feeds), _outputs(converted, feeds)
    except Error as error:
        raise Error(f"{error}. So the conversion cannot be checked; --no-verify writes it unchecked") from error
    differences = [
        _difference(name, wanted[name], found[name], tensor.info)
        for wanted, found in zip(expected, actual, strict=True)
        for name, tensor in source.outputs.items()
    ]
    return Proof(RUNS, max(differences, default=0))


def _outputs(graph: Graph, feeds: list[dict[str, Array]]) -> list[dict[str, Array]]:
    return list(map(compile(graph, ["CpuRef"]).run, feeds))


def _difference(name: str, expected: Array, actual: Array, info: TensorInfo) -> float:
    """Only floats may differ at all: lowering a layer may reorder its sums."""
    if actual.shape != expected.shape:
        raise AnswerIsNo(f"output {name!r} is {list(actual.shape)}, not {list(expected.shape)}, so nothing was written")
    found = difference(actual, expected, info, 0 if is_integer(info) else None)
    if not found.passed:
        raise AnswerIsNo(f"output {name!r} is {difference_in_words(found)}, so nothing was written")
    return found.error
