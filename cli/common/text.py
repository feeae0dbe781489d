"""Wording and layout that the commands share."""

import json
from collections.abc import Sequence
from typing import Any

import click

from ...data.words import printable

NAME_WIDTH = 64


def shortened(name: str) -> str:
    """Names differ at their ends. TfLite's converter appends those of all that it has fused, each after a semicolon."""
    if len(name) <= NAME_WIDTH:
        return name
    own = name.partition(";")[0] + ";..." * (";" in name)
    return own if len(own) <= NAME_WIDTH else f"...{own[3 - NAME_WIDTH :]}"


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.3g} ms" if milliseconds < 100 else f"{milliseconds:,.0f} ms"


def notice(message: str) -> None:
    click.echo(f"note: {printable(message)}", err=True)


def print_facts(facts: Sequence[tuple[str, str]]) -> None:
    """Headings and their texts in two columns. Lines are not wrapped, so that they can be searched."""
    width = max(len(heading) for heading, _ in facts)
    for heading, text in facts:
        line = f"{click.style(printable(heading).ljust(width), bold=True)}  {printable(text)}"
        click.echo(line if heading or text else "")


def print_json(document: dict[str, Any]) -> None:
    click.echo(json.dumps(document, indent=2, allow_nan=False))
