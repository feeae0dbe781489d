"""ArmnnConverter's flags. It counted the names and shapes that it was given, but always converted the whole model."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import click

from . import options
from .shapes import Declared, Shape, by_name, fits, shown
from .text import notice, quoted

flags = options.together(
    click.option("-m", "--model-path", metavar="MODEL", help="ArmnnConverter's way to give MODEL."),
    click.option("-p", "--output-path", metavar="OUT", help="ArmnnConverter's way to give OUT."),
    click.option("-i", "--input-name", "input_names", metavar="NAME", multiple=True, help="The input that -s is for."),
    click.option(
        "-s",
        "--input-tensor-shape",
        "input_shapes",
        metavar="1,3,224,224",
        multiple=True,
        help="Fills in the sizes that the model leaves open.",
    ),
    click.option(
        "-o", "--output-name", metavar="NAME", multiple=True, expose_value=False, help="Accepted; see --outputs."
    ),
    click.option("-f", "--model-format", metavar="FORMAT", expose_value=False, help="Accepted; the content decides."),
)


def choose_paths(paths: Sequence[str], model: str | None, output: str | None) -> tuple[str, Path]:
    given = [*filter(None, [model]), *paths, *filter(None, [output])]
    if len(given) != 2:
        raise click.UsageError("Give the model and the file to write, as in: armnn-convert model.tflite model.armnn")
    return given[0], Path(given[1])


def choose_shapes(
    shapes: options.Shapes, names: Sequence[str], texts: Sequence[str]
) -> Callable[[Mapping[str, Declared]], dict[str, Shape]]:
    """For `load`: --shape, and -s where the model allows it."""
    if texts and len(names) != len(texts):
        raise click.UsageError(f"-s needs one -i each, but there are {len(texts)} of -s and {len(names)} of -i")
    paired = dict(zip(names, map(options.sizes_of, texts), strict=False))

    def choose(declared: Mapping[str, Declared]) -> dict[str, Shape]:
        usable = {}
        for name, shape in paired.items():
            if name not in declared:
                notice(f"-s is ignored for {name!r}, since the inputs are {quoted(declared)}")
            elif fits(shape, declared[name]):
                usable[name] = shape
            else:
                notice(f"-s is ignored for {name!r}, which is {shown(declared[name])}; --shape resizes a model")
        return usable | by_name(shapes, declared)

    return choose
