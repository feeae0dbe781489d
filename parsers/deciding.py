"""Branches and loops that cannot be one layer, and so are decided by a condition that each run measures."""

from collections.abc import Iterable

from ..core.errors import UnsupportedError
from ..core.graph import Node, Tensor
from ..core.layers import StandIn
from ..core.optimizer.tracing import NOT_MEASURABLE, current_trace, sizes_in


class ShapesVary(UnsupportedError):
    """A shape differs from branch to branch or from turn to turn, or depends on the data inside one."""


def holds(condition: Tensor, name: str) -> bool:
    """The graph is right only for runs that agree with the answer. The others get a graph of their own."""
    return sizes_in(condition, f"{name}.condition")[0] > 0


def takes_turn(condition: Tensor, name: str, turn: int) -> bool:
    """The same for a loop. Where nothing is known of a run, it takes one turn, which shows all of its layers."""
    if condition.follows_from_shapes:
        return holds(condition, name)
    return bool(current_trace().measure(condition, f"{name}.condition", [int(turn == 0)], (0, 1)).item() > 0)


def check_readable(nodes: Iterable[Node], lead: str) -> None:
    """Operators that cannot be read make a whole branch or loop one StandIn, which names them all."""
    found = {f"{node.layer.operator} ({node.layer.reason})": None for node in nodes if isinstance(node.layer, StandIn)}
    if found:
        refusal = ShapesVary if any(NOT_MEASURABLE in each for each in found) else UnsupportedError
        raise refusal(f"{lead} {', '.join(found)}")
