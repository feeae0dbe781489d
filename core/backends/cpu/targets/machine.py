"""LLVM's code generator for a target."""

import functools
from typing import Any

import llvmlite.binding as llvm

from ..codegen.target import Target
from ..this_machine import system_name


def triple(target: Target) -> str:
    return f"{target.architecture}-{target.system or system_name()}"


def target_machine(target: Target) -> Any:
    _initialize()
    # LLVM's 32-bit Arm takes a core's timings only from here, and its features with them.
    cpu = target.tuned_for if target.is_32_bit else "generic"
    features = [f"+{feature}" for feature in target.features]
    if target.has("neon"):  # Else each vmla is split in two, and the product takes a register that a tile needs.
        features += ["-slowfpvmlx", "-expand-fp-mlx"]
    machine = llvm.Target.from_triple(triple(target))
    return machine.create_target_machine(
        cpu, ",".join(features), opt=2, reloc="pic", codemodel="small", jit=not target.system
    )


@functools.cache
def _initialize() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
