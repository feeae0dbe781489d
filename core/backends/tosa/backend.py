"""TosaRef as the runtime sees it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

from ...graph import Graph, Node, Origin, Tensor
from ...layers import Builder, Composite
from ...tensor import Array, TensorInfo
from ..protocol import Backend, Executable, Timing
from . import flatbuffer
from .lowering import lower
from .program import Program
from .reference_model import ReferenceModel
from .rules import rules


@dataclass(frozen=True)
class PreCompiled(Composite):
    """A whole partition as one TOSA program."""

    body: Graph
    program: Program

    def infer(self, *inputs: TensorInfo) -> tuple[TensorInfo, ...]:
        return tuple(tensor.info for tensor in self.body.results)

    def expand(self, build: Builder, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.body.applied_to(inputs))

    def multiplies(self, inputs: tuple[TensorInfo, ...], output: TensorInfo) -> int:
        return sum(node.layer.multiplies(node.input_infos, node.output.info) for node in self.body.nodes)


class TosaRef(Backend):
    """Lowers each partition to TOSA, and runs it on the official reference model."""

    name = "TosaRef"
    rules = rules

    def why_unavailable(self) -> str | None:
        return flatbuffer.why_unavailable()

    def describe(self) -> str:
        return f"the reference model of tosa-tools {version('tosa-tools')}"

    def rewrite(self, partition: Graph) -> Graph:
        origin = Origin(partition.nodes[-1].name).joined(*(node.origin for node in partition.nodes))
        node = Node(PreCompiled(partition, lower(partition)), partition.arguments, origin=origin)
        return partition.with_ends(node.inputs, node.outputs)

    def units(self, partition: Graph) -> Graph:
        """Nothing fuses in a program, and along one the layers' roundings would add up to look like a fault."""
        return partition

    def compile(self, partition: Graph) -> Executable:
        is_rewritten = isinstance(partition.nodes[0].layer, PreCompiled)
        (node,) = (partition if is_rewritten else self.rewrite(partition)).nodes
        return _Simulation(node, self.options.threads)


class _Simulation(Executable):
    def __init__(self, node: Node, threads: int) -> None:
        assert isinstance(node.layer, PreCompiled)
        self._model = ReferenceModel(node.layer.program, threads)
        self._input_types = [value.type for value in node.layer.program.inputs]
        self._output_types = [tensor.info.dtype for tensor in node.outputs]
        self._timing = replace(Timing.of(node, 0), layers=tuple(part.name for part in node.layer.body.nodes))

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        results = self._model.run([x.view(type) for x, type in zip(arguments, self._input_types, strict=True)])
        return [result.view(type) for result, type in zip(results, self._output_types, strict=True)]

    def timings(self, arguments: Sequence[Array]) -> list[Timing]:
        start = time.perf_counter()
        self(arguments)
        return [replace(self._timing, seconds=time.perf_counter() - start)]
