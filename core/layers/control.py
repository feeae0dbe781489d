"""Layers that hold graphs. Those are closed: whatever they read from outside comes as an input, by position."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import LayerError
from ..graph import Graph, Node, Tensor
from ..layer import Layer
from ..locks import cached_property
from ..tensor import BOOL, TensorInfo

MAX_NESTING = 16
MAX_TRIPS = 100_000
"""How many turns a While may take, counting those of the Whiles inside it. One more stops the run."""


@dataclass(frozen=True)
class ControlFlow(Layer):
    """Runs graphs as the values of its inputs decide."""

    @property
    @abstractmethod
    def graphs(self) -> tuple[Graph, ...]:
        """The graphs that it holds, in the order of its fields."""

    @property
    @abstractmethod
    def changing(self) -> int:
        """How many of the first inputs its graphs do not simply get as they are."""

    def turns(self, inputs: Sequence[TensorInfo]) -> int:
        """How often its graphs run; 1 if only a run can tell."""
        return 1

    @cached_property
    def nesting(self) -> int:
        layers = (node.layer for graph in self.graphs for node in graph.nodes)
        return 1 + max((layer.nesting for layer in layers if isinstance(layer, ControlFlow)), default=0)

    @cached_property
    def layers_in_a_turn(self) -> int:
        """With those of the loops inside counted for each of their turns."""
        return sum(_unrolled_count(node) for graph in self.graphs for node in graph.nodes) or 1

    def check_graphs(self, arguments: Sequence[TensorInfo]) -> None:
        if self.nesting > MAX_NESTING:
            raise LayerError(f"branches and loops are nested deeper than the limit of {MAX_NESTING}")
        for graph in self.graphs:
            if graph.states:
                raise LayerError("a branch or loop cannot keep state of its own")
            check_same("an inner graph takes", _infos(graph.arguments), "is given", arguments)


@dataclass(frozen=True)
class If(ControlFlow):
    """The results of one of two graphs, as the first input says. Both take all the other inputs."""

    then_branch: Graph
    else_branch: Graph

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return self.then_branch, self.else_branch

    @property
    def changing(self) -> int:
        return 1

    def infer(self, condition: TensorInfo, *arguments: TensorInfo) -> tuple[TensorInfo, ...]:
        _check_condition([condition])
        self.check_graphs(arguments)
        results = _infos(self.then_branch.results)
        check_same("shapes are fixed, and one branch gives", results, "the other", _infos(self.else_branch.results))
        if not results:
            raise LayerError("the branches give nothing")
        return results


@dataclass(frozen=True)
class While(ControlFlow):
    """Replaces the first inputs by the body's results for as long as the condition holds. Both take all the inputs.

    The body's last `stacked` results are collected instead, along a new first axis. Since shapes are fixed, a loop
    that has any must take exactly `trips` turns.
    """

    condition: Graph
    body: Graph
    stacked: int = 0
    trips: int = 0

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return self.condition, self.body

    @property
    def carried(self) -> int:
        """How many of the inputs change from turn to turn."""
        return len(self.body.outputs) - self.stacked

    @property
    def changing(self) -> int:
        return self.carried

    def turns(self, inputs: Sequence[TensorInfo]) -> int:
        return self.trips if self.stacked else 1

    def infer(self, *inputs: TensorInfo) -> tuple[TensorInfo, ...]:
        self.check_graphs(inputs)
        _check_condition(_infos(self.condition.results))
        results = _infos(self.body.results)
        if not (results and 0 <= self.stacked <= len(results)):
            raise LayerError(f"the body gives {len(results)} results, of which {self.stacked} are to be stacked")
        if not 0 <= self.trips <= MAX_TRIPS:
            raise LayerError(f"the loop takes {self.trips} turns, but the limit is {MAX_TRIPS}")
        carried, collected = results[: self.carried], results[self.carried :]
        check_same("shapes are fixed, and the loop starts from", inputs[: self.carried], "goes on with", carried)
        return (*carried, *(info.with_shape((self.trips, *info.shape)) for info in collected))


def _unrolled_count(node: Node) -> int:
    layer = node.layer
    return layer.turns(node.input_infos) * layer.layers_in_a_turn if isinstance(layer, ControlFlow) else 1


def _infos(tensors: Sequence[Tensor]) -> tuple[TensorInfo, ...]:
    return tuple(tensor.info for tensor in tensors)


def check_same(one: str, first: Sequence[TensorInfo], other: str, second: Sequence[TensorInfo]) -> None:
    if tuple(first) != tuple(second):
        raise LayerError(f"{one} ({', '.join(map(str, first))}) but {other} ({', '.join(map(str, second))})")


def _check_condition(infos: Sequence[TensorInfo]) -> None:
    if [(info.dtype, info.size) for info in infos] != [(BOOL, 1)]:
        raise LayerError(f"the condition must be one boolean, not ({', '.join(map(str, infos))})")
