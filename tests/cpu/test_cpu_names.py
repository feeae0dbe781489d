"""Naming a CPU, and finding out which one this is."""

import re
import sys
from pathlib import Path

import pytest

import armnn
from armnn.core.backends.cpu import this_machine
from armnn.core.backends.cpu.targets import TARGETS, detection, find_target, runnable_targets
from armnn.core.backends.cpu.targets.cores import CORES
from armnn.core.backends.cpu.targets.machine import target_machine
from armnn.core.backends.cpu.targets.names import named_targets
from armnn.core.layers import Activation
from support.graphs import build, graph_of, variable


@pytest.mark.parametrize(
    ("typed", "name", "feature"),
    [
        ("Cortex-A76", "cortex-a76", "dotprod"),
        ("Raspberry Pi 5", "cortex-a76", "dotprod"),
        ("neoverse_v2", "neoverse-v2", "i8mm"),
        ("cortex-a7", "cortex-a7", "neon"),
        ("ARMv8.2", "armv8.2", "fullfp16"),
    ],
)
def test_names_are_found_as_people_type_them(typed, name, feature):
    assert find_target(typed).name == name
    assert find_target(typed).has(feature)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("a76", "are cortex-a76$"), ("cortx-a53", "are cortex-a53, "), ("pi5", "raspberry-pi-5$"), ("z80", "from avx512")],
)
def test_an_unknown_name_gets_the_nearest(typed, offered):
    with pytest.raises(armnn.Error, match=f"no CPU called '{typed}'.*{offered}"):
        find_target(typed)


def test_any_cpu_can_be_checked_for_on_this_one():
    x = variable((3,))
    graph = graph_of(x, build.add(Activation.clamp(0), x))
    for name, target in named_targets().items():
        report = armnn.check(graph, ["CpuAcc"], cpu=name)
        assert report.supported and report.backends[0].description == target.name


def test_llvm_knows_every_name_that_it_is_given(capfd):
    """It only warns of one that it does not."""
    for target in (*TARGETS, *CORES):
        target_machine(target)
        detection.llvm.Target.from_triple(f"{target.architecture}-none-elf").create_target_machine(target.tuned_for)
    assert capfd.readouterr().err == ""


@pytest.fixture
def forget_this_machine():
    caches = (runnable_targets, this_machine.features)
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize(
    ("present", "best"), [("FP16 DotProd", "armv8.2"), ("FP16 DotProd I8MM BF16", "armv8.6"), ("", "armv8.0")]
)
def test_apple_silicon_is_asked_through_sysctl(monkeypatch, forget_this_machine, present, best):
    keys = [f"hw.optional.arm.FEAT_{feature}" for feature in present.split()]
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(detection.llvm, "get_process_triple", lambda: "arm64-apple-darwin23.4.0")
    monkeypatch.setattr(this_machine, "_sysctl", keys.count)
    assert find_target(None).name == best


def test_a_little_core_is_named_to_llvm(monkeypatch, forget_this_machine):
    monkeypatch.setattr(this_machine, "architecture", lambda: "aarch64")
    monkeypatch.setattr(detection.llvm, "get_host_cpu_name", lambda: "cortex-a55")
    with monkeypatch.context() as patch:
        patch.setattr(this_machine, "features", lambda: {"dotprod", "fullfp16"})
        assert find_target(None).tuned_for == "cortex-a55"
        runnable_targets.cache_clear()
        patch.setattr(this_machine, "features", set)  # An old kernel announces neither.
        assert find_target(None).name == "armv8.0"


def test_the_manual_lists_every_name_under_its_instruction_set():
    page = (Path(__file__).parents[2] / "docs/export.md").read_text()
    rows = [
        re.findall(r"`(.+?)`", row) for row in page.partition("## The CPU")[2].splitlines() if row.startswith("| `")
    ]
    assert {name for row in rows for name in row} == set(named_targets())
    for first, *others in (row for row in rows if row[0].startswith("arm")):
        assert {find_target(name).features for name in others} == {find_target(first).features}
