"""What the two ways of quantizing have in common: each copies the float graph, node by node."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..graph import Graph, Node, Tensor


class Copy(ABC):
    """A quantized copy of a float graph. It reads the float graph's own arguments."""

    source: Graph
    bits: dict[Node, int]
    """The layers of the source that were narrowed, and how wide their weights now are."""

    @abstractmethod
    def floats(self, tensor: Tensor) -> Tensor:
        """What stands for a tensor of the source, stored as that is."""

    @abstractmethod
    def alone(self, node: Node, inputs: Sequence[Tensor]) -> Tensor:
        """What one of the narrowed layers would give in a model that is otherwise float."""

    def graph(self) -> Graph:
        return self.source.with_ends(self.source.arguments, [self.floats(result) for result in self.source.results])
