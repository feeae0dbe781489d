"""armnn-check: says which backend would run each layer, and why the others would not."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import click

from .. import Graph, Obstacle, Report, check, load, obstacles, optimize
from . import options
from .causes import UNREAD, group_causes, print_cause
from .command import Command, Status
from .shapes import given_shapes
from .text import counted, print_facts, print_json
from .verdict import next_steps, placement_facts, verdict


@click.command("armnn-check", cls=Command)
@click.argument("model", type=click.Path(readable=False))
@options.loading
@options.placing
@options.target("Also say what this release of Arm NN cannot hold in its files.")
@click.option("--all", "every_layer", is_flag=True, help="List every layer and value, not groups of them.")
@options.answering
def main(
    model: str,
    shapes: options.Shapes,
    outputs: list[str] | None,
    subgraph: str | int | None,
    target: str | None,
    every_layer: bool,
    as_json: bool,
    **placing: Any,
) -> Status:
    """Says which backend would run each layer of a TfLite, ONNX or .armnn model, and why the others would not.

    \b
      armnn-check model.tflite
      armnn-check model.onnx -c CpuAcc --target 23.08

    The exit status is 3 if a layer has no backend, or the target cannot hold the model.
    """
    graph = load(model, given_shapes(shapes), outputs=outputs, subgraph=subgraph)
    report = check(graph, **placing)
    lacking = obstacles(optimize(graph), target) if target else []
    if as_json:
        release = {"release": target, "supported": not lacking, "obstacles": list(map(asdict, lacking))}
        print_json({"model": model, "supported": report.supported, **asdict(report), "target": target and release})
    else:
        from .support_table import print_support  # Rich is imported only to draw the table.

        print_support(report, every_layer)
        _print_obstacles(lacking, target, every_layer)
        print_facts(_conclusion(graph, report, placing, target, lacking))
    return Status.SUCCESS if report.supported and not lacking else Status.NO


def _print_obstacles(lacking: list[Obstacle], target: str | None, in_full: bool) -> None:
    # Operators that were not read have been listed already.
    causes = group_causes((obstacle, obstacle.reason) for obstacle in lacking if obstacle.type != UNREAD)
    for cause in causes.values():
        print_cause(f"Arm NN {target}: ", cause, in_full)
    if causes:
        click.echo()


def _conclusion(
    graph: Graph, report: Report, placing: Mapping[str, Any], target: str | None, lacking: list[Obstacle]
) -> list[tuple[str, str]]:
    facts = [*placement_facts(report), ("Verdict", verdict(report))]
    steps = next_steps(report, lambda backends: check(graph, **{**placing, "backends": backends}))
    if target:
        holds = f"cannot hold the model ({counted(len(lacking), 'obstacle')})" if lacking else "can hold the model"
        facts.append(("Target", f"a file for Arm NN {target} {holds}"))
    if any(obstacle.type != UNREAD for obstacle in lacking):
        steps.append(f"cut the model before what {target} lacks with --outputs NAME, or convert it without --target")
    return facts + [("Try", step) for step in steps]
