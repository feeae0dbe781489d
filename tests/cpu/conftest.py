import os
from contextlib import nullcontext

import pytest

from armnn.core.backends.cpu import backend
from armnn.core.backends.cpu.targets import runnable_targets
from support.cpu_cases import Cases
from support.emulated_x86 import EMULATED, emulating_x86

CHOSEN = os.environ.get("ARMNN_TEST_TARGETS", "").split()
NATIVE = [target.name for target in runnable_targets()]


def running(name):
    with nullcontext() if name in NATIVE else emulating_x86():
        yield name


@pytest.fixture(params=CHOSEN or NATIVE)
def target(request):
    """Each instruction set that this machine runs, or else those in ARMNN_TEST_TARGETS, where any of x86 will do."""
    yield from running(request.param)


@pytest.fixture(params=CHOSEN or [*NATIVE, *(target.name for target in EMULATED)])
def any_target(request):
    """Emulated ones too: for tests of what differs most between targets."""
    yield from running(request.param)


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    """CpuAcc starts no more threads than there are cores, which would leave a small machine nothing to test."""
    monkeypatch.setattr(backend, "usable_cores", lambda: 8)


@pytest.fixture
def cases(rng):
    return Cases(rng)
