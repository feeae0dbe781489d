"""`replacing`, through which every file is written."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import armnn


def write(path, text="new"):
    with armnn.replacing(path) as draft:
        draft.write_text(text)


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old.txt").write_text("old")
    return path


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode(old, mode):
    old.chmod(mode)
    write(old)
    assert (contents(old.parent), old.stat().st_mode & 0o777) == ({"old.txt": "new"}, mode)


def test_a_new_file_has_the_usual_mode(old):
    write(new := old.with_name("new"))
    assert new.stat().st_mode == old.stat().st_mode


def test_nobody_else_can_reach_a_draft(old):
    with armnn.replacing(old) as draft:
        draft.touch()
        assert (draft.name, draft.parent.stat().st_mode & 0o077) == (old.name, 0)


def test_a_failure_leaves_the_old_file_and_names_it(old):
    with pytest.raises(armnn.Error, match=f"^{old} is wrong"), armnn.replacing(old) as draft:
        draft.write_text("new")
        raise armnn.Error(f"{draft} is wrong")
    assert contents(old.parent) == {"old.txt": "old"}


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: path.symlink_to(path)])
def test_only_a_file_is_replaced(tmp_path, make):
    make(tmp_path / "other")
    with pytest.raises(armnn.Error, match="other: cannot be written: it is not a file"):
        write(tmp_path / "other")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_ends_the_process_and_leaves_no_draft(old, ending):
    program = f"""
import armnn, signal
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
with armnn.replacing("old.txt") as first, armnn.replacing("second") as second:
    first.write_text("new")
    second.write_text("new")
    signal.raise_signal({ending})
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=old.parent, capture_output=True).returncode == -ending
    assert contents(old.parent) == {"old.txt": "old"}


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_program_keeps_its_handlers(old, handler):
    before = signal.signal(signal.SIGTERM, handler)
    write(old)
    assert signal.signal(signal.SIGTERM, before) == handler


def test_any_thread_may_write(old):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write, old).result()
    assert old.read_text() == "new"
