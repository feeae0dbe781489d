"""Tables for the terminal. Rich is slow to import, so only the options that draw one import this."""

from collections.abc import Collection, Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...data.words import printable

Cell = str | tuple[str, str]
"""A text, or a text and its style."""


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Cell]], numeric: Collection[str] = ()) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(_text(heading), justify="right" if heading in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    # Rich folds what does not fit its width, which suits a terminal but not a file that is searched.
    console = Console()
    console.width = console.width if console.is_terminal else 1000
    with console.capture() as capture:
        console.print(table)
    click.echo("".join(f"{line.rstrip()}\n" for line in capture.get().splitlines()))


def _text(cell: Cell) -> Text:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return Text(printable(text), style)
