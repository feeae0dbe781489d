"""Runs parts of a graph on samples."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias, TypeVar

from numpy.typing import ArrayLike

from ..graph import Graph, Node, Tensor
from ..layer import Layer
from ..optimizer.folding import value_of
from ..runtime.pipeline import compile
from ..tensor import Array

Item = TypeVar("Item")

Inputs: TypeAlias = Mapping[str, ArrayLike]

Sample: TypeAlias = Sequence[Array]
"""The values of a graph's arguments: its inputs, and then its states."""

Progress: TypeAlias = Callable[[str, int, int | None], None]
"""Is told the name of a stage, how many of its steps are done, and how many there are if that is known."""

LEAST_COMPILED_WORK = 2**25
"""For fewer elements than this, over all runs, generating code takes longer than it saves."""


def runner(
    arguments: Iterable[Tensor], results: Iterable[Tensor], runs: int
) -> Callable[[Iterable[Array]], list[Array]]:
    """A function from the values of some tensors to those of others."""
    graph = Graph.between(arguments, results).detached()
    work = runs * sum(map(_work, graph.nodes))
    network = compile(graph, None if work >= LEAST_COMPILED_WORK else ["CpuRef"], threads=1)
    names = list(graph.inputs)
    return lambda values: list(network.run(dict(zip(names, values, strict=True))).values())


def _work(node: Node) -> int:
    """NumPy does about 64 products of a matrix in the time that it takes over one element of another layer."""
    return node.output.info.size + node.layer.multiplies(node.input_infos, node.output.info) // 64


def applied(layer: Layer, *values: Array) -> Array:
    """What one layer makes of these values."""
    return value_of(Node(layer, map(Tensor.constant, values)).output)


def tracked(items: Sequence[Item], stage: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(stage, done, len(items))
        yield item
    progress(stage, len(items), len(items))
