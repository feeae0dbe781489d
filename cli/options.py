"""Options that several commands take. A short flag means what it does in ExecuteNetwork and ArmnnConverter."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import click

from .. import RELEASES, Error, Graph, check

Function = TypeVar("Function", bound=Callable[..., Any])
Shapes: TypeAlias = dict[str | None, tuple[int, ...]]
"""By input name. The key None stands for a model's only input."""


def sizes_of(text: str) -> tuple[int, ...]:
    """Reads 1,3,224,224, also as it is printed or typed elsewhere: [1, 3, 224, 224] or 1x3x224x224."""
    sizes = text.strip("[]() ").lower().replace("x", " ").replace(",", " ").split()
    if not all(size.isdecimal() and len(size) < 20 for size in sizes):
        raise click.BadParameter(f"{text!r} is not a shape; write whole numbers, as in 1,3,224,224")
    return tuple(map(int, sizes))


def _shapes(context: click.Context, option: click.Parameter, values: Sequence[str]) -> Shapes:
    return {name or None: sizes_of(sizes) for name, _, sizes in (value.rpartition("=") for value in values)}


def _names(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str] | None:
    names = [name.strip() for value in values for name in value.split(",") if name.strip()]
    if values and not names:
        raise click.BadParameter("no name was given")
    return names or None


def _backends(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str] | None:
    names = _names(context, option, values)
    try:
        if names:
            check(Graph({}, {}), names)  # With no layer to judge, only a wrong name can fail.
    except Error as error:
        raise click.BadParameter(str(error)) from error
    return names


def _subgraph(context: click.Context, option: click.Parameter, value: str | None) -> str | int | None:
    return int(value) if value and value.isdecimal() and len(value) < 20 else value


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return add


loading = together(
    click.option(
        "--shape",
        "shapes",
        metavar="NAME=1,3,224,224",
        multiple=True,
        callback=_shapes,
        help="An input's shape. Repeat it for each input; NAME= may be left out if there is only one.",
    ),
    click.option(
        "--outputs", metavar="NAME,...", multiple=True, callback=_names, help="Cut the model at these tensors."
    ),
    click.option(
        "-x",
        "--subgraph-number",
        "--signature",
        "subgraph",
        metavar="NUMBER|NAME",
        callback=_subgraph,
        help="The subgraph or signature to use, in a TfLite model that has several.",
    ),
)

placing = together(
    click.option(
        "-c",
        "--compute",
        "backends",
        metavar="BACKEND,...",
        multiple=True,
        callback=_backends,
        help="Backends in order of preference.  [default: CpuAcc,CpuRef]",
    ),
    click.option("--fp16-turbo-mode", is_flag=True, help="Run float32 layers in float16."),
    click.option(
        "--bf16-turbo-mode",
        is_flag=True,
        help="Round the inputs and weights of convolutions and fully connected layers to bfloat16.",
    ),
)

answering = together(
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
    click.version_option(package_name="armnn-tools", message="%(package)s %(version)s"),
)


def target(purpose: str) -> Callable[[Function], Function]:
    return click.option("--target", type=click.Choice(RELEASES), help=purpose)
