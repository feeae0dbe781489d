"""ExecuteNetwork's flags that have no meaning here: accepted where ignoring them is harmless, and refused otherwise."""

from functools import partial
from typing import Any

import click

from ..common.text import notice

# By the reason that is given. A flag that ends in = takes a value.
HARMLESS = {
    "the model's content says that": ["-f --model-format=", "-y --input-type=", "-z --output-type="],
    "shapes are always inferred": ["--infer-output-shape", "--allow-expanded-dims"],
    "armnn-check lists unknown operators": ["--parse-unsupported"],
    "the runs take turns, each on all threads": ["-P --thread-pool-size=", "-n --concurrent"],
    "buffers are reused where that is possible": ["-R --reuse-buffers", "--import-inputs-if-aligned"],
    "compiled code is always cached": ["--save-cached-network", "--cached-network-filepath="],
    "kernels are generated for the model's shapes": ["--tuning-level=", "--tuning-path=", "--MLGOTuningFilePath="],
    "armnn-check --json has the details": ["--output-network-details", "--output-network-details-only"],
    "there is no external profiler; see --trace": [
        "-a --enable-external-profiling",
        "--timeline-profiling",
        "-u --counter-capture-period=",
        "--file-format=",
    ],
}
REFUSED = {
    "Arm NN's backend libraries cannot be loaded": ["-b --dynamic-backends-path="],
    "no capture file would be written; see --trace": [
        "-g --file-only-external-profiling",
        "-j --outgoing-capture-file=",
        "-k --incoming-capture-file=",
    ],
}


def _ignore(reason: str, context: click.Context, option: click.Parameter, value: Any) -> None:
    if value:
        notice(f"{option.opts[-1]} is ignored: {reason}")


def _refuse(reason: str, context: click.Context, option: click.Parameter, value: Any) -> None:
    if value:
        raise click.UsageError(f"{option.opts[-1]} is not supported: {reason}")


def ignored_flags() -> list[click.Option]:
    unseen = partial(click.Option, hidden=True, expose_value=False)
    return [
        unseen(flags.rstrip("=").split(), is_flag=not flags.endswith("="), callback=partial(answer, reason))
        for answer, table in ((_ignore, HARMLESS), (_refuse, REFUSED))
        for reason, group in table.items()
        for flags in group
    ]
