"""What Ultralytics' exporters write into ONNX and TfLite models: the classes' names, and the task."""

import ast
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ..core.graph import Graph
from ..core.metadata import Metadata

LONGEST_LITERAL = 2**20


def literal(text: str) -> object:
    """The value of JSON or of a Python literal, or else the text."""
    if len(text) > LONGEST_LITERAL or not text.startswith(("{", "[", "True", "False")):
        return text
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return text


def described(notes: Mapping[str, object], graph: Graph, own_outputs: Sequence[str]) -> Metadata | None:
    """None unless the notes are theirs. Only the model's own outputs have classes, and not those of a cut."""
    names, task = _names(notes.get("names")), notes.get("task")
    if not names or "stride" not in notes or len(graph.inputs) != 1:
        return None
    outputs = {name: len(graph.outputs[name].shape) for name in own_outputs if name in graph.outputs}
    tables = [name for name, rank in outputs.items() if rank == 3]
    # YOLOv5 names no task, and its classifiers take ImageNet's scaling where all others take 0 to 1.
    scaling = {} if task is None and not tables else dict.fromkeys(graph.inputs, ((0.0,), (255.0,)))
    layout = _layout(notes)
    return Metadata(
        labels=dict.fromkeys(tables or outputs, names),
        normalization=scaling,
        layouts=dict.fromkeys(tables, layout) if layout else {},
    )


def _names(names: object) -> tuple[str, ...]:
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        names = [by_number.get(str(number)) for number in range(len(names))]
    is_whole = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return (
        tuple(name.encode(errors="replace").decode() for name in names) if isinstance(names, list) and is_whole else ()
    )


def _layout(notes: Mapping[str, object]) -> str | None:
    """Only where the output's shape would not tell it, or would mislead."""
    task, arguments, joints = notes.get("task"), notes.get("args"), notes.get("kpt_shape")
    # Rotated boxes and RT-DETR's have the shapes of others, but not their meaning.
    if task == "obb" or notes.get("head") == "RTDETRDecoder":
        return "none"
    if notes.get("end2end") is True or (isinstance(arguments, dict) and arguments.get("nms") is True):
        return "yolo-nms"
    if task == "pose":
        return "yolov8-pose" if isinstance(joints, list) and joints[1:] == [3] else "none"
    return None
