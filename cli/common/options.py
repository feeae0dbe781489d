"""Options that several commands take. A short flag means what it does in ExecuteNetwork and ArmnnConverter."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from ... import Error, Graph, backend_names, check, load
from ...data.shapes import Declared, Shape, ShapeChooser
from .command import OptionGroup, option
from .files import refuse_other_format
from .precision import bf16_flag, fast_math_flag, fp16_flag, refuse_both_turbo_modes
from .shapes import Shapes, by_name, sizes_of

PATH = click.Path(readable=False, path_type=Path)
"""Shells complete it, and click leaves the checking to whatever opens it."""


def names(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str]:
    """Reads a list that is separated by commas, given in several flags, or both."""
    found = [name.strip() for value in values for name in value.split(",") if name.strip()]
    if values and not found:
        raise click.BadParameter("no name was given")
    return found


def not_negative(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter(f"{value} is not a number from 0 up")
    return value


def _backends(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str] | None:
    wanted = names(context, option, values)
    try:
        if wanted and not set(wanted) <= set(backend_names()):
            check(Graph({}, {}), wanted)  # With no layer to judge, only a wrong name can fail.
    except Error as error:
        raise click.BadParameter(str(error)) from error
    return wanted or None


def _complete_backends(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    before, comma, last = typed.rpartition(",")
    return [before + comma + name for name in backend_names() if name.lower().startswith(last.lower())]


def backend_list(*flags: str, **settings: Any) -> Any:
    return option(
        *flags, metavar="BACKEND,...", multiple=True, callback=_backends, shell_complete=_complete_backends, **settings
    )


def _shapes(context: click.Context, option: click.Parameter, values: Sequence[str]) -> Shapes:
    return {name or None: sizes_of(sizes) for name, _, sizes in (value.rpartition("=") for value in values)}


def _pairs(context: click.Context, option: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in names(context, option, values):
        output, _, fed = map(str.strip, text.partition("="))
        if not (output and fed):
            raise click.BadParameter(f"{text!r} is not OUTPUT=INPUT, as in stateN=state")
        if pairs.setdefault(output, fed) != fed:
            raise click.BadParameter(f"{output!r} is carried to both {pairs[output]!r} and {fed!r}")
    return pairs


def _subgraph(context: click.Context, option: click.Parameter, value: str | None) -> str | int | None:
    return int(value) if value and value.isdecimal() and len(value) < 20 else value


@dataclass(frozen=True)
class Loading(OptionGroup):
    heading = "Model"

    shapes: Shapes = option(
        "--shape",
        metavar="NAME=1,3,224,224",
        multiple=True,
        callback=_shapes,
        help="An input's shape; repeat for each.",
    )
    outputs: list[str] = option(
        "--outputs", metavar="NAME,...", multiple=True, callback=names, help="Cut the model at these tensors."
    )
    carry: dict[str, str] = option(
        "--carry", metavar="OUT=IN", multiple=True, callback=_pairs, help="Feed an output to an input in the next run."
    )
    subgraph: str | int | None = option(
        "-x",
        "--signature",
        also="--subgraph-number",
        metavar="NAME",
        callback=_subgraph,
        help="Or a subgraph's number.",
    )

    def given_shapes(self, declared: Mapping[str, Declared]) -> dict[str, Shape]:
        return by_name(self.shapes, declared)

    def load(self, path: Path, choose_shapes: ShapeChooser | None = None) -> Graph:
        shapes = choose_shapes or self.given_shapes
        return load(path, shapes, outputs=self.outputs or None, subgraph=self.subgraph, carry=self.carry)


@dataclass(frozen=True)
class Placing(OptionGroup):
    """Its fields are keywords of `check`, `compile` and `compare`."""

    heading = "Backends"

    backends: list[str] | None = backend_list("-c", "--compute", help="By preference (CpuAcc,CpuRef).")
    cpu: str | None = option("--cpu", metavar="NAME", help="CpuAcc's core, board or instruction set (this CPU).")
    device: str | None = option("--device", metavar="NAME", help="GpuAcc's OpenCL device (a GPU, if any).")
    fp16_turbo_mode: bool = fp16_flag()
    bf16_turbo_mode: bool = bf16_flag()
    fast_math: bool = fast_math_flag()

    def __post_init__(self) -> None:
        refuse_both_turbo_modes(self.fp16_turbo_mode, self.bf16_turbo_mode)
        if self.device and not self.backends:
            raise click.UsageError("--device chooses GpuAcc's device, so add -c GpuAcc,CpuAcc,CpuRef")


def _page(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    refuse_other_format("--report", path, [".html", ".htm"])
    return path


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
page = click.option(
    "--report", "page", metavar="FILE.html", type=PATH, callback=_page, help="Write a page with the graph and layers."
)
version = click.version_option(package_name="armnn-tools", message="%(package)s %(version)s")


def target(purpose: str) -> Callable[[Any], Any]:
    from ... import RELEASES

    return click.option("--target", type=click.Choice(RELEASES), help=purpose)
