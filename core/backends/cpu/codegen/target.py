"""What the generator needs to know of a CPU. A new instruction set is an entry here, and perhaps a new Dot."""

import ctypes
import functools
import sys
from dataclasses import dataclass

import llvmlite.binding as llvm

from .arm import Bfdot, Bfmmla, Halves, Sdot, Smmla
from .dots import Dot, OneWord
from .x86 import Vdpbf16ps, Vpdpbusd, Vpmaddubsw, Vpmaddwd, VpmaddwdOfBytes


@dataclass(frozen=True)
class Target:
    """An instruction set. `features` are LLVM's names for what it needs, and all that the code may use."""

    name: str
    architecture: str
    features: tuple[str, ...] = ()
    vector_bytes: int = 16
    registers: int = 16
    byte_dots: tuple[Dot, ...] = (OneWord(),)
    """The ways to sum products of 8-bit values; each layer takes the cheapest for its weights."""
    narrow_float_dots: tuple[Dot, ...] = ()
    """Those for 16-bit floats, which without one are computed in float32. Fast math takes the first."""
    tuned_for: str = "generic"
    """The CPU whose timings order the instructions. On Arm, LLVM's generic one loads so early that it spills."""

    def has(self, feature: str) -> bool:
        return feature in self.features

    @property
    def is_x86(self) -> bool:
        return self.architecture == "x86_64"

    @property
    def multiplies_by_lane(self) -> bool:
        """Whether a product can take any lane of a register for all of its own, as x86 can take a word of memory."""
        return self.architecture == "aarch64"

    @property
    def word_dot(self) -> Dot:
        """For signed 16-bit inputs."""
        return Vpmaddwd() if self.has("avx2") else OneWord()

    @property
    def computes_halves(self) -> bool:
        return self.has("fullfp16")

    @property
    def cache_bytes(self) -> int:
        """The second-level cache that cores of this kind usually have to themselves."""
        return 2**20 if self.vector_bytes == 64 else 2**19

    @property
    def lanes(self) -> int:
        """How many float32 values fill a register."""
        return self.vector_bytes // 4


_AVX2 = ("sse4.1", "avx", "avx2", "fma", "f16c", "bmi2")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
_AVX512_VNNI = (*_AVX512, "avx512vnni")
_WITHOUT_VNNI = (Vpmaddwd(), VpmaddwdOfBytes(), Vpmaddubsw(1), Vpmaddubsw(2), Vpmaddubsw(4))
_ARMV8_2 = ("dotprod", "fullfp16")
_ARMV8_6 = (*_ARMV8_2, "i8mm", "bf16")

TARGETS = (
    Target("avx512-bf16", "x86_64", (*_AVX512_VNNI, "avx512bf16"), 64, 32, (Vpdpbusd(),), (Vdpbf16ps(),), "x86-64-v4"),
    Target("avx512-vnni", "x86_64", _AVX512_VNNI, 64, 32, (Vpdpbusd(),), (), "x86-64-v4"),
    Target("avx512", "x86_64", _AVX512, 64, 32, _WITHOUT_VNNI, (), "x86-64-v4"),
    Target("avx2-vnni", "x86_64", (*_AVX2, "avxvnni"), 32, 16, (Vpdpbusd(),), (), "x86-64-v3"),
    Target("avx2", "x86_64", _AVX2, 32, 16, _WITHOUT_VNNI, (), "x86-64-v3"),
    Target("armv8.6", "aarch64", _ARMV8_6, 16, 32, (Sdot(), Smmla()), (Bfmmla(), Bfdot(), Halves()), "neoverse-n1"),
    Target("armv8.2", "aarch64", _ARMV8_2, 16, 32, (Sdot(),), (Halves(),), "neoverse-n1"),
    Target("armv8.0", "aarch64", (), 16, 32, tuned_for="cortex-a72"),
)
"""Best first. Any other CPU gets LLVM's portable vectors."""

_ARM_CAPABILITIES = {"fullfp16": (16, 10), "dotprod": (16, 20), "i8mm": (26, 13), "bf16": (26, 14)}
"""Which entry of Linux's auxiliary vector (AT_HWCAP or AT_HWCAP2) announces each feature, and in which bit."""


@functools.cache
def runnable_targets() -> tuple[Target, ...]:
    """The targets whose code this machine can run, best first."""
    architecture = llvm.get_process_triple().partition("-")[0].replace("arm64", "aarch64")
    known = [target for target in TARGETS if target.architecture == architecture]
    present = _arm_features() if (architecture, sys.platform) == ("aarch64", "linux") else _host_features()
    return (*(target for target in known if present.issuperset(target.features)), Target("portable", architecture))


def _arm_features() -> set[str]:
    """LLVM reads /proc/cpuinfo, and looks there for few features; the kernel tells them all."""
    read = ctypes.CDLL(None).getauxval
    return {feature for feature, (entry, bit) in _ARM_CAPABILITIES.items() if read(entry) >> bit & 1}


def _host_features() -> set[str]:
    try:
        return {feature for feature, present in llvm.get_host_cpu_features().items() if present}
    except RuntimeError:  # LLVM cannot ask every system.
        return set()
