"""The commands as processes: how they start and end, and what shells ask of them."""

import os
import resource
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from support.commands import armnn_check, armnn_convert, armnn_run, array_file, encoded_echo, files, perceptron

COMMANDS = pytest.mark.parametrize("command", [armnn_run, armnn_check, armnn_convert], ids=lambda c: c.main.name)


def finished(*arguments, prelude="", command="run", **settings):
    program = [sys.executable, "-c", f"{prelude}\nfrom armnn.cli.{command} import main; main()", *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run(program + ["-c", "CpuRef"] * (command == "run"), text=True, **streams | settings)


def test_a_closed_pipe_ends_it_silently():
    reader, writer = os.pipe()
    os.close(reader)
    process = finished(encoded_echo([1], np.float32), stdout=writer)
    os.close(writer)
    assert (process.stderr, process.returncode) == ("", 141)


def test_ctrl_c_while_writing_leaves_the_old_file():
    prelude = (
        "import numpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"numpy.save = lambda *_, **__: signal.raise_signal({signal.SIGINT})"
    )
    Path("out.npz").write_text("precious")
    process = finished(encoded_echo([1], np.float32), "--save-outputs", "out.npz", prelude=prelude)
    assert (process.stderr.strip(), process.returncode) == ("armnn-run: interrupted", 130)
    assert Path("out.npz").read_text() == "precious" and files() == ["model.armnn", "out.npz"]


@pytest.mark.parametrize(("command", "arguments"), [("run", ["--save-outputs", "out"]), ("convert", ["out"])])
def test_a_full_disk_leaves_no_half_written_file(command, arguments):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    model = perceptron([2, 4096])
    process = finished(
        model,
        *arguments,
        command=command,
        prelude="import sys; sys.dont_write_bytecode = True",
        preexec_fn=allow_only_small_files,
    )
    about_the_cache, refusal = process.stderr.splitlines()
    assert "cache is not used" in about_the_cache
    assert (refusal, process.returncode) == (f"armnn-{command}: out: cannot be written: File too large", 1)
    assert files() == [model]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_standard_output():
    with Path("/dev/full").open("w") as full:
        process = finished(encoded_echo([1], np.float32), stdout=full)
    assert (process.stderr, process.returncode) == ("armnn-run: cannot write the result: No space left on device\n", 1)


def test_a_run_imports_only_what_it_needs():
    prelude = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    modules = set(finished(encoded_echo([1], np.float32), array_file(np.float32([1])), prelude=prelude).stdout.split())
    slow = {"onnx", "PIL", "rich", "llvmlite", "numpy.random", "ai_edge_litert", "onnxruntime"}
    slow |= {"soxr", "armnn.cli.diagnosis.comparison", "armnn.cli.diagnosis.profile"}
    assert "armnn.data.results.result" in modules and not modules & slow


@COMMANDS
def test_version(command):
    assert command("--version").stdout == f"armnn-tools {version('armnn-tools')}\n"


@COMMANDS
def test_help_is_short_and_opens_with_examples(command):
    lines = command("--help").stdout.splitlines()
    assert lines[2].startswith(f"  {command.main.name} ") and len(lines) < 80


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("--sav", "plain,--save-outputs"), ("-c CpuAcc,cpur", "plain,CpuAcc,CpuRef"), ("mod", "file,mod")],
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"armnn-run {typed}", "COMP_CWORD": str(len(typed.split()))}
    result = CliRunner().invoke(armnn_run.main, env={"_ARMNN_RUN_COMPLETE": "bash_complete", **words})
    assert result.stdout.split() == [offered]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(no_color):
    terminal = {"NO_COLOR": no_color, "FORCE_COLOR": "1", "TERM": "xterm"}
    result = CliRunner().invoke(armnn_check.main, [perceptron([4, 4]), "-c", "CpuRef"], env=terminal, color=True)
    assert "runs" in result.stdout and ("\x1b" in result.stdout) == (not no_color)
