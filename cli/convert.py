"""armnn-convert: writes a model as a .armnn file that it has proved, or draws it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from .. import RELEASES, Graph, Obstacle, load, obstacles, optimize, save
from . import converter_flags, options
from .causes import group_causes
from .command import Command
from .dot import draw
from .files import refuse_to_replace, replacing
from .proof import Proof, prove
from .text import counted, print_facts, print_json

OTHER_FORMATS = (".tflite", ".onnx", ".ort", ".pb", ".tosa", ".svg", ".png", ".pdf")


@dataclass(frozen=True)
class ModelFile:
    path: str
    layers: int
    bytes: int

    @classmethod
    def of(cls, path: str | Path, graph: Graph) -> "ModelFile":
        return cls(str(path), len(graph.nodes), Path(path).stat().st_size)

    def __str__(self) -> str:
        return f"{self.path}: {counted(self.layers, 'layer')}, {counted(self.bytes, 'byte')}"


@click.command("armnn-convert", cls=Command)
@click.argument("paths", metavar="MODEL OUT", nargs=-1, type=click.Path(readable=False))
@options.target("Write for this release of Arm NN, and refuse whatever it lacks.")
@click.option("--no-optimize", is_flag=True, help="Keep the layers as they were read.")
@click.option("--no-verify", is_flag=True, help="Do not run the result against the source first.")
@options.loading
@converter_flags.flags
@options.answering
def main(
    paths: Sequence[str],
    target: str | None,
    no_optimize: bool,
    no_verify: bool,
    shapes: options.Shapes,
    outputs: list[str] | None,
    subgraph: str | int | None,
    model_path: str | None,
    output_path: str | None,
    input_names: Sequence[str],
    input_shapes: Sequence[str],
    as_json: bool,
) -> None:
    """Converts a TfLite, ONNX or .armnn model to a .armnn file, or draws it if OUT ends in .dot.

    \b
      armnn-convert model.tflite model.armnn
      armnn-convert model.onnx model.armnn --target 20.08 --shape x=1,3,224,224
      armnn-convert model.onnx model.dot

    The new file is read back and run against the source before it replaces anything.
    """
    model, out = converter_flags.choose_paths(paths, model_path, output_path)
    is_drawing = _is_drawing(out, target)
    if out.suffix.lower() != ".armnn":
        refuse_to_replace(out, model)
    chooser = converter_flags.choose_shapes(shapes, input_names, input_shapes)
    source = load(model, chooser, outputs=outputs, subgraph=subgraph)
    before = ModelFile.of(model, source)
    graph = source if no_optimize else optimize(source)

    proof = None
    with replacing(out) as draft:
        if is_drawing:
            draft.write_text(draw(graph), encoding="utf-8")
            written = graph
        else:
            save(graph, draft, target=target)
            written = load(draft)
            proof = None if no_verify else prove(source, written)
    # With a target, `save` has refused every obstacle.
    lacking = [] if target or is_drawing else obstacles(graph)
    _answer(before, ModelFile.of(out, written), proof, None if is_drawing else target or RELEASES[-1], lacking, as_json)


def _is_drawing(out: Path, target: str | None) -> bool:
    suffix = out.suffix.lower()
    if suffix in OTHER_FORMATS:
        raise click.UsageError(f"{out} would be a {suffix} file, but OUT is a .armnn model or a .dot drawing")
    if suffix == ".dot" and target:
        raise click.UsageError("--target is for .armnn files, and a .dot drawing has no release")
    return suffix == ".dot"


def _answer(
    before: ModelFile,
    after: ModelFile,
    proof: Proof | None,
    release: str | None,
    lacking: list[Obstacle],
    as_json: bool,
) -> None:
    if as_json:
        upstream = release and {"release": release, "supported": not lacking, "obstacles": list(map(asdict, lacking))}
        files = {"source": asdict(before), "output": asdict(after)}
        print_json({**files, "proof": proof and asdict(proof), "upstream": upstream})
        return
    facts = [("Read", str(before)), ("Wrote", str(after))]
    if release:
        facts.append(("Proof", str(proof or "skipped")))
        facts.append(("Arm NN", f"{release} cannot run it:" if lacking else f"{release} has all that it needs"))
    causes = group_causes((obstacle, obstacle.reason) for obstacle in lacking).values()
    print_facts(facts + [("", line) for cause in causes for line in cause.in_words()])
