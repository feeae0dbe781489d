"""The options of armnn-convert that are for an export."""

from dataclasses import dataclass

import click

from ... import Graph, check
from ..common.command import OptionGroup, option

SUFFIXES = (".o", ".a", ".so")


@dataclass(frozen=True)
class MachineCode(OptionGroup):
    """Its fields are keywords of `save`."""

    heading = "For a .o, .a or .so"

    cpu: str | None = option("--cpu", metavar="NAME", help="A core, a board or an instruction set (this CPU).")
    fp16_turbo_mode: bool = option("--fp16-turbo-mode", is_flag=True, help="Run float32 layers in float16.")
    bf16_turbo_mode: bool = option("--bf16-turbo-mode", is_flag=True, help="Multiply by weights in bfloat16.")
    fast_math: bool = option("--enable-fast-math", is_flag=True, help="Use either of the two where it is faster.")

    def __post_init__(self) -> None:
        if self.fp16_turbo_mode and self.bf16_turbo_mode:
            raise click.UsageError("Give --fp16-turbo-mode or --bf16-turbo-mode, not both")

    def refuse_unless_wanted(self, suffix: str) -> None:
        if suffix not in SUFFIXES and any(vars(self).values()):
            raise click.UsageError("--cpu and the turbo modes are for machine code, so OUT must end in .o, .a or .so")

    def cpu_name(self) -> str:
        """The core of a board, or this machine's instruction set."""
        return check(Graph({}, {}), ["CpuAcc"], cpu=self.cpu).backends[0].description
