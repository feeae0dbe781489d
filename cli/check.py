"""armnn-check: says which backend would run each layer, and why the others would not."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from .. import Graph, LayerReport, Obstacle, Report, check, obstacles, optimize
from ..data.words import counted
from .common import options
from .common.causes import UNREAD, group_causes, obstacle_facts, obstacles_json, print_cause
from .common.command import Status, command
from .common.files import refuse_to_replace
from .common.options import Loading, Placing
from .common.text import print_facts, print_json
from .placement.ends import end_facts, ends_json, info_json
from .placement.export import Export
from .placement.shares import placement_facts
from .placement.verdict import next_steps, verdict


@command("armnn-check", {"loading": Loading, "placing": Placing})
@click.argument("model", type=options.PATH)
@options.target("Also say what this release of Arm NN cannot hold in its files.")
@click.option("--all", "every_layer", is_flag=True, help="List every layer and value, not groups of them.")
@options.page
@options.as_json
@options.version
def main(
    model: Path,
    loading: Loading,
    placing: Placing,
    target: str | None,
    every_layer: bool,
    page: Path | None,
    as_json: bool,
) -> Status:
    """\b
    armnn-check model.tflite
    armnn-check model.onnx -c GpuAcc,CpuAcc --report model.html
    armnn-check model.tflite --cpu raspberry-pi-5
    armnn-check model.onnx --target 23.08

    Says which backend would run each layer of a TfLite, ONNX or .armnn model, and why the others would not. The exit
    status is 3 if a layer has no backend, or the target cannot hold the model.
    """
    graph = loading.load(model)
    refuse_to_replace(graph.files, [page])
    report = check(graph, **vars(placing))
    lacking = obstacles(optimize(graph), target) if target else []
    export = Export.asked_for(graph, report, placing)
    conclusion = end_facts(graph, every_layer) + _conclusion(graph, report, placing, target, lacking, export)
    if page:
        from .page.writer import write_page

        write_page(page, model, report, conclusion + obstacle_facts(lacking))
    if as_json:
        judged = {"target": obstacles_json(target, lacking), "export": export and asdict(export)}
        print_json({"model": str(model), **ends_json(graph), **_as_json(report), **judged})
    else:
        from .placement.table import print_support

        print_support(report, every_layer)
        _print_obstacles(lacking, target, every_layer)
        print_facts(conclusion)
    return Status.SUCCESS if report.supported and not lacking else Status.NO


def _as_json(report: Report) -> dict[str, Any]:
    def described(layer: LayerReport) -> dict[str, Any]:
        return vars(layer) | {"outputs": list(map(info_json, layer.outputs))}

    return {
        "supported": report.supported,
        "layers": list(map(described, report.layers)),
        "partitions": list(map(asdict, report.partitions)),
        "backends": list(map(asdict, report.backends)),
    }


def _print_obstacles(lacking: list[Obstacle], target: str | None, in_full: bool) -> None:
    # Operators that were not read have been listed already.
    causes = group_causes((obstacle, obstacle.reason) for obstacle in lacking if obstacle.type != UNREAD)
    for cause in causes.values():
        print_cause(f"Arm NN {target}: ", cause, in_full)
    if causes:
        click.echo()


def _conclusion(
    graph: Graph, report: Report, placing: Placing, target: str | None, lacking: list[Obstacle], export: Export | None
) -> list[tuple[str, str]]:
    facts = [*placement_facts(report), ("Verdict", verdict(report))]
    steps = next_steps(report, lambda backends: check(graph, **vars(replace(placing, backends=backends))))
    if export:
        facts.append(("Export", str(export)))
    if target:
        holds = f"cannot hold the model ({counted(len(lacking), 'obstacle')})" if lacking else "can hold the model"
        facts.append(("Target", f"a file for Arm NN {target} {holds}"))
    if any(obstacle.type != UNREAD for obstacle in lacking):
        steps.append(f"cut the model before what {target} lacks with --outputs NAME, or convert it without --target")
    return facts + [("Try", step) for step in steps]
