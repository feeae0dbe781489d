"""armnn-run: runs a model and says what came out."""

from collections.abc import Sequence
from pathlib import Path

import click

from ..data.inputs.reader import is_folder, split
from .common import options
from .common.command import command
from .common.files import refuse_other_format, refuse_to_replace
from .common.model import CompiledModel, Recipe
from .common.options import Loading, Placing
from .common.reading import Describing, Reading, settings_of
from .diagnosis.options import Comparing
from .results.options import Showing
from .running.job import Job
from .running.options import Measuring, Scoring
from .running.session import Session
from .upstream.execute_network import ExecuteNetwork, Rotation
from .upstream.ignored import ignored_flags
from .upstream.spelling import respelled

GROUPS = {
    "describing": Describing,
    "reading": Reading,
    "showing": Showing,
    "loading": Loading,
    "placing": Placing,
    "timing": Measuring,
    "comparing": Comparing,
    "scoring": Scoring,
    "upstream": ExecuteNetwork,
}
EPILOG = "ExecuteNetwork's flags work too, as in: armnn-run -c CpuAcc -m model.tflite -d input.txt -w output.txt"


@command("armnn-run", GROUPS, params=ignored_flags(), respell=respelled, epilog=EPILOG)
@click.argument("arguments", metavar="MODEL [[NAME=]FILE]...", nargs=-1, type=click.Path(readable=False))
@options.page
@options.as_json
@options.version
def main(
    arguments: Sequence[str],
    describing: Describing,
    reading: Reading,
    showing: Showing,
    loading: Loading,
    placing: Placing,
    timing: Measuring,
    comparing: Comparing,
    scoring: Scoring,
    upstream: ExecuteNetwork,
    page: Path | None,
    as_json: bool,
) -> None:
    """\b
    armnn-run mobilenet.tflite photo.jpg --labels labels.txt
    armnn-run detector.tflite photos/ --draw boxes/ > results.jsonl
    armnn-run int8.armnn validation/ --truth folders --against float.onnx
    armnn-run bert.onnx input_ids=ids.npy attention_mask=1 --save-outputs out.npz
    armnn-run model.onnx -I 100 --profile --compare-with CpuRef

    Runs a TfLite, ONNX or .armnn model on pictures, sounds, arrays, text, a folder of those, or random values.
    """
    path, files = upstream.model_and_files(arguments)
    named = [*(split(file)[1] for file in files), *upstream.input_files, *comparing.files]
    read = [path, describing.labels, scoring.truth_file, scoring.against, *map(Path, named)]
    settings = settings_of(describing, reading, showing)
    recipe = Recipe(path, loading, placing, timing.threads)
    if any(map(is_folder, files)):
        if timing.is_wanted or upstream.is_used:
            raise click.UsageError("Timing and ExecuteNetwork's flags are for files, not a folder")
        from .running.stream import Stream, Wishes

        Stream(recipe, files, Wishes(settings, showing, comparing, scoring, page, as_json), read).run()
        return
    if scoring.is_wanted:
        raise click.UsageError("--truth and --against score a folder of samples, and none was given")
    written = _written(path, showing, timing, comparing, upstream, page)
    refuse_to_replace(read, written)
    rotation = Rotation(files, upstream, loading, settings)
    if upstream.serializes:
        from .upstream.dumps import serialize

        serialize(loading.load(path, lambda declared: rotation.demand(declared).shapes({}, leaves_open=False)))
        return
    model = CompiledModel(recipe, rotation.demand)
    refuse_to_replace(model.files, written)
    session = Session(model, settings, draws=bool(showing.draw))
    Job(session, showing, timing, comparing, upstream, page, as_json).run(rotation.samples)


def _written(
    model: Path,
    showing: Showing,
    timing: Measuring,
    comparing: Comparing,
    upstream: ExecuteNetwork,
    page: Path | None,
) -> list[Path | None]:
    """Every file that the options name for a result. Each name must suit what the file will hold."""
    refuse_other_format("--save-outputs", showing.save_outputs, [".npz"])
    refuse_other_format("--draw", showing.draw, [".png", ".jpg", ".jpeg"])
    refuse_other_format("--trace", timing.trace, [".json"])
    own = [showing.save_outputs, showing.draw, timing.trace, page, comparing.reproducer, comparing.reproducer_inputs]
    return [*own, *map(Path, upstream.output_files), upstream.drawing_of(model)]
