"""A seeded slice of the fuzzer, and proof that it sees each kind of fault."""

import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from fuzz import campaign
from fuzz.seeds import KINDS, Seed

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer's limits are Linux's")


def test_no_mutant_finds_a_fault(tmp_path):
    command = [sys.executable, "-m", "fuzz", "800", "--keep", tmp_path]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert not result.returncode, result.stderr
    counts = Counter(
        {(kind, end): int(n) for kind, end, n in (line.split("\t") for line in result.stdout.splitlines())}
    )
    assert all(counts[kind, "ran"] > 10 and counts[kind, "refused"] > 10 for kind in KINDS), counts


@pytest.mark.parametrize(
    ("trial", "fault"),
    [
        (lambda path: [][0], "IndexError"),
        (lambda path: np.float32(1e38) * 1e38, "RuntimeWarning"),
        (lambda path: bytearray(2 * campaign.MEMORY), "MemoryError"),
        (lambda path: os.abort(), f"died with {-signal.SIGABRT}"),
        (lambda path: sum(range(10**15)), f"died with {-signal.SIGPROF}"),
    ],
)
def test_a_fault_is_kept_and_the_rest_go_on(trial, fault, monkeypatch, tmp_path):
    monkeypatch.setattr(campaign, "SECONDS", 0.2)
    seeds = {"faulty": [Seed(".x", b"1234", trial)], "sound": [Seed(".x", b"1234", lambda path: "ran")]}
    (tried := campaign.Campaign(seeds, tmp_path)).run(range(2))
    assert tried.outcomes == {("faulty", "FAULT"): 1, ("sound", "ran"): 1}
    ((found, path),) = tried.faults.items()
    assert found.startswith(fault) and path.exists()
