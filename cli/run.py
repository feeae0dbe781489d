"""armnn-run: runs a model and says what came out."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import click

from .. import Error, Graph, Network, check, compile, load
from . import options
from .arrays import write_arrays
from .causes import UNREAD
from .classes import match_labels, rank_classes
from .command import AnswerIsNo, Command
from .files import refuse_to_replace
from .inputs import Inputs, Reading
from .labels import Labels
from .summary import Summary, Times
from .text import print_json
from .values import Array, real

Result = TypeVar("Result")


def _channel_numbers(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...]:
    if text is None:
        return ()
    try:
        numbers = tuple(map(float, text.strip("[]() ").replace(",", " ").split()))
    except ValueError:
        numbers = ()
    if len(numbers) not in (1, 3) or not all(abs(number) < 1e9 for number in numbers):
        raise click.BadParameter(f"{text!r} is not one number, or three for red, green and blue")
    if option.name == "std" and min(numbers) < 1:
        # torchvision's constants are for pixels from 0 to 1, and would give nonsense here without a word.
        raise click.BadParameter(
            f"{text} is below 1, but pixels run from 0 to 255; multiply a mean and std for 0 to 1 by 255"
        )
    return numbers


@click.command("armnn-run", cls=Command)
@click.argument("model", type=click.Path(readable=False))
@click.argument("files", metavar="[[NAME=]FILE]...", nargs=-1)
@click.option("--labels", metavar="FILE", type=Path, help="The classes' names, one a line.")
@click.option("--top", metavar="COUNT", type=click.IntRange(0), default=5, help="Classes to show.  [default: 5]")
@click.option("--mean", metavar="R,G,B", callback=_channel_numbers, help="Subtract from pixels, which are 0 to 255.")
@click.option("--std", metavar="R,G,B", callback=_channel_numbers, help="Then divide by this. One number does for all.")
@click.option("-q", "--quantize-input", is_flag=True, help="Quantize arrays of floats for quantized inputs.")
@click.option("--seed", metavar="NUMBER", type=click.IntRange(0), default=0, help="Of the random inputs.")
@options.loading
@options.placing
@click.option(
    "--number-of-threads",
    "threads",
    metavar="COUNT",
    type=click.IntRange(0, 1024),
    default=0,
    help="Threads for CpuAcc; 0 leaves it to the backend.",
)
@click.option("-I", "--iterations", metavar="COUNT", type=click.IntRange(1), default=1, help="Time this many runs.")
@click.option("--save-outputs", metavar="OUT.npz", type=Path, help="Write the outputs, under their names.")
@click.option("-l", "--dequantize-output", is_flag=True, help="Save quantized outputs as floats.")
@options.answering
def main(
    model: str,
    files: Sequence[str],
    labels: Path | None,
    top: int,
    mean: tuple[float, ...],
    std: tuple[float, ...],
    quantize_input: bool,
    seed: int,
    shapes: options.Shapes,
    outputs: list[str] | None,
    subgraph: str | int | None,
    threads: int,
    iterations: int,
    save_outputs: Path | None,
    dequantize_output: bool,
    as_json: bool,
    **placing: Any,
) -> None:
    """Runs a TfLite, ONNX or .armnn model on pictures, .npy and .npz files, or random values.

    \b
      armnn-run mobilenet.tflite photo.jpg --labels labels.txt
      armnn-run bert.onnx input_ids=ids.npy attention_mask=1 --save-outputs out.npz
      armnn-run model.onnx --shape x=1,3,224,224 -I 100

    Files without NAME= go to the inputs in the model's order. NAME=NUMBER fills an input with that number.
    """
    refuse_to_replace(save_outputs, model)
    inputs = Inputs(files, shapes, Reading(mean, std, quantize_input))
    label_file = Labels.read(labels) if labels else None
    graph, load_time = _timed(load, model, inputs.choose_shapes, outputs=outputs, subgraph=subgraph)
    network, compile_time = _timed(_compile, graph, threads or None, placing)
    del graph  # It holds the weights as the file has them, and the network has its own.

    feeds = inputs.feeds(network.inputs, seed)
    names = match_labels(label_file, network.outputs) if label_file else {}
    results, run_times = _run(network, {name: feed.array for name, feed in feeds.items()}, iterations)
    if save_outputs:
        floats = {name: real(results[name], info) for name, info in network.outputs.items() if info.quantization}
        write_arrays(save_outputs, results | floats if dequantize_output else results)
    rankings = rank_classes(results, network.outputs, names, top)
    summary = Summary(network, feeds, results, rankings, Times(load_time, compile_time, run_times))
    if as_json:
        print_json({"model": model, **summary.as_json()})
    else:
        summary.print()


def _compile(graph: Graph, threads: int | None, placing: Mapping[str, Any]) -> Network:
    try:
        return compile(graph, threads=threads, **placing)
    except Error as error:
        # An operator that cannot be read is a refusal of the model; other layers only lack a backend in this list.
        unplaced = {layer.type for layer in check(graph, **placing).layers if layer.backend is None}
        if unplaced and UNREAD not in unplaced:
            raise AnswerIsNo(str(error)) from error
        raise


def _run(network: Network, arrays: Mapping[str, Array], iterations: int) -> tuple[dict[str, Array], list[float]]:
    """The first run's outputs, so that timing a recurrent model does not change its answer, and every run's time."""
    results, first = _timed(network.run, arrays)
    return results, [first, *(_timed(network.run, arrays)[1] for _ in range(iterations - 1))]


def _timed(function: Callable[..., Result], *args: Any, **kwargs: Any) -> tuple[Result, float]:
    """The result, and the milliseconds that it took."""
    start = perf_counter()
    return function(*args, **kwargs), (perf_counter() - start) * 1000
