"""Support as data: each rule is a sentence for the documentation, and a check that says what breaks it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..graph import Node
from ..layers import Composite, Layer, StandIn, expansion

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
            return reasons
        if not isinstance(layer, Composite):
            return [f"there is no kernel for {layer.kind}"]
        parts = (part for part in expansion(node).nodes if not part.is_static)
        return reasons or list(dict.fromkeys(f"in its {p.layer.kind}, {why}" for p in parts for why in self.reasons(p)))
