"""Holds a run to another backend, to saved outputs or to a peer, and names the first layer that is off."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import click

from ... import Comparison, Difference, Error, LayerComparison, TensorInfo, compare, compile, difference, save
from ...data.shapes import fits, is_open
from ...data.values import Array, Arrays
from ...data.words import finite, quoted
from ..common.causes import operators_of
from ..common.differences import amount, difference_in_words, size_in_words
from ..common.model import CompiledModel
from ..common.tables import Cell, print_table
from ..common.text import print_facts, shortened
from ..results.saving import write_arrays
from .options import Comparing
from .peers import peer_outputs
from .saved import Saved

PEER_SPREAD = 2
"""A quantized model amplifies single roundings, so it may be off by this many times what a peer's own kernels are."""
WIDEST_SPREAD = 0.05
"""Kernels that differ by a larger share of an output would excuse a wrong result too."""


@dataclass(frozen=True)
class Verdict:
    """One comparison. Only that between backends knows of layers. Every layer and every output must pass."""

    against: str
    expected: Arrays
    outputs: Mapping[str, Difference]
    layers: Sequence[LayerComparison] = ()
    first_bad: LayerComparison | None = None
    reproducer: str | None = None
    """The command that runs the first bad layer alone."""
    undecided: Mapping[str, Difference] = field(default_factory=dict)
    """For each output that the peer's own kernel sets disagree on too much to judge it, how far apart they are."""

    @property
    def failure(self) -> str | None:
        if layer := self.first_bad:
            what = f"{layer.name!r} ({operators_of([layer])} on {layer.backend})"
            return f"the first layer that differs from {self.against} is {what}: {difference_in_words(layer.own)}"
        if wrong := [name for name, found in self.outputs.items() if not found.passed and name not in self.undecided]:
            return f"{self.against} has other values for {quoted(wrong)}{self._growth()}"
        if self.undecided:
            apart = ", ".join(f"{name!r} by {size_in_words(spread)}" for name, spread in self.undecided.items())
            return (
                f"{self.against} cannot judge this run, since its own kernel sets differ on {apart}; "
                "cut the model earlier with --outputs, or give --tolerance"
            )
        return None

    def _growth(self) -> str:
        layer = next((layer for layer in self.layers if not layer.accumulated.passed), None)
        if layer is None:
            return ""
        return f": no layer is off on its own, but small errors grow beyond the tolerance at {layer.name!r}"

    def print(self) -> None:
        click.echo()
        if self.layers:
            headings = ("#", "Backend", "Operators", "Own error", "Accumulated", "Name")
            print_table(headings, self._rows(), numeric=("#", "Own error", "Accumulated"))
        print_facts(self.facts())

    def facts(self) -> list[tuple[str, str]]:
        facts = [("Against", self.against)]
        for name, found in self.outputs.items():
            facts.append(("Output", f"{name}: {difference_in_words(found, name not in self.undecided)}"))
        judged = "layer and output" if self.layers else "output"
        facts.append(("Verdict", self.failure or f"every {judged} is within tolerance"))
        return [*facts, ("Reproduce", self.reproducer)] if self.reproducer else facts

    def _rows(self) -> Iterator[list[Cell]]:
        for number, layer in enumerate(self.layers, 1):
            errors = amount(layer.own), amount(layer.accumulated)
            cells = (str(number), layer.backend, operators_of([layer]), *errors, shortened(layer.name))
            yield [(cell, "" if layer.own.passed else "bold red") for cell in cells]

    def as_json(self) -> dict[str, Any]:
        return {
            "against": self.against,
            "passed": not self.failure,
            "outputs": {name: _as_json(found) for name, found in self.outputs.items()},
            "undecided": list(self.undecided),
            "layers": [vars(x) | {"own": _as_json(x.own), "accumulated": _as_json(x.accumulated)} for x in self.layers],
            "first_bad": self.first_bad and self.first_bad.name,
        }


def verdicts(
    model: CompiledModel, comparing: Comparing, inputs: Arrays, outputs: Arrays, saved: Saved | None
) -> Iterator[Verdict]:
    if backends := comparing.backends:
        yield _against_backends(backends, model, comparing, inputs, outputs)
    if saved:
        yield _against(",".join(comparing.files), [saved.like(outputs)], model, outputs, comparing.tolerance)
    if comparing.peer:
        yield _against(*peer_outputs(model, inputs), model, outputs, comparing.tolerance)


def _against_backends(
    backends: Sequence[str], model: CompiledModel, comparing: Comparing, inputs: Arrays, outputs: Arrays
) -> Verdict:
    """The outputs that count are those of the run that the user sees, and not of the one that goes layer by layer."""
    found = compare(model.graph, inputs, reference=backends, tolerance=comparing.tolerance, **model.recipe.keywords)
    expected = compile(model.graph, backends).run(inputs)
    differences = {
        name: _difference(outputs[name], expected[name], info, found.outputs[name].tolerance)
        for name, info in model.network.outputs.items()
    }
    command = _save_reproducer(found, model, comparing)
    return Verdict(",".join(backends), expected, differences, found.layers, found.first_bad, command)


def _against(
    name: str, candidates: Sequence[Arrays], model: CompiledModel, outputs: Arrays, tolerance: float | None
) -> Verdict:
    """Each output is held to the nearest of the candidates."""
    expected, differences, undecided = {}, {}, {}
    for output in candidates[0]:
        info, arrays = model.network.outputs[output], [candidate[output] for candidate in candidates]
        if arrays[0].shape != outputs[output].shape and not (is_open(info.shape) and fits(arrays[0].shape, info.shape)):
            raise Error(f"output {output!r} is {info}, but has the shape {list(arrays[0].shape)} in {name}")
        pairs = ((_difference(outputs[output], array, info, tolerance), array) for array in arrays)
        nearest, expected[output] = min(pairs, key=lambda pair: pair[0].error)
        if tolerance is None and len(arrays) > 1:
            spread = max(
                (_difference(a, b, info, None) for a, b in combinations(arrays, 2)), key=lambda found: found.error
            )
            if spread.error <= WIDEST_SPREAD * _extent(spread, expected[output], info):
                nearest = replace(nearest, tolerance=max(nearest.tolerance, PEER_SPREAD * spread.error))
            elif not nearest.passed:
                undecided[output] = spread
        differences[output] = nearest
    return Verdict(name, expected, differences, undecided=undecided)


def _difference(actual: Array, expected: Array, info: TensorInfo, tolerance: float | None) -> Difference:
    """Where the data decides a size, two runs may differ in that too. No element then counts as right."""
    if actual.shape != expected.shape:
        return Difference(max(actual.size, expected.size, 1), "elements", 0)
    return difference(actual, expected, info, tolerance)


def _extent(found: Difference, array: Array, info: TensorInfo) -> float:
    """All of an output, in the unit of this difference."""
    if info.quantization:
        _, zero_points = info.quantization.along(array.ndim)
        return float(abs(array.astype(float) - zero_points).max(initial=0))
    return array.size if found.unit == "elements" else 1


def _save_reproducer(found: Comparison, model: CompiledModel, comparing: Comparing) -> str | None:
    if not (found.first_bad and found.reproducer and (path := comparing.reproducer)):
        return None
    save(found.reproducer.graph, path)
    files = [path]
    if found.reproducer.inputs and (archive := comparing.reproducer_inputs):
        write_arrays(archive, found.reproducer.inputs)
        files.append(archive)
    placing = model.recipe.placing
    flags: dict[str, object] = {"-c": found.first_bad.backend, "-B": ",".join(comparing.backends or ())}
    flags |= {"--cpu": placing.cpu, "--device": placing.device, "--tolerance": comparing.tolerance}
    words = (word for flag, value in flags.items() if value is not None for word in (flag, value))
    return shlex.join(map(str, ["armnn-run", *files, *words]))


def _as_json(found: Difference) -> dict[str, Any]:
    return {"error": finite(found.error), "unit": found.unit, "tolerance": found.tolerance, "passed": found.passed}
