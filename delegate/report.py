"""What the delegate took, and why it left the rest, as plain data."""

from dataclasses import dataclass

from ..core.errors import listed_causes


@dataclass(frozen=True)
class OperatorReport:
    subgraph: int
    index: int
    type: str
    """A builtin operator's name in the schema, or a custom one's code."""
    name: str
    """That of its first output."""
    reason: str | None
    """Why it is left to LiteRT, or None if it is taken."""


@dataclass(frozen=True)
class DelegateReport:
    operators: tuple[OperatorReport, ...]
    partition_count: int

    @property
    def left(self) -> tuple[OperatorReport, ...]:
        return tuple(operator for operator in self.operators if operator.reason)

    def __str__(self) -> str:
        partitions = f"{self.partition_count} partition{'s' * (self.partition_count != 1)}"
        text = (
            f"Arm NN takes {len(self.operators) - len(self.left)} of {len(self.operators)} operators, in {partitions}."
        )
        if causes := listed_causes((f"{operator.type}: {operator.reason}", operator.name) for operator in self.left):
            text += f" LiteRT keeps {causes}."
        return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
