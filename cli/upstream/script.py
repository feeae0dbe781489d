"""ExecuteNetwork's printed format and output files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from ... import Network, TensorInfo
from ...data.values import Array, Arrays
from ...data.words import printable
from ..common.files import write_text
from ..common.model import CompiledModel
from ..common.text import print_json
from ..diagnosis.comparison import Verdict
from ..diagnosis.profile import Profile
from ..results.saving import write_array
from .dumps import draw_model, print_layers, write_layers
from .execute_network import ExecuteNetwork

TYPE_NAMES = {
    "bool": "Boolean",
    "uint8": "QAsymmU8",
    "int8": "QAsymmS8",
    "int16": "QSymmS16",
    "int32": "Signed32",
    "int64": "Signed64",
    "bfloat16": "BFloat16",
}


class Script:
    """Does what ExecuteNetwork's flags ask before the runs, after each of them, and at the end."""

    def __init__(self, flags: ExecuteNetwork, model: CompiledModel, prints: bool) -> None:
        self._flags, self._model, self._prints = flags, model, prints
        self._files = flags.output_sets(list(model.network.outputs))

    def begin(self, inputs: Arrays) -> None:
        if self._prints:
            _print_time("Parsing", self._model.load_time)
            _print_time("Optimization", self._model.compile_time)
            _print_network(self._model.network, self._flags.input_names)
        if drawing := self._flags.drawing_of(self._model.recipe.path):
            draw_model(self._model, drawing)
        if self._flags.prints_layers:
            print_layers(self._model, inputs)
        if self._flags.writes_layers:
            write_layers(self._model, inputs)

    def after_run(self, index: int, runs: int, outputs: Arrays, milliseconds: float) -> None:
        if self._prints:
            for name in () if self._flags.is_quiet else self._flags.printed_order(outputs):
                click.echo(f"{printable(name)}: {_values(outputs[name], 'f')}")
            _print_time("Inference", milliseconds)
        # Files are reused in rotation, so only the last round would last.
        if index >= runs - len(self._files):
            for name, path in self._files[index % len(self._files)].items():
                self._write(path, name, outputs[name])

    def _write(self, path: Path, name: str, array: Array) -> None:
        if str(path) == os.devnull:  # Every output needs a file, even one that is not wanted.
            return
        if ".npy" in path.name:
            write_array(path, array)
        elif self._flags.is_delegate:
            write_text(path, _values(array, "f"))
        else:
            write_text(path, f"{printable(name)}, {_type_name(array.dtype)} : {_values(array, 'g')}")

    def end(self, outputs: Arrays, verdicts: Sequence[Verdict], profile: Profile | None) -> None:
        for verdict in verdicts:
            for name in self._flags.printed_order(verdict.expected):
                error = _byte_error(outputs[name], verdict.expected[name])
                click.echo(f"Byte level root mean square error: {error:g}")
        if profile:
            _print_profile(profile)


def _print_network(network: Network, input_order: Sequence[str]) -> None:
    inputs = {name: network.inputs[name] for name in input_order or network.inputs}
    click.echo("===== Network Info =====")
    for heading, ends in (("Inputs", inputs), ("Outputs", network.outputs)):
        click.echo("\n".join([f"{heading} in order:", *(_described(name, info) for name, info in ends.items())]))
    click.echo()


def _type_name(dtype: np.dtype[Any]) -> str:
    return TYPE_NAMES.get(dtype.name, dtype.name.capitalize())


def _described(name: str, info: TensorInfo) -> str:
    sizes = ",".join("?" if size is None else str(size) for size in info.shape)
    line = f"{printable(name)}, [{sizes}], {_type_name(info.dtype)}"
    if not (quantization := info.quantization):
        return line
    scales = ", ".join(f"{scale:g}" for scale in quantization.scales)
    plural = "" if quantization.axis is None else "s"
    return f"{line} Quantization Offset: {quantization.zero_points[0]} Quantization scale{plural}: {scales}"


def _print_time(phase: str, milliseconds: float) -> None:
    click.echo(f"Info: {phase} time: {milliseconds:.2f} ms")


def _values(array: Array, float_style: str) -> str:
    style = "d" if array.dtype.kind in "iub" else float_style
    return "".join(f"{value:{style}} " for value in array.ravel().tolist())


def _byte_error(*pair: Array) -> float:
    """For floats only zero means anything, but scripts look for it."""
    actual, expected = (np.frombuffer(array.tobytes(), np.uint8).astype(float) for array in pair)
    if actual.size != expected.size:
        return np.inf
    return float(np.linalg.norm(actual - expected) / np.sqrt(actual.size or 1))


def _print_profile(profile: Profile) -> None:
    """As events within events, each with a number of its own."""

    def event(name: str, number: int, milliseconds: float, inner: Mapping[str, Any]) -> dict[str, Any]:
        clock = {"type": "Measurement", "raw": [milliseconds * 1000], "unit": "us"}
        return {f"{name}_#{number}": {"type": "Event", f"Wall clock time_#{number}": clock, **inner}}

    kernels: dict[str, Any] = {}
    for number, kernel in enumerate(profile.kernels, 3):
        kernels |= event(f"{kernel.backend}{kernel.name}_Execute", number, kernel.milliseconds, {})
    run = event("Execute", 2, profile.milliseconds, kernels)
    print_json({"ArmNN": event("inference_measurements", 1, profile.milliseconds, run)})
