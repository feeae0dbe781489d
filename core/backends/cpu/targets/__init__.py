"""The CPUs that code is generated for. Any of them can be compiled for on any host.

instruction_sets.py   what code may use
cores.py              the names that people know, each an instruction set with timings and a cache
detection.py          what this machine runs
names.py              from what a user typed to a Target
"""

from ..codegen.target import Target
from .detection import best_target, can_run, runnable_targets
from .instruction_sets import TARGETS
from .names import find_target

__all__ = ["TARGETS", "Target", "best_target", "can_run", "find_target", "runnable_targets"]
