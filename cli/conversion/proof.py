"""Shows that a converted model computes what its source does."""

from dataclasses import dataclass

import numpy as np

from ... import Error, Graph, TensorInfo, compile
from ..common.command import AnswerIsNo
from ..common.values import Array, random_values, real

RUNS = 2
"""More than one, so that recurrent state is compared too."""
TOLERANCE = 1e-4
"""For float32, as a share of an output's largest value: lowering a layer may reorder its sums."""
NARROW_TOLERANCE = 2e-2
"""The same for 16-bit floats."""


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
        wanted, found = ([f"{name!r}: {tensor.info}" for name, tensor in ends.items()] for ends in (theirs, ours))
        if wanted != found:
            raise AnswerIsNo(f"the converted model has {found} in place of {wanted}, so nothing was written")
    feeds = [
        {name: random_values(tensor.info, (run, index)) for index, (name, tensor) in enumerate(source.inputs.items())}
        for run in range(RUNS)
    ]
    try:
        expected = _outputs(source, feeds)
    except Error as error:
        raise Error(f"{error}. So the conversion cannot be proved; --no-verify writes it unproved") from error
    differences = [
        _difference(name, wanted[name], found[name], tensor.info)
        for wanted, found in zip(expected, _outputs(converted, feeds), strict=True)
        for name, tensor in source.outputs.items()
    ]
    return Proof(RUNS, max(differences, default=0))


def _outputs(graph: Graph, feeds: list[dict[str, Array]]) -> list[dict[str, Array]]:
    return list(map(compile(graph, ["CpuRef"]).run, feeds))


def _difference(name: str, expected: Array, actual: Array, info: TensorInfo) -> float:
    if info.dtype.kind in "iub":
        if wrong := np.count_nonzero(expected != actual):
            raise AnswerIsNo(
                f"output {name!r} changed in {wrong:,} of {expected.size:,} values, so nothing was written"
            )
        return 0
    expected, actual = real(expected, info), real(actual, info)
    finite = np.isfinite(expected)
    with np.errstate(all="ignore"):
        error = float(np.abs(actual[finite] - expected[finite]).max(initial=0))
        share = error and error / np.abs(expected[finite]).max()
    tolerance = NARROW_TOLERANCE if info.dtype.itemsize == 2 else TOLERANCE
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True) or not share <= tolerance:
        raise AnswerIsNo(f"output {name!r} changed by more than {tolerance:g} of its size, so nothing was written")
    return float(share)
