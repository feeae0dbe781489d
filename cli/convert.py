"""armnn-convert: writes a model as a .armnn file that it has checked, as machine code, as TOSA, or as a drawing."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from .. import RELEASES, Graph, Obstacle, load, obstacles, optimize, replacing, save
from ..data import annotate
from ..data.words import counted
from .common import options
from .common.causes import obstacle_facts, obstacles_json
from .common.command import command
from .common.files import refuse_other_format, refuse_to_replace, write_text
from .common.options import Loading
from .common.reading import Describing, settings_of
from .common.text import print_facts, print_json
from .conversion import machine_code
from .conversion.dot import draw
from .conversion.machine_code import MachineCode
from .conversion.proof import Proof, prove
from .quantizing.job import QuantizingJob
from .quantizing.loss import Loss
from .quantizing.options import Quantizing
from .upstream.converter import Converter

SUFFIXES = (".armnn", *machine_code.SUFFIXES, ".tosa", ".dot")


@dataclass(frozen=True)
class ModelFile:
    path: str
    layers: int
    bytes: int

    @classmethod
    def of(cls, path: Path, graph: Graph) -> "ModelFile":
        return cls(str(path), len(graph.nodes), path.stat().st_size)

    def __str__(self) -> str:
        return f"{self.path}: {counted(self.layers, 'layer')}, {counted(self.bytes, 'byte')}"


@dataclass(frozen=True)
class Conversion:
    """`release` is the Arm NN that a .armnn file was judged for, and `lacking` what keeps that from running it."""

    source: ModelFile
    output: ModelFile
    proof: Proof | None = None
    release: str | None = None
    lacking: Sequence[Obstacle] = ()
    cpu: str | None = None
    """What machine code was made for."""

    def print(self, loss: Loss | None) -> None:
        facts = [("Read", str(self.source)), ("Wrote", str(self.output))]
        if self.cpu:
            facts.append(("For", f"{self.cpu}; its C header is beside it"))
        if self.release:
            facts.append(("Check", str(self.proof or "skipped")))
            facts.append(("Arm NN", self.release + (" cannot run it:" if self.lacking else " has all that it needs")))
        print_facts(facts + obstacle_facts(self.lacking) + (loss.facts() if loss else []))

    def print_json(self, loss: Loss | None) -> None:
        upstream = obstacles_json(self.release, self.lacking)
        files = {"source": asdict(self.source), "output": asdict(self.output)}
        findings = {"proof": self.proof and asdict(self.proof), "upstream": upstream, "cpu": self.cpu}
        print_json({**files, **findings, "quantization": loss and loss.as_json()})


@command(
    "armnn-convert",
    {
        "describing": Describing,
        "quantizing": Quantizing,
        "loading": Loading,
        "code": MachineCode,
        "upstream": Converter,
    },
)
@click.argument("paths", metavar="MODEL OUT", nargs=-1, type=options.PATH)
@options.target("Write for this release of Arm NN, and refuse whatever it lacks.")
@click.option("--no-optimize", is_flag=True, help="Keep the layers as they were read.")
@click.option("--no-verify", is_flag=True, help="Do not run the result against the source first.")
@options.as_json
@options.version
def main(
    paths: Sequence[Path],
    describing: Describing,
    quantizing: Quantizing,
    loading: Loading,
    code: MachineCode,
    upstream: Converter,
    target: str | None,
    no_optimize: bool,
    no_verify: bool,
    as_json: bool,
) -> None:
    """\b
    armnn-convert model.tflite model.armnn
    armnn-convert model.onnx model.armnn --target 20.08 --shape x=1,3,224,224
    armnn-convert float.onnx int8.armnn --quantize int8 --calibrate photos/ --pixels imagenet
    armnn-convert model.tflite net.o --cpu cortex-a76
    armnn-convert model.tflite model.tosa
    armnn-convert model.onnx model.dot

    Converts a TfLite, ONNX or .armnn model to .armnn, to machine code with a C header, or to TOSA, or draws it for
    Graphviz. A .armnn file is read back and run against the source before it replaces anything.
    """
    model, out = upstream.paths(paths)
    suffix = _suffix_of(out, target)
    code.refuse_unless_wanted(suffix)
    job = QuantizingJob(quantizing, settings_of(describing, quantizing), [model, describing.labels])
    source = loading.load(
        model, lambda declared: job.shapes(declared, upstream.shapes(declared) | loading.given_shapes(declared))
    )
    refuse_to_replace([*source.files, describing.labels, *job.files], [out])
    source = annotate(source, settings_of(describing))
    before = ModelFile.of(model, source)
    if loss := job.quantize(source):
        source = loss.quantized.graph
    graph = source if no_optimize or loss else optimize(source)
    if suffix == ".dot":
        write_text(out, draw(graph))
        conversion = Conversion(before, ModelFile.of(out, graph))
    elif suffix in machine_code.SUFFIXES:
        save(graph, out, **vars(code))
        conversion = Conversion(before, ModelFile.of(out, graph), cpu=code.cpu_name())
    elif suffix == ".tosa":
        save(graph, out)
        conversion = Conversion(before, ModelFile.of(out, graph))
    else:
        with replacing(out) as draft:
            save(graph, draft, target=target)
            written = load(draft)
            proof = None if no_verify else prove(source, written)
        lacking = [] if target else obstacles(graph)  # With a target, `save` has refused every obstacle.
        conversion = Conversion(before, ModelFile.of(out, written), proof, target or RELEASES[-1], lacking)
    if as_json:
        conversion.print_json(loss)
    else:
        conversion.print(loss)


def _suffix_of(out: Path, target: str | None) -> str:
    suffix = out.suffix.lower()
    refuse_other_format("OUT", out, SUFFIXES)
    if suffix in SUFFIXES[1:] and target:
        raise click.UsageError(f"--target is for .armnn files, and a {suffix} file has no release")
    return suffix
