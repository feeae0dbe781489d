"""Groups the reasons given for hundreds of layers into the few causes behind them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import click

from ...data.words import counted, printable, quoted, some_of

if TYPE_CHECKING:
    from ... import Obstacle

UNREAD = "StandIn"
"""The type of a layer that keeps the place of an operator that the parser lacks."""

# Sizes, scales and lists of them, but not the digits in a word such as int8.
VALUES = re.compile(r"(?<!\w)-?\d[\d.e+\-x, ]*(?<=\d)(?!\w)")


class Named(Protocol):
    """A layer of a report or of a comparison, or an obstacle."""

    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def operators(self) -> Sequence[str]: ...


@dataclass
class Cause:
    """Reasons that differ only in their offending values, each with the layers that it was given for."""

    findings: dict[str, list[Named]] = field(default_factory=dict)

    @property
    def layers(self) -> list[Named]:
        return [layer for layers in self.findings.values() for layer in layers]

    def in_words(self, in_full: bool = False) -> list[str]:
        """A line for each of the first few reasons, and one below it that says where."""
        findings = list(self.findings.items())
        most = len(self.layers) if in_full else 2
        lines = [line for reason, layers in findings[:most] for line in (reason, f"  {_places(layers, most)}")]
        if rest := [layer for _, layers in findings[most:] for layer in layers]:
            lines.append(f"and {counted(len(rest), 'more layer')} with other values")
        return lines


def kind_of(reason: str) -> str:
    return VALUES.sub("#", reason)


def group_causes(reasons: Iterable[tuple[Named, str]]) -> dict[str, Cause]:
    """By the kind of their reason, in order of first appearance."""
    causes: dict[str, Cause] = {}
    for layer, reason in reasons:
        causes.setdefault(kind_of(reason), Cause()).findings.setdefault(reason, []).append(layer)
    return causes


def obstacle_facts(obstacles: Iterable[Obstacle]) -> list[tuple[str, str]]:
    """Lines to go on under a heading."""
    causes = group_causes((obstacle, obstacle.reason) for obstacle in obstacles).values()
    return [("", line) for cause in causes for line in cause.in_words()]


def obstacles_json(release: str | None, obstacles: Sequence[Obstacle]) -> dict[str, Any] | None:
    if release is None:
        return None
    return {"release": release, "supported": not obstacles, "obstacles": list(map(asdict, obstacles))}


def print_cause(heading: str, cause: Cause, in_full: bool) -> None:
    for index, line in enumerate(cause.in_words(in_full)):
        click.echo((click.style(printable(heading), bold=True) if index == 0 else "    ") + printable(line))


def operators_of(layers: Iterable[Named]) -> str:
    """What the source model calls these layers."""
    return some_of((operator for layer in layers for operator in layer.operators or (layer.type,)), 4)


def _places(layers: Sequence[Named], most: int) -> str:
    return f"{operators_of(layers)} at {quoted((layer.name for layer in layers), most)}"
