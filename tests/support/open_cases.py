"""Compiles a graph with open sizes once, for CpuAcc alone, and holds it to CpuRef at the exact shapes of many runs."""

from dataclasses import replace

import numpy as np

from armnn.core.backends.reference import evaluate
from armnn.core.runtime.plan import make_plan
from armnn.core.runtime.report import refuse_unplaced
from armnn.core.runtime.settings import CompileOptions
from armnn.core.runtime.variant import Variant
from armnn.core.sizes import Evaluator, Symbol, guarding, substituted
from armnn.core.tensor import MAX_ELEMENTS
from support.cpu_cases import Cases, tolerance_for
from support.graphs import assert_same, keeping_narrow_floats, random_array
from support.guard_pages import guard_pages


def open_sizes(*examples, low=0):
    """With a `low` of 0 they are like sizes that a run measures, and with 2 like the axes of an input."""
    return [Symbol(index, f"n{index}", example, low, MAX_ELEMENTS).size for index, example in enumerate(examples)]


def at(holder, sizes):
    return substituted(holder, lambda symbol: sizes[symbol.index])


def passing(guards, runs):
    return list(filter(Evaluator.of_guards(guards).evaluate, runs))


def exact_results(graph, sizes, arrays):
    """What CpuRef's kernels make of each layer as it stands, with no pass before them."""
    with guarding():
        graph = at(graph, sizes)
    values = dict(zip(graph.arguments, arrays, strict=True))
    for node in graph.nodes:
        values.update(zip(node.outputs, evaluate(node, [values.get(x, x.value) for x in node.inputs]), strict=True))
    return [values[y] for y in graph.results]


def compiled(graph, size_count, target=None, threads=1):
    with keeping_narrow_floats():
        plan = make_plan(graph, CompileOptions(["CpuAcc"], threads, target))
    refuse_unplaced(plan.report)
    with np.errstate(all="ignore"):
        return Variant(plan, size_count)


def check_runs(graph, runs, draw, target=None, threads=2, tolerance=None, spared=0):
    """One variant must take these runs, each a tuple of sizes, but for the share that is `spared`.

    `draw` gives an array for an input and its exact info.
    """
    assert runs
    with guard_pages() as guards:
        variant = compiled(graph, len(runs[0]), target, threads)
        refused = [sizes for sizes in runs if not variant.gate.admits(sizes)]
        assert len(refused) <= spared * len(runs), f"the guards refuse {refused}"
        for sizes in filter(variant.gate.admits, runs):
            arrays = [draw(x, at(x.info, sizes)) for x in graph.arguments]
            expected = exact_results(graph, sizes, arrays)
            for guards.at_end in (True, False):
                actual = variant.run(list(map(guards.copy, arrays)), [], sizes)
                for (name, y), *pair in zip(graph.outputs.items(), actual, expected, strict=True):
                    try:
                        assert_same(*pair, tolerance or tolerance_for(y, target))
                    except AssertionError as error:
                        raise AssertionError(f"at {sizes}, {name}{error}") from None
    return variant


class OpenCases(Cases):
    """Shapes may hold open sizes. The examples give each quantized result its scale."""

    def __init__(self, rng):
        super().__init__(rng)
        self.makers = {}
        self.guards = ()

    def draw(self, x, info):
        return self.makers[x](info) if x in self.makers else random_array(self.rng, info)

    def indices(self, shape, count):
        """An input of valid indices, from either end, into an axis of this size."""
        x = self.input(shape, np.int32, value=0)
        self.makers[x] = lambda info: self.rng.integers(-count, count, info.shape, info.dtype)
        return x

    @property
    def graph(self):
        return replace(super().graph, guards=list(self.guards))
