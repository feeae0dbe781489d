"""The options of armnn-convert that are for an export."""

from dataclasses import dataclass

import click

from ... import Graph, check
from ..common.command import OptionGroup, option
from ..common.precision import bf16_flag, fast_math_flag, fp16_flag, refuse_both_turbo_modes

SUFFIXES = (".o", ".a", ".so")


@dataclass(frozen=True)
class MachineCode(OptionGroup):
    """Its fields are keywords of `save`."""

    heading = "For a .o, .a or .so"

    cpu: str | None = option("--cpu", metavar="NAME", help="A core, a board or an instruction set (this CPU).")
    fp16_turbo_mode: bool = fp16_flag()
    bf16_turbo_mode: bool = bf16_flag()
    fast_math: bool = fast_math_flag()

    def __post_init__(self) -> None:
        refuse_both_turbo_modes(self.fp16_turbo_mode, self.bf16_turbo_mode)

    def refuse_unless_wanted(self, suffix: str) -> None:
        if suffix not in SUFFIXES and any(vars(self).values()):
            raise click.UsageError("--cpu and the turbo modes are for machine code, so OUT must end in .o, .a or .so")

    def cpu_name(self) -> str:
        """The core of a board, or this machine's instruction set."""
        return check(Graph({}, {}), ["CpuAcc"], cpu=self.cpu).backends[0].description
