"""What tells this machine from others that share its cache."""

import functools

import llvmlite.binding as llvm

from ..targets import runnable_targets


@functools.cache
def host_identity() -> str:
    return f"{llvm.get_process_triple()} {llvm.llvm_version_info} {runnable_targets()[0]}"
