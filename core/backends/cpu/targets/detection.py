"""What this machine runs."""

import ctypes
import functools
import sys

import llvmlite.binding as llvm

from ..codegen.target import Target
from .cores import CORES
from .instruction_sets import TARGETS

_AT_HWCAP = 16
_AT_HWCAP2 = 26

LINUX_CAPABILITIES = {
    "aarch64": {
        "fullfp16": (_AT_HWCAP, 10),
        "dotprod": (_AT_HWCAP, 20),
        "i8mm": (_AT_HWCAP2, 13),
        "bf16": (_AT_HWCAP2, 14),
    },
    "armv7": {"neon": (_AT_HWCAP, 12), "fp16": (_AT_HWCAP, 16), "vfp4": (_AT_HWCAP, 16), "hwdiv-arm": (_AT_HWCAP, 17)},
}
"""Which entry of Linux's auxiliary vector announces each feature, and in which bit."""

_APPLE_CAPABILITIES = {"fullfp16": "FEAT_FP16", "dotprod": "FEAT_DotProd", "i8mm": "FEAT_I8MM", "bf16": "FEAT_BF16"}
"""Their names under hw.optional.arm in macOS's sysctl."""


def best_target() -> Target:
    """The best instruction set here, with this core's timings and cache if it is one that we know."""
    best = runnable_targets()[0]
    core = next((core for core in CORES if core.name == llvm.get_host_cpu_name()), best)
    return core if core.features == best.features else best


@functools.cache
def runnable_targets() -> tuple[Target, ...]:
    """The instruction sets whose code this machine can run, best first."""
    return (*filter(can_run, TARGETS), Target("portable", _architecture()))


def can_run(target: Target) -> bool:
    return target.architecture == _architecture() and _features().issuperset(target.features)


def _architecture() -> str:
    triple: str = llvm.get_process_triple()
    return triple.partition("-")[0].replace("arm64", "aarch64")


@functools.cache
def _features() -> set[str]:
    """On Arm, LLVM looks for few features under Linux and for none under macOS, so the system is asked."""
    if sys.platform == "linux" and _architecture() in LINUX_CAPABILITIES:
        read = ctypes.CDLL(None).getauxval
        return {name for name, (entry, bit) in LINUX_CAPABILITIES[_architecture()].items() if read(entry) >> bit & 1}
    if sys.platform == "darwin" and _architecture() == "aarch64":
        return {name for name, key in _APPLE_CAPABILITIES.items() if _sysctl(f"hw.optional.arm.{key}")}
    try:
        return {name for name, present in llvm.get_host_cpu_features().items() if present}
    except RuntimeError:  # LLVM cannot ask every system.
        return set()


def _sysctl(name: str) -> int:
    """It stays 0 where the system is too old to know the name."""
    value = ctypes.c_int32(0)
    size = ctypes.c_size_t(ctypes.sizeof(value))
    ctypes.CDLL(None).sysctlbyname(name.encode(), ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.value
