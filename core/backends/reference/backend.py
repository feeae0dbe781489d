"""CpuRef as the runtime sees it."""

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...graph import Graph
from ...locks import cached_property
from ...tensor import Array, Shape
from .. import common_rules
from ..protocol import Backend, Executable, Timing
from ..rules import Rules
from .interpreter import KERNELS, evaluate, interpret


class CpuRef(Backend):
    """Runs every layer in every type, in NumPy. The other backends are held to it."""

    name = "CpuRef"
    takes_open_sizes = True
    relies_on_guards = False
    rules = Rules(KERNELS).including(common_rules.rules)

    def describe(self) -> str:
        return f"NumPy {np.__version__}"

    def compile(self, partition: Graph) -> Executable:
        return _Interpreted(partition)


@dataclass(frozen=True)
class _Interpreted(Executable):
    graph: Graph

    def for_sizes(self, sizes: Shape) -> Executable:
        return self._for_sizes(sizes) if sizes else self

    @cached_property
    def _for_sizes(self) -> Callable[[Shape], Executable]:
        graph = self.graph
        return functools.lru_cache(4)(lambda sizes: _Interpreted(graph.with_sizes(lambda symbol: sizes[symbol.index])))

    def __reduce__(self) -> tuple[type[Executable], tuple[Graph]]:
        return _Interpreted, (self.graph,)

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        return [np.array(result, order="C") for result in interpret(self.graph, arguments)]

    def timings(self, arguments: Sequence[Array]) -> list[Timing]:
        values, timings = dict(zip(self.graph.arguments, arguments, strict=True)), []
        for node in self.graph.nodes:
            inputs = [values[tensor] if tensor.value is None else tensor.value for tensor in node.inputs]
            start = time.perf_counter()
            values.update(zip(node.outputs, evaluate(node, inputs), strict=True))
            timings.append(Timing.of(node, time.perf_counter() - start))
        return timings
