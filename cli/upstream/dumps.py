"""ExecuteNetwork's ways to look inside a model: every layer's values, a drawing, and the model as a .armnn file."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ... import Error, Graph, compile, optimize, save
from ...data.shapes import is_open
from ...data.values import Arrays
from ..common.files import write_text
from ..common.model import CompiledModel
from ..common.text import notice
from ..conversion.dot import draw


def draw_model(model: CompiledModel, path: Path) -> None:
    write_text(path, draw(optimize(model.graph)))
    notice(f"the graph is in {path}")


def serialize(graph: Graph) -> None:
    folder, (seconds, nanoseconds) = _temporary_folder("ArmNNSerializeNetwork"), divmod(time.time_ns(), 10**9)
    path = folder / f"{seconds}_{nanoseconds}_network.armnn"
    save(graph, path)
    write_text(folder / f"{seconds}_{nanoseconds}_optimized_networkgraph.dot", draw(optimize(graph)))
    notice(f"the model is in {path}, and its graph beside it")


def print_layers(model: CompiledModel, inputs: Arrays) -> None:
    for record in _layer_outputs(model, inputs):
        click.echo(json.dumps(record))


def write_layers(model: CompiledModel, inputs: Arrays) -> None:
    folder = _temporary_folder("ArmNNIntermediateLayerOutputs")
    for record in _layer_outputs(model, inputs):
        name = re.sub(r"[^A-Za-z0-9-]+", "_", record["layerName"])[-100:]
        write_text(folder / f"{record['layerGuid']}_{record['outputSlot']}_{name}.json", json.dumps(record) + "\n")
    notice(f"the layers' outputs are in {folder}")


def _layer_outputs(model: CompiledModel, inputs: Arrays) -> Iterator[dict[str, Any]]:
    """From a second network that has them all as outputs, so that none is fused away."""
    graph = optimize(model.graph_for(inputs))
    slots = [(index, node, slot) for index, node in enumerate(graph.nodes) for slot in range(len(node.outputs))]
    tensors = {f"{index}:{slot}": node.outputs[slot] for index, node, slot in slots}
    if any(is_open(tensor.info.shape) for tensor in tensors.values()):
        raise Error("-p and -F cannot show a model whose sizes depend on the data; --outputs shows any one tensor")
    outputs = compile(Graph(graph.inputs, tensors, graph.states), **model.recipe.keywords).run(inputs)
    for (index, node, slot), array in zip(slots, outputs.values(), strict=True):
        values = abs(array) if array.dtype.kind == "c" else array.astype(float) if array.dtype.kind == "V" else array
        low, high = (values.min().item(), values.max().item()) if values.size else (None, None)
        place = {"layerGuid": index, "layerName": node.name, "outputSlot": slot}
        yield {**place, "shape": array.shape, "min": low, "max": high, "data": values.tolist()}


def _temporary_folder(name: str) -> Path:
    """Scripts know its name, so another user of the machine could have made it first."""
    folder = Path(tempfile.gettempdir(), name)
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or (hasattr(os, "getuid") and folder.stat().st_uid != os.getuid()):
        raise Error(f"{folder}: this folder is not your own; remove it, or set TMPDIR")
    return folder
