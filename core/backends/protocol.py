"""What the runtime asks of a backend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..graph import Graph
from ..tensor import Array
from .rules import Rules

Executable: TypeAlias = Callable[[Sequence[Array]], list[Array]]
"""From C-contiguous arrays for a graph's arguments, which it leaves alone, to fresh ones for its results."""


@dataclass(frozen=True)
class Options:
    """What the user asked of all backends."""

    threads: int = 1


class Backend(ABC):
    name: str
    rules: Rules
    """Which layers it takes. Placement, armnn-check and the support document all read these."""

    def why_unavailable(self) -> str | None:
        """What this machine lacks and how to get it, or None."""
        return None

    def rewrite(self, partition: Graph) -> Graph:
        """The backend's own rewrites, on a graph of layers that its rules accept."""
        return partition

    @abstractmethod
    def compile(self, partition: Graph, options: Options) -> Executable:
        """Makes a rewritten partition runnable."""
