"""A table of layers by backends, with the causes of its refusals below it."""

from collections import defaultdict

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .. import LayerReport, Report
from .causes import UNREAD, Cause, group_causes, kind_of, operators_of, print_cause
from .text import printable

Notes = dict[tuple[str, str], tuple[int, Cause]]
"""Numbered causes, by who gave them and their kind."""


def print_support(report: Report, every_layer: bool) -> None:
    if not report.layers:
        return
    notes = _notes(report)
    # Rich folds what does not fit its width, which suits a terminal but not a file that is searched.
    console = Console()
    console.width = console.width if console.is_terminal else 1000
    with console.capture() as capture:
        console.print(_table(report, notes, every_layer))
    click.echo("".join(f"{line.rstrip()}\n" for line in capture.get().splitlines()))
    for (judge, _), (number, cause) in notes.items():
        print_cause(f"[{number}] {judge}: ", cause, every_layer)
    if notes:
        click.echo()


def _refusals(layer: LayerReport, backend: str) -> list[tuple[str, str]]:
    """Who refuses the layer, and why. An operator that was not read is no backend's fault."""
    reasons = layer.reasons[backend]
    return [("Not read", reasons[-1])] if layer.type == UNREAD else [(backend, reason) for reason in reasons]


def _notes(report: Report) -> Notes:
    by_judge: defaultdict[str, list[tuple[LayerReport, str]]] = defaultdict(list)
    for layer in report.layers:
        for judge, reason in dict.fromkeys(pair for backend in layer.reasons for pair in _refusals(layer, backend)):
            by_judge[judge].append((layer, reason))
    causes = {(judge, kind): cause for judge in by_judge for kind, cause in group_causes(by_judge[judge]).items()}
    return {key: (number, cause) for number, (key, cause) in enumerate(causes.items(), 1)}


def _table(report: Report, notes: Notes, every_layer: bool) -> Table:
    """Layers of one type that every backend judges alike share a row."""
    rows: defaultdict[tuple[int, str, tuple[str, ...]], list[LayerReport]] = defaultdict(list)
    for index, layer in enumerate(report.layers):
        cells = tuple(_cell(layer, backend, notes) for backend in layer.reasons)
        rows[index if every_layer else 0, layer.type, cells].append(layer)

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Name" if every_layer else "Count", justify="left" if every_layer else "right", overflow="fold")
    for heading in ("Layer", "Source operators", *report.layers[0].reasons):
        table.add_column(Text(printable(heading)), overflow="fold")
    for (_, kind, cells), layers in rows.items():
        names = (layers[0].name if every_layer else f"{len(layers):,}", kind, operators_of(layers))
        refused = "yellow" if layers[0].backend else "bold red"
        verdicts = (Text(cell, {"runs": "green", "could": "dim"}.get(cell, refused)) for cell in cells)
        table.add_row(*(Text(printable(name)) for name in names), *verdicts)
    return table


def _cell(layer: LayerReport, backend: str, notes: Notes) -> str:
    numbers = sorted({notes[judge, kind_of(reason)][0] for judge, reason in _refusals(layer, backend)})
    return f"no {numbers}" if numbers else "runs" if layer.backend == backend else "could"
