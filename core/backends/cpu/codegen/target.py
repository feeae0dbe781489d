"""What the generator needs to know of a CPU."""

import functools
from dataclasses import dataclass

import llvmlite.binding as llvm

from .dots import Dot, FourBytes, FourBytesInPairs, OneWord, TwoWords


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
    tuned_for: str = "generic"

    def has(self, feature: str) -> bool:
        return feature in self.features

    @property
    def is_x86(self) -> bool:
        return self.architecture == "x86_64"

    @property
    def lanes(self) -> int:
        """How many float32 values fill a register."""
        return self.vector_bytes // 4


_AVX2 = ("sse4.1", "avx", "avx2", "fma", "f16c", "bmi2")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
_WITHOUT_VNNI = (TwoWords(), FourBytesInPairs())

TARGETS = (
    Target("avx512-vnni", "x86_64", (*_AVX512, "avx512vnni"), 64, 32, (FourBytes(),), "x86-64-v4"),
    Target("avx512", "x86_64", _AVX512, 64, 32, _WITHOUT_VNNI, "x86-64-v4"),
    Target("avx2-vnni", "x86_64", (*_AVX2, "avxvnni"), 32, 16, (FourBytes(),), "x86-64-v3"),
    Target("avx2", "x86_64", _AVX2, 32, 16, _WITHOUT_VNNI, "x86-64-v3"),
    Target("neon", "aarch64", registers=32),
)
"""Best first. Any other CPU gets LLVM's portable vectors."""


@functools.cache
def runnable_targets() -> tuple[Target, ...]:
    """The targets whose code this machine can run, best first."""
    architecture = llvm.get_process_triple().partition("-")[0].replace("arm64", "aarch64")
    known = [target for target in TARGETS if target.architecture == architecture]
    present = _host_features()
    return (*(target for target in known if present.issuperset(target.features)), Target("portable", architecture))


def _host_features() -> set[str]:
    try:
        return {feature for feature, present in llvm.get_host_cpu_features().items() if present}
    except RuntimeError:  # LLVM cannot ask every system.
        return set()
