"""Writes a graph as a .armnn file: `lowering` turns it into Arm NN's layers, and `tables` lays those out."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..core.arguments import check_graph, checked_path
from ..core.backends.cpu.export import Footprint
from ..core.errors import UnsupportedError, listed_causes, within
from ..core.files import replacing
from ..core.graph import Graph
from ..core.measures import with_fixed_inputs, without_axes
from ..core.provenance import provenance_of
from ..core.runtime.settings import CompileOptions
from .releases import RELEASES, Obstacle, find_release

__all__ = ["RELEASES", "Footprint", "Obstacle", "footprint", "obstacles", "save"]

MACHINE_CODE_SUFFIXES = (".o", ".a", ".so")


def save(
    graph: Graph,
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    cpu: str | None = None,
    fp16_turbo_mode: bool = False,
    bf16_turbo_mode: bool = False,
    fast_math: bool = False,
) -> None:
    """Writes a file that gives the same results. With one of RELEASES as `target`, that Arm NN can run it too.

    A name that ends in .tosa gives a TOSA flatbuffer instead. One that ends in .o, .a or .so gives machine code for
    `cpu` with a C header beside it, and the other keywords then mean what they do in `compile`.
    """
    check_graph(graph)
    _refuse_wrong_place(graph, checked_path(path))
    is_export = Path(path).suffix.lower() in MACHINE_CODE_SUFFIXES
    graph = with_fixed_inputs(graph, "an export" if is_export else "a saved model")
    settings = CompileOptions(["CpuAcc"], 1, cpu, None, fp16_turbo_mode, bf16_turbo_mode, fast_math)
    if is_export:
        from .machine_code import export

        if target:
            raise UnsupportedError(f"the target {target} is a release of Arm NN; name the board's core with cpu")
        export(graph, Path(path), settings)
        return
    if settings != CompileOptions(["CpuAcc"], 1):
        raise UnsupportedError(f"{path}: a CPU or a turbo mode is for machine code; name a .o, .a or .so file")
    content_of = _tosa_content if Path(path).suffix.lower() == ".tosa" else _armnn_content
    content = content_of(graph, target)
    with replacing(path) as draft:
        draft.write_bytes(content)


def footprint(
    graph: Graph,
    *,
    cpu: str | None = None,
    fp16_turbo_mode: bool = False,
    bf16_turbo_mode: bool = False,
    fast_math: bool = False,
) -> Footprint:
    """What the graph would take on its device if it were saved as machine code. That takes as long as saving."""
    from .machine_code import compiled

    check_graph(graph)
    graph = with_fixed_inputs(graph, "an export")
    return compiled(
        graph, CompileOptions(["CpuAcc"], 1, cpu, None, fp16_turbo_mode, bf16_turbo_mode, fast_math)
    ).footprint


def _refuse_wrong_place(graph: Graph, path: Path) -> None:
    """A .armnn file may be saved again where it was, but must not pass for another format or replace weights."""
    if path.suffix.lower() in (".onnx", ".tflite"):
        raise UnsupportedError(f"{path}: a {path.suffix} file can be read but not written; name a .armnn file")
    for file in graph.files:
        with suppress(OSError):  # One of the two is not there.
            if file.suffix.lower() != ".armnn" and path.samefile(file):
                raise UnsupportedError(f"{path}: the model was read from this file; name another file to write")


def _armnn_content(graph: Graph, target: str | None) -> bytearray:
    # Imported here, since most programs never save.
    from .lowering import lower
    from .tables import file_content

    release = find_release(target)
    with within(graph.source):
        lowered = lower(graph, release)
        if lowered.unsupported:
            raise UnsupportedError(f"cannot save {_listed(lowered.unsupported)}")
        if target and lowered.obstacles:
            raise UnsupportedError(
                f"Arm NN {target} cannot run {_listed(lowered.obstacles)}. Without a target, all of it can be saved"
            )
        return file_content(lowered.graph, release)


def _tosa_content(graph: Graph, target: str | None) -> bytes:
    from ..core.backends.tosa.export import file_content
    from ..core.backends.tosa.rules import rules
    from ..core.optimizer import optimize

    if target:
        raise UnsupportedError(f"the target {target} is a release of Arm NN, and a .tosa file has none")
    if graph.measures:
        raise UnsupportedError(
            f"{graph.source}: a .tosa file takes fixed sizes, but some of this model's depend on the data; "
            "cut the model before those with --outputs"
        )
    graph = optimize(graph)
    with within(graph.source):
        refusals = ((node, reason) for node in graph.nodes for reason in rules.reasons(node))
        if found := [Obstacle(node.name, node.layer.kind, node.origin.operators, why) for node, why in refusals]:
            raise UnsupportedError(f"cannot save as TOSA {_listed(found)}")
        return file_content(graph)


def obstacles(graph: Graph, target: str | None = None) -> list[Obstacle]:
    """All that keeps Arm NN from running the file that `save` would write. With a target, `save` refuses these."""
    check_graph(graph)
    from .lowering import lower

    provenance = provenance_of(graph)
    advice = "a file holds one shape for each input; give one with --shape"
    found = [Obstacle(name, "Input", (), advice) for name, x in graph.inputs.items() if x.info.size_names]
    with within(graph.source):
        example = provenance.example and without_axes(provenance.example, len(provenance.open_axes))
        return found + lower(example or graph, find_release(target)).obstacles


def _listed(found: Iterable[Obstacle]) -> str:
    return listed_causes((f"{obstacle.type}: {obstacle.reason}", obstacle.name) for obstacle in found)
