"""Compiled code on disk: it saves time, and nothing that happens to it changes a result."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import armnn
from armnn.core import cache
from armnn.core.backends.cpu.targets import runnable_targets
from armnn.core.layers import Activation, ActivationFunction, FullyConnected
from support.graphs import build, constant, graph_of, variable


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ARMNN_CACHE", str(tmp_path / "code"))
    return tmp_path / "code"


def files(folder):
    """A file that is written again gets another inode."""
    return {path: path.stat().st_ino for path in folder.iterdir()}


def check_line(slope, weight=1, cpu=None):
    """The slope is part of the code, and the weight is not."""
    x = variable((1, 2))
    y = build.add(
        FullyConnected(), build.add(Activation(ActivationFunction.LEAKY_RELU, slope), x), constant([[weight, 0]])
    )
    results = armnn.compile(graph_of(x, y), ["CpuAcc"], cpu=cpu).run({"0": np.full((1, 2), -1, np.float32)})
    assert results["0"].item() == -slope * weight


def test_the_same_code_is_compiled_once_even_for_other_weights(folder):
    check_line(2)
    before = files(folder)
    check_line(2, weight=5)
    assert before and files(folder) == before


def test_other_parameters_targets_and_versions_get_their_own_code(folder, monkeypatch):
    changes = [
        lambda: check_line(2),
        lambda: check_line(3),
        *(lambda target=target: check_line(3, cpu=target.name) for target in runnable_targets()[1:]),
        lambda: (monkeypatch.setattr("llvmlite.binding.llvm_version_info", (99, 0, 0)), check_line(3)),
        lambda: (monkeypatch.setattr(cache, "_package_digest", lambda: b"newer"), check_line(3)),
    ]
    counts = [(change(), len(files(folder)))[1] for change in changes]
    assert counts == sorted(set(counts))


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-9], lambda old: old[:200] + bytes([old[200] ^ 1]) + old[201:]],
    ids=["emptied", "cut short", "one bit"],
)
def test_a_damaged_file_is_rebuilt(folder, damage):
    check_line(2)
    contents = {path: path.read_bytes() for path in files(folder)}
    for path, content in contents.items():
        path.write_bytes(damage(content))
    check_line(2)
    assert {path: path.read_bytes() for path in files(folder)} == contents


def test_code_under_another_name_is_not_run(folder):
    cache.cached("one", lambda: b"first")
    (first,) = files(folder)
    cache.cached("other", lambda: b"second")
    first.replace(*files(folder).keys() - {first})
    assert cache.cached("other", lambda: b"rebuilt") == b"rebuilt"


def test_only_the_user_can_reach_the_files(folder):
    check_line(2)
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (folder, *files(folder))] == [0] * (
        1 + len(files(folder))
    )


@pytest.mark.parametrize("sharing", ["group", "everyone", "another owner"])
def test_a_folder_that_others_can_write_is_neither_read_nor_written(folder, monkeypatch, sharing):
    cache.cached("planted", lambda: b"theirs")
    before = files(folder)
    if sharing == "another owner":
        monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    else:
        folder.chmod(0o770 if sharing == "group" else 0o1777)
    check_line(2)
    assert cache.cached("planted", lambda: b"ours") == b"ours"
    assert files(folder) == before


def test_a_folder_that_cannot_be_made_only_costs_time(folder, monkeypatch):
    folder.write_text("a file is in the way")
    monkeypatch.setenv("ARMNN_CACHE", str(folder / "inside"))
    check_line(2)


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC], ids=errno.errorcode.get)
def test_a_read_only_or_full_disk_is_still_read(folder, monkeypatch, code):
    """The system's refusal is staged, since permissions do not stop root."""

    def refuse(*arguments, **options):
        raise OSError(code, os.strerror(code))

    cache.cached("old", lambda: b"kept")
    before = files(folder)
    for name in ("write_bytes", "touch"):
        monkeypatch.setattr(Path, name, refuse)
    check_line(2)
    assert cache.cached("old", lambda: b"rebuilt") == b"kept"
    assert files(folder) == before


def test_what_has_gone_unused_the_longest_makes_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    for name in "abcad":
        cache.cached(name, lambda: bytes(1000))
        for path in files(folder):
            os.utime(path, (0, path.stat().st_mtime - 10))
    assert sum(path.stat().st_size for path in files(folder)) <= 3500
    assert [name for name in "acdb" if cache.cached(name, bytes)] == ["a", "c", "d"]


def test_concurrent_writers_and_trimmers_see_only_whole_files(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 250_000)

    def is_whole(turn):
        code = bytes([turn % 5]) * 100_000
        return cache.cached(str(turn % 5), lambda: code) == code

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_whole, range(400)))
    assert len(files(folder)) <= 5
