"""A model's inputs and outputs, with their open sizes by name."""

from collections.abc import Mapping
from typing import Any

from ... import Graph, TensorInfo, open_shapes
from ...data.shapes import is_open, named_shape
from ...data.words import some_of

ENDS_SHOWN = 6


def end_facts(graph: Graph, in_full: bool) -> list[tuple[str, str]]:
    """Only where a size is open."""
    inputs, outputs = ({name: x.info for name, x in ends.items()} for ends in (graph.inputs, graph.outputs))
    free = open_shapes(graph)
    if not any(map(is_open, [*free.values(), *(info.shape for info in outputs.values())])):
        return []
    pairs = (pair for name, info in inputs.items() for pair in zip(free[name], info.shape, strict=True))
    sizes = (key if size is None else f"{key} (shown as {size})" for key, size in pairs if isinstance(key, str))
    listed = some_of(sizes, ENDS_SHOWN)
    return [*_facts("Input", inputs, in_full), *[("Open", listed)] * bool(listed), *_facts("Output", outputs, in_full)]


def ends_json(graph: Graph) -> dict[str, Any]:
    free = open_shapes(graph)
    return {
        "inputs": [{"name": name, **info_json(x.info), "shape": free[name]} for name, x in graph.inputs.items()],
        "outputs": [{"name": name, **info_json(x.info)} for name, x in graph.outputs.items()],
    }


def info_json(info: TensorInfo) -> dict[str, Any]:
    return {"shape": named_shape(info), "dtype": info.dtype.name}


def _facts(heading: str, infos: Mapping[str, TensorInfo], in_full: bool) -> list[tuple[str, str]]:
    facts = [(heading, f"{name}: {info}") for name, info in infos.items()]
    if in_full or len(facts) <= ENDS_SHOWN:
        return facts
    return [*facts[:ENDS_SHOWN], ("", f"and {len(facts) - ENDS_SHOWN:,} more, which --all lists")]
