"""Reads TfLite, ONNX and .armnn files into a graph. Each parser's package has one function, `parse`."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from ..core.arguments import checked_path
from ..core.errors import FormatError, LayerError, within
from ..core.graph import Graph, counting_layers
from .limits import check_limits
from .request import InputShapes, Request, ShapeChooser

MAX_FILE_BYTES = 2**34
ONNX_TEXT = re.compile(rb"(?:\s|#[^\n]*\n){0,10000}ir_version\s*:")


def load(
    path: str | os.PathLike[str],
    input_shapes: InputShapes | ShapeChooser | None = None,
    *,
    outputs: Sequence[str] | None = None,
    subgraph: str | int | None = None,
) -> Graph:
    """Reads a model, whatever its format, for one shape of each input. `outputs` cuts it at the named tensors."""
    request = Request(checked_path(path), input_shapes, outputs, subgraph)
    with within(str(path)), counting_layers():
        graph = _parse(_read(request.path), request)
        files = dict.fromkeys(file.absolute() for file in (request.path, *graph.files))
        graph = replace(graph, source=str(path), files=tuple(files))
        if not graph.outputs:
            raise FormatError("the model has no output")
        check_limits(graph)
    return graph


def _parse(content: bytes, request: Request) -> Graph:
    # Only the parser that is needed is imported: onnx alone takes longer than a whole small run.
    parse: Callable[[bytes, Request], Graph] = import_module(f".{_format_of(content)}", __name__).parse
    try:
        # Hostile parameters overflow in many ways, and the layers refuse what comes of it.
        with np.errstate(all="ignore"):
            return parse(content, request)
    except LayerError as error:
        if not request.resized:
            raise
        raise LayerError(f"{error}; check that the model takes the input shapes {request.resized}") from error


def _read(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise FormatError("this is not a file; name the model itself")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise FormatError(f"the file has {size} bytes, above the limit of {MAX_FILE_BYTES}")
        return path.read_bytes()
    except OSError as error:
        raise FormatError(f"cannot be read: {error.strerror}") from error


def _format_of(content: bytes) -> str:
    if not content:
        raise FormatError("the file is empty")
    if content[4:8] == b"TFL3":
        return "tflite"
    if content[4:8] == b"TOSA":
        raise FormatError("this is a TOSA file, which is written but not read; give the model that it came from")
    # Upstream never writes .armnn's identifier. Its root table, as any flatbuffer's, is found from an aligned offset.
    root = int.from_bytes(content[:4], "little")
    if content[4:8] == b"ARMN" or (4 <= root <= 256 and root % 4 == 0):
        return "armnn"
    # A protobuf has no signature, but ONNX's first field is always ir_version.
    if content[0] == 0x08 or ONNX_TEXT.match(content):
        return "onnx"
    if content.startswith(b"version https://git-lfs"):
        raise FormatError("this is a Git LFS pointer, not the model; fetch it with `git lfs pull`")
    raise FormatError(f"this is not a TfLite, ONNX or .armnn model (it starts with {content[:8]!r})")
