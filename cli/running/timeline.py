"""The results for the windows of a sound, or for the pages of a picture file."""

from typing import Any

import click

from ...data.inputs.sample import Sample
from ...data.inputs.source import Place
from ..common.text import print_facts, print_json
from ..placement.shares import run_facts, run_json
from ..results.options import Showing
from ..results.presenter import Keeper
from .session import Run, Session
from .times import Times


def run_pieces(session: Session, sample: Sample, showing: Showing, as_json: bool) -> None:
    """Prints a line for each as it comes, or one document at the end."""
    model, keeper = session.model, Keeper(showing.save_outputs, showing.draw, showing.dequantize)
    times = Times(model, [])
    pieces = []
    for run in session.runs(sample):
        if not times.inferences:
            first = run.result
            infos = dict(first.interface.outputs)
        varying = [name for name, array in run.outputs.items() if array.shape != infos[name].shape]
        infos.update((name, model.interface.outputs[name]) for name in varying)
        times.inferences.append(run.milliseconds)
        keeper.add(run.result, run.outputs)
        if as_json:
            pieces.append(piece_as_json(run))
        else:
            click.echo(f"{_in_words(run.inputs.place)}  {run.result.headline()}")
    keeper.write(stacked=True)
    report = model.network.report
    if as_json:
        ends = {"inputs": first.inputs_as_json(), "pieces": pieces}
        print_json({"model": str(model.recipe.path), **ends, **run_json(report), **times.as_json()})
    else:
        click.echo()
        outputs = [("Output", f"{name}: {info}") for name, info in infos.items()]
        print_facts([*first.input_facts(), *outputs, *run_facts(report), *times.facts()])


def piece_as_json(run: Run) -> dict[str, Any]:
    return {**run.inputs.place, "outputs": run.result.as_json()["outputs"]}


def _in_words(place: Place) -> str:
    return f"page {place['page']:<3}" if "page" in place else f"{place['start']:8.3f} s"
