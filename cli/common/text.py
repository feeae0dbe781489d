"""Wording and layout that the commands share."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import click

NAME_WIDTH = 64


def printable(text: str) -> str:
    """Spells out control characters, so that a name from a file cannot steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Iterable[str], most: int = 3) -> str:
    """The first few of what may be hundreds."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")


def shortened(name: str) -> str:
    """TfLite's converter joins the names of all that it has fused, to hundreds of characters."""
    return name if len(name) <= NAME_WIDTH else f"{name[: NAME_WIDTH - 3]}..."


def quoted(names: Iterable[str], most: int = 8) -> str:
    return some_of(map(repr, names), most)


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.3g} ms" if milliseconds < 100 else f"{milliseconds:,.0f} ms"


def notice(message: str) -> None:
    click.echo(f"note: {printable(message)}", err=True)


def print_facts(facts: Sequence[tuple[str, str]]) -> None:
    """Headings and their texts in two columns. Lines are not wrapped, so that they can be searched."""
    width = max(len(heading) for heading, _ in facts)
    for heading, text in facts:
        click.echo(f"{click.style(printable(heading).ljust(width), bold=True)}  {printable(text)}")


def print_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))


def finite(value: float) -> float | None:
    """JSON has no NaN or infinity."""
    return value if math.isfinite(value) else None
