"""Support as data: each rule is a sentence for the documentation, and a check that says what breaks it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..errors import UnsupportedError
from ..graph import Graph, Node
from ..layer import Layer
from ..layers import Composite, ControlFlow, StandIn, expansion

Check: TypeAlias = Callable[[Any, Node], str | None]
"""From a layer and its node to what is wrong with them, or None."""


@dataclass(frozen=True)
class Rule:
    requirement: str
    kinds: tuple[type[Layer], ...]
    check: Check


@dataclass
class Rules:
    """The layers that a backend has kernels for, and what it requires of them."""

    kernels: Collection[type[Layer]]
    requirements: list[Rule] = field(default_factory=list)

    def require(self, requirement: str, of: tuple[type[Layer], ...] = (Layer,)) -> Callable[[Check], Check]:
        def register(check: Check) -> Check:
            self.requirements.append(Rule(requirement, of, check))
            return check

        return register

    def including(self, *others: "Rules") -> "Rules":
        """These rules together with some that several backends share."""
        self.requirements += [rule for other in others for rule in other.requirements]
        return self

    def reasons(self, node: Node) -> list[str]:
        """Every reason not to take this node; none if it is supported."""
        layer = node.layer
        if isinstance(layer, StandIn):
            return [f"{layer.operator}: {layer.reason}"]
        findings = ((rule, rule.check(layer, node)) for rule in self.requirements if isinstance(layer, rule.kinds))
        reasons = [f"{finding}, but {rule.requirement}" for rule, finding in findings if finding]
        if type(layer) in self.kernels:
            return reasons + self._inner_reasons(layer.graphs if isinstance(layer, ControlFlow) else ())
        if not isinstance(layer, Composite):
            return [f"there is no kernel for {layer.kind}"]
        try:
            return reasons or self._inner_reasons([expansion(node)])
        except UnsupportedError as error:
            return [str(error)]

    def _inner_reasons(self, graphs: Iterable[Graph]) -> list[str]:
        parts = (part for graph in graphs for part in graph.nodes)
        needed = (part for part in parts if not part.is_static or isinstance(part.layer, StandIn))
        return list(dict.fromkeys(f"in its {part.layer.kind}, {why}" for part in needed for why in self.reasons(part)))
