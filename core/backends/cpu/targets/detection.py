"""Which targets this machine runs."""

import functools

import llvmlite.binding as llvm

from .. import this_machine
from ..codegen.target import Target
from .cores import CORES
from .instruction_sets import TARGETS


def best_target() -> Target:
    """The best instruction set here, with this core's timings and cache if it is one that we know."""
    best = runnable_targets()[0]
    core = next((core for core in CORES if core.name == llvm.get_host_cpu_name()), best)
    return core if core.features == best.features else best


@functools.cache
def runnable_targets() -> tuple[Target, ...]:
    """The instruction sets whose code this machine can run, best first."""
    return (*filter(can_run, TARGETS), Target("portable", this_machine.architecture()))


def can_run(target: Target) -> bool:
    return target.architecture == this_machine.architecture() and this_machine.features().issuperset(target.features)
